//! Adds and removes servers in one of our files, and leaves the rest of its text as it is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};

use super::entry::Defaults;
use super::expand::Scope;
use super::hosts::{Declared, Dialect, inner_name, places};
use super::report::{Flaw, Problem, Severity};
use super::{Loader, file, gateway, paths, save, syntax};
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result, sys};

const NEW_FILE: &str = "{\n  \"servers\": {}\n}\n";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A config file that is being changed. Nothing is written until [`Draft::save`].
#[doc(hidden)]
pub struct Draft {
    pub(super) location: paths::Location,
    pub(super) loader: Loader,
    tree: CstRootNode,
    root: CstObject,
    has_byte_order_mark: bool,
    /// Keeps other commands of this user from editing meanwhile, which would lose one of the edits.
    _turn: Option<File>,
}

impl Draft {
    /// Opens a file, which need not exist, or a directory's own. It refuses another host's.
    pub fn open(path: &Path, loader: &Loader) -> Result<Self> {
        let location = paths::candidates(path, loader).swap_remove(0);
        let file = &location.file;
        let invalid = |flaw: Flaw| Error::from(&flaw.problem(Severity::Error, file, None));
        if places::is_another_hosts(file, loader) || syntax::is_toml(file) {
            return Err(not_ours(file));
        }
        let turn = wait_for_turn();
        let text =
            if file.exists() { syntax::read_marked_text(file).map_err(invalid)? } else { String::new() };
        let has_byte_order_mark = text.starts_with(BYTE_ORDER_MARK);
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let text = &match syntax::parse_to_edit(text).map_err(invalid)?.value() {
            Some(_) => text.to_owned(),
            None => format!("{}\n{NEW_FILE}", text.trim()).trim_start().to_owned(),
        };
        if !is_ours(file, &syntax::parse(text).map_err(invalid)?) {
            return Err(not_ours(file));
        }
        let tree = syntax::parse_to_edit(text).map_err(invalid)?;
        let root = tree.object_value().ok_or_else(|| invalid(Flaw::new("must be an object")))?;
        Ok(Self { location, loader: loader.clone(), tree, root, has_byte_order_mark, _turn: turn })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.location.file
    }

    /// Each server's name and entry.
    pub fn servers(&self) -> Vec<(String, Json)> {
        self.entries().into_iter().map(|(name, entry, _)| (name, entry)).collect()
    }

    /// Adds a server, unless its name is taken or it could never load. Gives what stands in its way for now.
    pub fn add(&mut self, name: &str, entry: &Json) -> Result<Vec<Problem>> {
        let (root, file) = (self.value(), self.path());
        let problem = |flaw: Flaw, severity| flaw.problem(severity, file, Some(name));
        if self.servers().iter().any(|(taken, _)| taken == name) {
            return Err((&problem(Flaw::new("is there already; remove it first"), Severity::Error)).into());
        }
        let server = Declared::new(name.to_owned(), entry.clone(), Dialect::Servers);
        let scope = Scope::new(&root, &self.loader, &self.location.workspace);
        let (result, mut fields) = file::interpret(&server, &Defaults::default(), &scope);
        match result {
            Err(flaw) if flaw.is_passing => fields.warnings.push(flaw),
            Err(flaw) => return Err((&problem(flaw, Severity::Error)).into()),
            Ok(_) => {}
        }
        let warnings = fields.warnings.into_iter().map(|flaw| problem(flaw, Severity::Warning)).collect();
        self.insert(name, entry)?;
        Ok(warnings)
    }

    pub(super) fn insert(&self, name: &str, entry: &Json) -> Result<()> {
        if let Some(list) = self.root.array_value("servers") {
            list.append(input(&Object::new().text("name", name).extend(entry).finish()));
        } else if self.value().get("servers").is_none_or(|list| list.is_null() || list.is_object()) {
            self.root.object_value_or_set("servers").append(name, input(entry));
        } else {
            let flaw = Flaw::at("servers", "must be an object or an array of servers");
            return Err((&flaw.problem(Severity::Error, self.path(), None)).into());
        }
        Ok(())
    }

    /// Adds to the file's `inputs`, unless one of them has that id.
    pub(super) fn declare(&self, declaration: &Json) {
        let declared = self.value().get("inputs").unwrap_or_default().elements();
        if declared.iter().all(|known| known.get("id") != declaration.get("id"))
            && let Some(list) = self.root.array_value_or_create("inputs")
        {
            list.append(input(declaration));
        }
    }

    /// Removes every server of that name, with the comments in it and on its lines.
    pub fn remove(&mut self, name: &str) {
        self.entries().into_iter().filter(|(own, ..)| own == name).for_each(|(_, _, node)| node.remove());
    }

    /// Replaces the file, whole or not at all.
    pub fn save(self) -> Result<()> {
        let mark = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        let write = || {
            let text = self.tree.to_string();
            let refuse = |why: String| Error::new(ErrorCode::ConfigError, why);
            syntax::parse(&text).map_err(|flaw| refuse(format!("the edit would break it: {flaw}")))?;
            if fs::metadata(self.path()).is_ok_and(|file| file.permissions().readonly()) {
                return Err(refuse("it is read-only".to_owned()));
            }
            save::replace(self.path(), |_| format!("{mark}{text}"))
        };
        write().map_err(|error| error.context(format_args!("cannot save {}", self.path().display())))
    }

    fn value(&self) -> Json {
        syntax::parse(&self.tree.to_string()).unwrap_or_default()
    }

    /// Each with the node that holds it.
    fn entries(&self) -> Vec<(String, Json, CstNode)> {
        let read = |node: &CstNode| syntax::parse(&node.to_string()).unwrap_or_default();
        let mut entries = Vec::new();
        for list in self.root.properties() {
            let Some(dialect) = list.decoded_name().as_deref().and_then(Dialect::under) else { continue };
            for node in list.array_value().iter().flat_map(|list| list.elements()) {
                let entry = read(&node);
                entries.extend(inner_name(&entry).map(|name| (name, entry, node)));
            }
            for member in list.object_value().iter().flat_map(|list| list.properties()) {
                let entry = member.value().as_ref().map(read).unwrap_or_default();
                let name = inner_name(&entry).filter(|_| dialect == Dialect::Servers);
                entries.extend(name.or(member.decoded_name()).map(|name| (name, entry, member.into())));
            }
        }
        entries
    }
}

/// Outside our own folders, a file is known by its list of servers.
fn is_ours(file: &Path, root: &Json) -> bool {
    let has = |key: &str| root.get(key).is_some();
    let is_theirs = ["mcpServers", "context_servers", "mcp_servers", "mcp"].into_iter().any(has);
    paths::is_in_our_folder(file)
        || !is_theirs && (has("servers") || has(gateway::KEY) || root.members().is_empty())
}

fn not_ours(file: &Path) -> Error {
    let file = file.display();
    let message =
        format!("{file} is another program's file, and is never written; import can copy its servers");
    Error::new(ErrorCode::ConfigError, message)
}

/// Where the user has no cache folder to write to, an edit goes ahead without.
fn wait_for_turn() -> Option<File> {
    let folder: PathBuf = sys::cache_folder()?;
    sys::create_private_folder(&folder).ok()?;
    sys::open_lock(&folder.join("config.lock")).ok().filter(|file| file.lock().is_ok())
}

fn input(value: &Json) -> CstInputValue {
    if value.is_object() {
        CstInputValue::Object(
            value.members().into_iter().map(|(key, member)| (key, input(&member))).collect(),
        )
    } else if value.is_array() {
        CstInputValue::Array(value.elements().iter().map(input).collect())
    } else if let Some(text) = value.text() {
        CstInputValue::String(text.into_owned())
    } else if value.is_null() {
        CstInputValue::Null
    } else {
        value.decode().map_or_else(|_| CstInputValue::Number(value.to_string()), CstInputValue::Bool)
    }
}
