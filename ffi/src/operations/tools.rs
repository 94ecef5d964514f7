//! The operations that put a pool's tools in front of a model.

use std::path::PathBuf;

use indusagi_mcp::json::Object;
use indusagi_mcp::tools::{AllowList, Format, Outcome, Tool, render};
use indusagi_mcp::{ClientOptions, ServerConfig, config};
use serde::Deserialize;

use super::pool::pool;
use super::{Call, Operation, done, later, row};
use crate::{Json, Result};

#[derive(Deserialize)]
#[serde(expecting = "an object with an id, and a result or an error")]
struct Finished {
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    result: Json,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> OneOrMore<T> {
    fn list(self) -> Vec<T> {
        match self {
            Self::One(one) => vec![one],
            Self::More(more) => more,
        }
    }
}

fn format(call: &Call<'_>) -> Result<Format> {
    Ok(call.param::<Option<Format>>("format")?.unwrap_or_default())
}

fn route(tool: &Tool) -> Object {
    let options = tool.client().options();
    Object::new()
        .text("name", tool.name())
        .text("serverName", &options.name)
        .text("displayName", options.display_name.as_ref().unwrap_or(&options.name))
        .text("toolName", tool.original_name())
        .raw("metadata", &options.metadata.clone().unwrap_or_default())
}

/// Each error in the files becomes an entry that fails, so that it is logged as a server's failure is.
fn servers(paths: Vec<PathBuf>) -> Vec<ClientOptions> {
    let report = config::load_all(paths);
    let errors = report.errors().zip(1..).map(|(problem, number)| {
        ClientOptions::new(format!("config error {number}"), ServerConfig::Invalid(problem.into()))
    });
    errors.chain(report.servers()).collect()
}

pub(super) const OPERATIONS: &[Operation] = &[
    row(
        "callTool",
        "{name, arguments?, ...call options}",
        "{content, isError?, structuredContent?}",
        |call| {
            let (pool, (name, arguments, options)) = (pool(call)?, call.tool_call()?);
            later(async move { pool.call_tool(&name, arguments, &options).await })
        },
    ),
    row("getTools", "{format?}", "[tool, as that provider takes it]", |call| {
        let (pool, format) = (pool(call)?, format(call)?);
        later(async move { Ok(pool.tools().await.offer(format).tools) })
    }),
    row(
        "inspectTools",
        "{format?}",
        "{tools, routes: [{name, serverName, displayName, toolName, metadata}], losses: [{serverName, name, path, message}]}",
        |call| {
            let (pool, format) = (pool(call)?, format(call)?);
            later(async move {
                let catalog = pool.tools().await;
                let (offer, routes) =
                    (catalog.offer(format), catalog.iter().map(|tool| route(tool).finish()));
                let report = Object::new().raw("tools", &offer.tools).raw("routes", &Json::array(routes));
                Ok(report.value("losses", &offer.losses).finish())
            })
        },
    ),
    row(
        "loadTools",
        "{paths?, tools?}",
        "[{name, serverName, displayName, toolName, metadata, tool}]",
        |call| {
            let (pool, paths) = (pool(call)?, call.param::<Option<OneOrMore<PathBuf>>>("paths")?);
            if let Some(allowed) = call.param::<Option<OneOrMore<String>>>("tools")? {
                pool.restrict_tools(AllowList::new(allowed.list()));
            }
            let servers = servers(paths.map(OneOrMore::list).unwrap_or_default());
            later(async move {
                pool.reload(Some(servers)).await?;
                let catalog = pool.tools().await;
                Ok(Json::array(
                    catalog.iter().map(|tool| route(tool).raw("tool", tool.definition()).finish()),
                ))
            })
        },
    ),
];

pub(super) const FUNCTIONS: &[Operation] =
    &[row("renderToolResults", "{format, calls: [{id, name?, result?, error?}]}", "[message]", |call| {
        let outcome = |Finished { id, name, result, error }| Outcome {
            id,
            name,
            result: error.map_or(Ok(result), Err),
        };
        let outcomes: Vec<_> = call.param::<Vec<Finished>>("calls")?.into_iter().map(outcome).collect();
        done(render(format(call)?, &outcomes)?)
    })];
