//! Config files: loading, saving, and where they live.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indusagi_mcp::config::{self, Loader, Report};

use super::{OneOrMore, Operation, Started, Submission, done, row, value};
use crate::{Error, ErrorCode, Json, Result};

pub(super) const FUNCTIONS: &[Operation] = &[
    row("loadMCPConfig", "{path?, inputs?, processEnv?}", "[client options]", |call| {
        value(&load(call)?.servers())
    }),
    row("inspectMCPConfig", "{path?, inputs?, processEnv?}", "{files, entries, problems}", |call| {
        value(&load(call)?)
    }),
    row("saveConfig", "{path, config}", "null", |call| save(call, &call.param::<PathBuf>("path")?)),
    row("saveUserConfig", "{config, processEnv?}", "null", |call| save(call, &loader(call)?.user_path()?)),
    row("saveProjectConfig", "{config, cwd?}", "null", |call| {
        save(call, &config::project_path(project(call)?))
    }),
    row("getUserConfigPath", "{processEnv?}", "path", |call| path(&loader(call)?.user_path()?)),
    row("getProjectConfigPath", "{cwd?}", "path", |call| path(&config::project_path(project(call)?))),
    row("ensureUserConfigDir", "{processEnv?}", "path", |call| path(&loader(call)?.ensure_user_dir()?)),
    row("ensureProjectConfigDir", "{cwd?}", "path", |call| {
        path(&config::ensure_project_dir(project(call)?)?)
    }),
    row("createDefaultConfig", "{}", "config", |_| done(config::DEFAULT)),
    row("exampleConfig", "{}", "config", |_| done(config::EXAMPLE)),
];

pub(super) fn loader(call: &Submission<'_>) -> Result<Loader> {
    let [inputs, variables] =
        ["inputs", "processEnv"].map(|key| call.param::<Option<HashMap<String, String>>>(key));
    Ok(variables?
        .into_iter()
        .fold(Loader::default().inputs(inputs?.unwrap_or_default()), Loader::environment))
}

pub(super) fn paths(call: &Submission<'_>) -> Result<Option<Vec<PathBuf>>> {
    Ok(call.param::<Option<OneOrMore<PathBuf>>>("paths")?.map(OneOrMore::list))
}

fn load(call: &Submission<'_>) -> Result<Report> {
    Ok(loader(call)?.load(call.param::<Option<PathBuf>>("path")?.unwrap_or_default()))
}

fn save(call: &Submission<'_>, path: &Path) -> Result<Started> {
    config::save(path, &call.params.get("config").unwrap_or_default())?;
    done(Json::null())
}

fn project(call: &Submission<'_>) -> Result<PathBuf> {
    let given = call.param::<Option<PathBuf>>("cwd")?.filter(|cwd| !cwd.as_os_str().is_empty());
    given.map_or_else(std::env::current_dir, Ok).map_err(|error| {
        Error::new(ErrorCode::ConfigError, format!("the working directory cannot be used: {error}"))
    })
}

fn path(path: &Path) -> Result<Started> {
    let not_text = || Error::new(ErrorCode::ConfigError, format!("the path {} is not UTF-8", path.display()));
    value(&path.to_str().ok_or_else(not_text)?)
}
