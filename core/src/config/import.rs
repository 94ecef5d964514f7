//! Copies other hosts' servers into one of our files, with their variables unexpanded.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use super::edit::Draft;
use super::entry::{self, Defaults};
use super::expand::{Scope, inputs_of};
use super::fields::PATHS;
use super::hosts::{Declared, Source, literal, map_strings, places};
use super::report::{Flaw, Problem, Severity, as_text};
use super::{Loader, file, paths, syntax};
use crate::{Json, Result, secrets};

/// A file to import from.
#[doc(hidden)]
#[derive(Debug, Clone, Serialize)]
pub struct Origin {
    /// The host whose file for this user it is. `None` for a file that was named.
    pub host: Option<&'static str>,
    /// The file.
    #[serde(serialize_with = "as_text")]
    pub file: PathBuf,
}

/// What an import did to a [`Draft`].
#[doc(hidden)]
#[derive(Debug, Default, Serialize)]
pub struct Import {
    /// Every server that was found.
    pub servers: Vec<Imported>,
    /// An error cost a server or a file.
    pub problems: Vec<Problem>,
}

/// One server of another host.
#[doc(hidden)]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    /// Its name in our file.
    pub name: String,
    /// Its name where it was found.
    pub original_name: String,
    /// Where it was found.
    #[serde(flatten)]
    pub origin: Origin,
    /// What became of it.
    pub outcome: Outcome,
    /// Its entry in our file, with secrets replaced by `***`.
    pub masked: Option<Json>,
}

/// What became of an [`Imported`] server.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was added.
    Copied,
    /// Our file has the same entry.
    Present,
    /// Our file had another entry of that name, which stays.
    Kept,
    /// It is this program's gateway, which would start itself without end.
    Gateway,
    /// A problem says why it cannot be used.
    Failed,
}

impl Origin {
    /// The files of the hosts that this user has.
    pub fn installed(loader: &Loader) -> Vec<Self> {
        places::installed(loader).into_iter().map(|(host, file)| Self { host: Some(host), file }).collect()
    }
}

struct Importer<'a> {
    draft: &'a Draft,
    /// What our file has, as values that compare without regard to order.
    ours: IndexMap<String, Value>,
    /// The names that it had to begin with.
    earlier: IndexSet<String>,
    done: Import,
}

impl Draft {
    /// Adds the `chosen` servers of these files. No entry that is there already is changed.
    pub fn import(&mut self, origins: &[Origin], chosen: impl Fn(&str) -> bool) -> Result<Import> {
        let ours: IndexMap<_, _> =
            self.servers().into_iter().map(|(name, it)| (name, comparable(&it))).collect();
        let earlier = ours.keys().cloned().collect();
        let mut importer = Importer { draft: self, ours, earlier, done: Import::default() };
        for origin in origins {
            importer.copy_file(origin, &chosen)?;
        }
        Ok(importer.done)
    }
}

impl Importer<'_> {
    fn copy_file(&mut self, origin: &Origin, chosen: &impl Fn(&str) -> bool) -> Result<()> {
        let loader = &self.draft.loader;
        let location = &paths::candidates(&origin.file, loader).swap_remove(0);
        let problems = &mut self.done.problems;
        let read = syntax::read_text(&location.file).and_then(|text| {
            // A host may leave an empty file, and settings need not have servers.
            let is_unused = origin.host.is_some() && text.trim().is_empty();
            let root = if is_unused { Json::null() } else { syntax::parse_file(&location.file, &text)? };
            let servers = Source { root: &root, location, loader, is_copied: true, problems }.servers()?;
            let servers =
                servers.or(origin.host.map(|_| Vec::new())).ok_or_else(|| Flaw::new(file::NO_SERVERS))?;
            Ok((file::defaults(&root, &servers)?, servers, root))
        });
        let (defaults, servers, root) = match read {
            Ok(read) => read,
            Err(flaw) => {
                self.done.problems.push(flaw.problem(Severity::Error, &location.file, None));
                return Ok(());
            }
        };
        let scope = Scope::new(&root, loader, &location.workspace);
        let inputs = inputs_of(&root);
        for server in servers.iter().filter(|server| chosen(&server.name)) {
            let entry = self.translate(server, origin, &defaults, &scope);
            let (name, outcome) = match &entry {
                Some(entry) => self.place(&server.name, entry, origin),
                None => (server.name.clone(), Outcome::Failed),
            };
            if let Some(entry) = entry.as_ref().filter(|_| outcome == Outcome::Copied) {
                self.draft.insert(&name, entry)?;
                self.ours.insert(name.clone(), comparable(entry));
                inputs.iter().filter(|input| uses(entry, input)).for_each(|input| self.draft.declare(input));
            }
            let masked = entry.map(|entry| secrets::shown(&entry, &IndexSet::new()));
            let original_name = server.name.clone();
            self.done.servers.push(Imported { name, original_name, origin: origin.clone(), outcome, masked });
        }
        Ok(())
    }

    /// The entry as it is written under `servers`, unless it could never load.
    fn translate(
        &mut self,
        server: &Declared,
        origin: &Origin,
        defaults: &Defaults,
        scope: &Scope<'_>,
    ) -> Option<Json> {
        let (result, mut fields) = file::interpret(server, defaults, scope);
        let warnings = fields.warnings.drain(..).map(|flaw| server.dialect.respell(flaw));
        let warnings: Vec<_> = server.warnings.iter().cloned().chain(warnings).collect();
        let mut note = |flaw: Flaw, severity| {
            self.done.problems.push(flaw.problem(severity, &origin.file, Some(&server.name)));
        };
        warnings.into_iter().for_each(|flaw| note(flaw, Severity::Warning));
        match result {
            Err(flaw) if !flaw.is_passing => {
                note(flaw, if server.is_off { Severity::Warning } else { Severity::Error });
                return None;
            }
            Err(flaw) if !server.is_off => note(flaw, Severity::Warning),
            _ => {}
        }
        let (entry, workspace) =
            (entry::as_ours(&mut fields, defaults, server.is_off), fields.expander.workspace);
        let is_for_one_project = server.project.is_some() || origin.host.is_none();
        let stays = workspace == self.draft.location.workspace;
        Some(if stays { entry } else { anchored(&entry, workspace, is_for_one_project) })
    }

    /// Of two hosts' servers with one name, the second gets its host's name too.
    fn place(&self, name: &str, entry: &Json, origin: &Origin) -> (String, Outcome) {
        let (entry, is_gateway) = (comparable(entry), is_gateway(entry));
        let longer = format!("{name}-{}", origin.host.unwrap_or("imported"));
        let names = [name.to_owned(), longer.clone()]
            .into_iter()
            .chain((2..).map(|count| format!("{longer}-{count}")));
        for candidate in names.take_while(|_| !is_gateway) {
            match self.ours.get(&candidate) {
                Some(known) if *known == entry => return (candidate, Outcome::Present),
                Some(_) => {}
                None if self.earlier.contains(name) => return (name.to_owned(), Outcome::Kept),
                None => return (candidate, Outcome::Copied),
            }
        }
        (name.to_owned(), Outcome::Gateway)
    }
}

fn comparable(entry: &Json) -> Value {
    let mut entry: Value = entry.decode().unwrap_or_default();
    if let Some(members) = entry.as_object_mut() {
        // One host states the transport that another finds out.
        members.retain(|key, value| {
            !matches!(&**key, "name" | "description") && (key != "type" || value != "http")
        });
    }
    entry
}

fn uses(entry: &Json, input: &Json) -> bool {
    let id = input.get("id").unwrap_or_default();
    let id = id.as_str().trim_matches('"');
    ["}", ":-"].iter().any(|end| entry.as_str().contains(&format!("${{input:{id}{end}")))
}

fn is_gateway(entry: &Json) -> bool {
    let [command, args] = entry.pick(["command", "args"]).map(Option::unwrap_or_default);
    let words: Vec<_> =
        [command].into_iter().chain(args.elements()).filter_map(|word| word.decode().ok()).collect();
    let is_us = |word: &String| {
        let program = word.rsplit(['/', '\\']).next().unwrap_or_default();
        matches!(program.split(['.', '@']).next(), Some("indusagi-mcp" | "indusagi_mcp"))
    };
    words.iter().any(is_us) && words.iter().any(|word| word == "serve")
}

/// The entry with its workspace spelled out, so that it means the same in a file that has another.
/// In a file for all of a user's projects, `cwd` and `${workspaceFolder}` go on meaning the one at hand.
fn anchored(entry: &Json, workspace: &Path, is_for_one_project: bool) -> Json {
    let folder = literal(&workspace.to_string_lossy());
    let base = literal(&workspace.file_name().unwrap_or_default().to_string_lossy());
    let is_relative = |path: &str| !path.starts_with(['$', '~']) && Path::new(path).is_relative();
    let in_folder = |path: &str| Path::new(&folder).join(path).to_string_lossy().into_owned();
    let in_variables = &mut |text: &str| {
        let pieces = text.split("$${").map(|piece| {
            let mut piece = piece.to_owned();
            if is_for_one_project {
                piece =
                    piece.replace("${workspaceFolder}", &folder).replace("${workspaceFolderBasename}", &base);
            }
            let files = piece.split("${file:").enumerate();
            let files =
                files.map(|(at, it)| if at > 0 && is_relative(it) { in_folder(it) } else { it.to_owned() });
            files.collect::<Vec<_>>().join("${file:")
        });
        pieces.collect::<Vec<_>>().join("$${")
    };
    in_paths("", &map_strings(entry, in_variables), &|field, path| {
        (is_relative(path) && (is_for_one_project || field != "cwd")).then(|| in_folder(path))
    })
}

/// The value of `field`, with `change` applied to each path in it.
fn in_paths(field: &str, value: &Json, change: &impl Fn(&str, &str) -> Option<String>) -> Json {
    if value.is_object() && matches!(field, "" | "oauth") {
        return Json::object(value.members().into_iter().map(|(key, member)| {
            let member = in_paths(format!("{field}.{key}").trim_start_matches('.'), &member, change);
            (key, member)
        }));
    }
    let path = value.text().filter(|path| !path.is_empty() && PATHS.contains(&field));
    path.and_then(|path| change(field, &path)).map_or_else(|| value.clone(), |path| Json::of(&path))
}
