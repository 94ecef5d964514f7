//! `${…}` in the strings of a config file. What a variable holds is never expanded again.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::Loader;
use super::fields::scalar;
use super::paths::with_home;
use super::report::{Flaw, Input};
use super::syntax::{MAX_BYTES, read_text};
use crate::Json;
use crate::options::USER_VARIABLE;
use crate::secrets::is_secret_name;

const DEEPEST_DEFAULT: usize = 8;
const ESCAPE_HINT: &str = "write $${ for a literal ${";

/// What the variables of one file refer to.
pub(super) struct Scope<'a> {
    pub(super) loader: &'a Loader,
    pub(super) workspace: &'a Path,
    /// The file's `inputs` by id, with their defaults.
    declared: HashMap<String, (Input, Option<String>)>,
    bytes_added: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(root: &Json, loader: &'a Loader, workspace: &'a Path) -> Self {
        let declare = |written: &Json| {
            let input: Input = written.decode().ok()?;
            Some((input.id.clone(), (input, written.get("default").as_ref().and_then(scalar))))
        };
        let declared = inputs_of(root).iter().filter_map(declare).collect();
        Self { loader, workspace, declared, bytes_added: Cell::new(0) }
    }

    fn grow(&self, bytes: usize) -> Result<(), String> {
        self.bytes_added.update(|added| added + bytes);
        if self.bytes_added.get() > MAX_BYTES {
            return Err(format!("variables add more than {} MiB to the file", MAX_BYTES >> 20));
        }
        Ok(())
    }
}

/// VS Code's settings have them under `mcp`.
pub(super) fn inputs_of(root: &Json) -> Vec<Json> {
    root.get("inputs").or_else(|| root.get("mcp")?.get("inputs")).unwrap_or_default().elements()
}

/// Expands the values of one entry, and remembers what they lacked so that one error can name it all.
pub(super) struct Expander<'a> {
    scope: &'a Scope<'a>,
    /// The file's, unless the entry has its own.
    pub(super) workspace: &'a Path,
    unset: IndexSet<String>,
    missing: IndexMap<String, Input>,
    /// Why each `${file:…}` gave nothing.
    unread: IndexSet<String>,
    first_lacking_field: Option<String>,
    /// Substituted values that must not be shown.
    pub(super) secrets: IndexSet<String>,
    /// In a `perUser` entry, where `${user}` is left for later: how often the value at hand has it.
    pub(super) users_left: Option<usize>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(scope: &'a Scope<'a>) -> Self {
        let ((unset, missing, unread, secrets), workspace) = (Default::default(), scope.workspace);
        Self {
            scope,
            workspace,
            unset,
            missing,
            unread,
            first_lacking_field: None,
            secrets,
            users_left: None,
        }
    }

    /// A relative path starts at the workspace.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        self.workspace.join(with_home(Path::new(path), self.scope.loader))
    }

    /// A variable with no value becomes nothing here: ask [`Self::complete`] before using the result.
    pub(super) fn expand(&mut self, field: &str, text: &str) -> Result<String, Flaw> {
        let expanded = self.substitute(text, 0).map_err(|why| Flaw::at(field, why))?;
        let left = self.users_left.as_mut().map(std::mem::take);
        if left.is_some_and(|left| left != expanded.matches(USER_VARIABLE).count()) {
            return Err(Flaw::at(
                field,
                "in a perUser entry, ${user} cannot be escaped or come from a variable",
            ));
        }
        if !self.unset.is_empty() || !self.missing.is_empty() || !self.unread.is_empty() {
            self.first_lacking_field.get_or_insert_with(|| field.to_owned());
        }
        Ok(expanded)
    }

    /// Fails if any variable so far had no value.
    pub(super) fn complete(&self) -> Result<(), Flaw> {
        let Some(field) = &self.first_lacking_field else { return Ok(()) };
        let unset = self.unset.iter().map(|name| {
            let hint = if name == "user" { r#" (a gateway's user needs "perUser": true)"# } else { "" };
            format!("the variable {name} is not set{hint}")
        });
        let missing = self.missing.keys().map(|id| format!("the input {id:?} was not given"));
        let lacking: Vec<_> = unset.chain(missing).chain(self.unread.iter().cloned()).collect();
        Err(Flaw { is_passing: true, ..Flaw::at(field, lacking.join("; ")) })
    }

    pub(super) fn missing_inputs(&self) -> Vec<Input> {
        self.missing.values().cloned().collect()
    }

    fn substitute(&mut self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > DEEPEST_DEFAULT {
            return Err(format!("defaults are nested more than {DEEPEST_DEFAULT} deep"));
        }
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                text = after;
                continue;
            }
            let (inner, rest) =
                close(after).ok_or_else(|| format!("a ${{ is never closed; {ESCAPE_HINT}"))?;
            expanded.push_str(&self.variable(inner, depth)?);
            text = rest;
        }
        Ok(expanded + text)
    }

    fn variable(&mut self, inner: &str, depth: usize) -> Result<String, String> {
        if let Some(path) = inner.strip_prefix("file:").filter(|path| !path.is_empty()) {
            return self.file(path, depth);
        }
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, or)| (name, Some(or)));
        if let Some(left) = self.users_left.as_mut().filter(|_| name == "user") {
            *left += 1;
            return Ok(USER_VARIABLE.to_owned());
        }
        let value = self.look_up(name)?;
        match (value, default) {
            (Some(value), _) if !value.is_empty() || default.is_none() => {
                self.scope.grow(value.len())?;
                Ok(value)
            }
            (_, Some(default)) => self.substitute(default, depth + 1),
            (_, None) => {
                if let Some(id) = name.strip_prefix("input:") {
                    let declared = self.scope.declared.get(id).map(|(input, _)| input.clone());
                    self.missing
                        .insert(id.to_owned(), Input { id: id.to_owned(), ..declared.unwrap_or_default() });
                } else {
                    self.unset.insert(name.strip_prefix("env:").unwrap_or(name).to_owned());
                }
                Ok(String::new())
            }
        }
    }

    /// What a file holds, without the space around it. That is taken for a secret.
    fn file(&mut self, path: &str, depth: usize) -> Result<String, String> {
        let users_left = self.users_left.take();
        let path = self.substitute(path, depth + 1).map(|path| self.resolve(&path));
        self.users_left = users_left;
        let path = path?;
        let text = read_text(&path).unwrap_or_else(|flaw| {
            self.unread.insert(format!("the file {} {}", path.display(), flaw.why));
            String::new()
        });
        self.scope.grow(text.len())?;
        let text = text.trim().to_owned();
        self.secrets.extend((!text.is_empty()).then(|| text.clone()));
        Ok(text)
    }

    fn look_up(&mut self, name: &str) -> Result<Option<String>, String> {
        let (Scope { loader, declared, .. }, workspace) = (self.scope, self.workspace);
        let text = |value: &OsStr| {
            value.to_str().map(str::to_owned).ok_or_else(|| format!("the value of {name} is not UTF-8"))
        };
        let (value, secret) = match (name, name.strip_prefix("input:")) {
            ("userHome", _) => (loader.home().map(|home| text(home.as_os_str())).transpose()?, false),
            ("workspaceFolder", _) => (Some(text(workspace.as_os_str())?), false),
            ("workspaceFolderBasename", _) => (Some(text(workspace.file_name().unwrap_or_default())?), false),
            ("pathSeparator" | "/", _) => (Some(MAIN_SEPARATOR_STR.to_owned()), false),
            (_, Some(id)) if !id.is_empty() => {
                let declared = declared.get(id);
                let value = loader.inputs.get(id).or_else(|| declared?.1.as_ref()).cloned();
                (value, is_secret_name(id) || declared.is_some_and(|(input, _)| input.password))
            }
            _ => {
                let name = name.strip_prefix("env:").unwrap_or(name);
                if !is_variable_name(name) {
                    // What stands between the braces may be part of a secret, so it is not quoted.
                    return Err(format!(
                        "a ${{…}} is not of the form ${{NAME}}, ${{NAME:-default}}, ${{env:NAME}}, \
                         ${{input:id}} or ${{file:path}}; {ESCAPE_HINT}"
                    ));
                }
                (loader.variable(name).as_deref().map(text).transpose()?, is_secret_name(name))
            }
        };
        self.secrets.extend(value.iter().filter(|value| secret && !value.is_empty()).cloned());
        Ok(value)
    }
}

pub(super) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Splits at the brace that closes one already open.
pub(super) fn close(text: &str) -> Option<(&str, &str)> {
    let mut open = 1_usize;
    let (end, _) = text.match_indices(['{', '}']).find(|(_, brace)| {
        open = if *brace == "{" { open + 1 } else { open - 1 };
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn expand(text: &str, value: &str) -> Result<String, String> {
        let loader = Loader::default().environment([("V", value), ("EMPTY", "")]).inputs([("i", value)]);
        let scope = Scope::new(&Json::null(), &loader, Path::new("/w/app"));
        let mut expander = Expander::new(&scope);
        let expanded = expander.expand("field", text).map_err(|flaw| flaw.why)?;
        expander.complete().map(|()| expanded).map_err(|flaw| flaw.why)
    }

    #[test]
    fn defaults_serve_unset_and_empty_variables_and_may_nest() {
        assert_eq!(expand("${V:-a} ${EMPTY:-b} ${NO:-} ${env:NO:-c} [${EMPTY}]", "v").unwrap(), "v b  c []");
        assert_eq!(expand(r#"${NO:-${V}} ${V:-${NO}} ${NO:-{"a":1}}"#, "v").unwrap(), r#"v v {"a":1}"#);
    }

    #[test]
    fn everything_that_has_no_value_is_named_once() {
        assert_eq!(
            expand("${A}${input:x}${env:B}${A}", "").unwrap_err(),
            r#"the variable A is not set; the variable B is not set; the input "x" was not given"#
        );
    }

    #[test]
    fn an_unknown_form_fails_without_being_quoted() {
        for text in ["${hunter2", "${hunter2%x}", "${config:hunter2}", "${}", "${1}", "${env:}", "${input:}"]
        {
            let why = expand(text, "").unwrap_err();
            assert!(why.contains("$${") && !why.contains("hunter2"), "{text}: {why}");
        }
    }

    #[test]
    fn nesting_and_growth_are_bounded() {
        let nested = format!("{}x{}", "${NO:-".repeat(10_000), "}".repeat(10_000));
        assert!(expand(&nested, "").unwrap_err().contains("nested"));
        assert!(expand(&"${V}".repeat(17), &"x".repeat(1 << 20)).unwrap_err().contains("16 MiB"));
    }

    /// Dense in the characters that the syntax gives a meaning to.
    const NOISE: &str = r#"(\$|\$\{|\{|\}|:-|:|V|NO|env:|input:|i|/|\\|"|%|é|😀| ){0,14}"#;

    /// A piece of text and what it should become; `None` stands for the value of `V`.
    fn piece() -> impl Strategy<Value = (String, Option<String>)> {
        prop_oneof![
            r#"([a-z%\\"{}é ]|\$V){1,6}"#.prop_map(|text| (text.clone(), Some(text))),
            r"\$\{(V|env:V|input:i|NO:-\$\{V\})\}".prop_map(|text| (text, None)),
            ("NO|EMPTY", "[a-z:/ -]{0,6}").prop_map(|(name, or)| (format!("${{{name}:-{or}}}"), Some(or))),
            Just(("$${V}".to_owned(), Some("${V}".to_owned()))),
            Just((
                "${workspaceFolder}${/}${workspaceFolderBasename}".to_owned(),
                Some(format!("/w/app{MAIN_SEPARATOR_STR}app"))
            )),
        ]
    }

    proptest! {
        #![proptest_config(Config {
            cases: 1000,
            rng_seed: RngSeed::Fixed(0x6d63_7021),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn pieces_expand_independently_and_only_once(
            pieces in prop::collection::vec(piece(), 0..8),
            value in NOISE,
        ) {
            let text: String = pieces.iter().map(|(text, _)| &**text).collect();
            let expected: String = pieces.iter().map(|(_, becomes)| becomes.as_deref().unwrap_or(&value)).collect();
            prop_assert_eq!(expand(&text, &value), Ok(expected));
        }

        #[test]
        fn any_text_survives_being_escaped(text in NOISE) {
            prop_assert_eq!(expand(&text.replace("${", "$${"), "v"), Ok(text));
        }

        #[test]
        fn no_error_shows_a_value(text in NOISE) {
            prop_assert!(!expand(&text, "hunter2").err().unwrap_or_default().contains("hunter2"));
        }
    }
}
