//! Typed access to the members of one entry, as loosely as people write them, with variables expanded.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;

use super::expand::{Expander, is_variable_name};
use super::hosts::Dialect;
use super::report::Flaw;
use crate::Json;
use crate::json::Object;

/// The fields whose value is a path, which starts at the workspace if it is relative.
pub(super) const PATHS: [&str; 9] = [
    "cwd",
    "envFile",
    "caFile",
    "catalogCache",
    "oauth.privateKeyFile",
    "oauth.storeDir",
    "oauth.workloadTokenFile",
    "oauth.idTokenFile",
    "gateway.audit",
];

pub(super) struct Fields<'a> {
    members: IndexMap<String, Json>,
    pub(super) dialect: Dialect,
    pub(super) expander: Expander<'a>,
    pub(super) warnings: Vec<Flaw>,
    /// An `envFile` that can only be read once there is a user.
    pub(super) user_env_file: Option<PathBuf>,
}

impl<'a> Fields<'a> {
    /// Cline nests the connection in `transport`, and older Zed in `command`; both are flattened.
    pub(super) fn new(written: &Json, dialect: Dialect, expander: Expander<'a>) -> Self {
        let mut members: IndexMap<_, _> = written.members().into_iter().collect();
        for (outer, inner, flat) in [("transport", "kind", "type"), ("command", "path", "command")] {
            if members.get(outer).is_some_and(Json::is_object) {
                let nested = members.shift_remove(outer).unwrap_or_default().members().into_iter();
                let renamed =
                    nested.map(|(key, value)| (if key == inner { flat.into() } else { key }, value));
                members.extend(renamed.filter(|(_, value)| !value.is_null()));
            }
        }
        members.retain(|_, value| !value.is_null());
        Self { members, dialect, expander, warnings: Vec::new(), user_env_file: None }
    }

    pub(super) fn raw(&self, key: &str) -> Option<&Json> {
        self.members.get(key)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.members.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub(super) fn set(&mut self, key: &str, value: Option<Json>) {
        match value {
            Some(value) => self.members.insert(key.to_owned(), value),
            None => self.members.shift_remove(key),
        };
    }

    /// Does for a leading `~/` in `command` and `args` what a shell would have done.
    pub(super) fn expand_home(&mut self) {
        let mut expand = |word: &str| match word.strip_prefix('~') {
            Some(rest) if rest.starts_with(std::path::is_separator) => format!("${{userHome}}{rest}"),
            _ => word.to_owned(),
        };
        let command = self.raw("command").and_then(scalar).unwrap_or_default();
        // Their arguments mean the home on another system.
        let leads_elsewhere = Path::new(&command).file_stem().is_some_and(|it| it == "ssh" || it == "wsl");
        for (key, value) in &mut self.members {
            if key == "command" || key == "args" && !leads_elsewhere {
                *value = super::hosts::map_strings(value, &mut expand);
            }
        }
    }

    /// Whether the key is there with something other than `""` or `false`.
    pub(super) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|value| !matches!(value.as_str(), r#""""# | "false"))
    }

    pub(super) fn warn(&mut self, key: &str, why: impl std::fmt::Display) {
        self.warnings.push(Flaw::at(key, why));
    }

    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>, Flaw> {
        let Some(value) = self.members.get(key) else { return Ok(None) };
        let text = value.text().ok_or_else(|| Flaw::at(key, "must be a string"))?;
        Ok(Some(self.expander.expand(key, &text)?).filter(|text| !text.is_empty()))
    }

    pub(super) fn path(&mut self, key: &str) -> Result<Option<PathBuf>, Flaw> {
        self.text(key)?.map(|path| self.resolve(key, &path)).transpose()
    }

    fn resolve(&self, field: &str, path: &str) -> Result<PathBuf, Flaw> {
        let path = self.expander.resolve(path);
        path.to_str().ok_or_else(|| Flaw::at(field, "the full path is not UTF-8"))?;
        Ok(path.components().collect())
    }

    pub(super) fn list(&mut self, key: &str) -> Result<Option<Vec<String>>, Flaw> {
        let Some(value) = self.raw(key) else { return Ok(None) };
        if !value.is_array() {
            return Err(Flaw::at(key, r#"must be an array with one string for each item, as in ["a", "b"]"#));
        }
        let items = value.elements().into_iter().enumerate().filter(|(_, item)| !item.is_null());
        items.map(|(index, item)| self.item(&format!("{key}[{index}]"), &item).map(Some)).collect()
    }

    /// A name whose value is `null` comes back with none.
    pub(super) fn map(&mut self, key: &str) -> Result<IndexMap<String, Option<String>>, Flaw> {
        let Some(value) = self.raw(key) else { return Ok(IndexMap::new()) };
        if !value.is_object() && value.as_str() != "[]" {
            return Err(Flaw::at(key, r#"must be an object, as in {"NAME": "value"}"#));
        }
        let mut map = IndexMap::new();
        for (index, (name, value)) in value.members().into_iter().enumerate() {
            // Such a name is likely a whole `NAME=value` or `Name: value`, so it is not quoted.
            if name.is_empty()
                || name.contains(['=', '\0'])
                || (key == "headers" && name.contains([':', ' ']))
            {
                return Err(Flaw::at(
                    key,
                    format_args!("name {} has a character that no name may have", index + 1),
                ));
            }
            if value.text().is_some_and(|text| is_unexpanded(&text, self.dialect)) {
                let remedy = match self.dialect {
                    Dialect::Codex => "Codex takes variables by name, as in env_vars and env_http_headers",
                    Dialect::Opencode => "a variable is written {env:NAME}",
                    _ => "a variable is written ${NAME}",
                };
                self.warn(&format!("{key}.{name}"), format_args!("is passed on as typed; {remedy}"));
            }
            let text = (!value.is_null()).then(|| self.item(&format!("{key}.{name}"), &value)).transpose()?;
            map.insert(name, text);
        }
        Ok(map)
    }

    /// A number, or a string that expands to one.
    pub(super) fn number_text(&mut self, key: &str) -> Result<Option<String>, Flaw> {
        let text = self.raw(key).map(|value| scalar(value).unwrap_or_else(|| value.to_string()));
        text.map(|text| self.expander.expand(key, &text)).transpose()
    }

    /// Any value, with the strings in it expanded.
    pub(super) fn json(&mut self, key: &str) -> Result<Option<Json>, Flaw> {
        self.raw(key).cloned().map(|value| self.expand_within(key, &value)).transpose()
    }

    fn item(&mut self, field: &str, value: &Json) -> Result<String, Flaw> {
        let text = scalar(value).ok_or_else(|| Flaw::at(field, "must be a string, a number or a boolean"))?;
        self.expander.expand(field, &text)
    }

    fn expand_within(&mut self, field: &str, value: &Json) -> Result<Json, Flaw> {
        if let Some(text) = value.text() {
            let text = self.expander.expand(field, &text)?;
            Ok(if PATHS.contains(&field) { Json::of(&self.resolve(field, &text)?) } else { Json::of(&text) })
        } else if scalar(value).is_some() || value.is_null() {
            Ok(value.clone())
        } else if value.is_array() {
            let elements = value.elements().into_iter().map(|element| self.expand_within(field, &element));
            Ok(Json::array(elements.collect::<Result<Vec<_>, _>>()?))
        } else {
            let add = |object: Object, (key, value): (String, Json)| {
                Ok(object.raw(&key, &self.expand_within(&format!("{field}.{key}"), &value)?))
            };
            value.members().into_iter().try_fold(Object::new(), add).map(Object::finish)
        }
    }
}

/// Whether a value ends in a variable as a shell or another host writes one, as `Bearer $TOKEN` does.
fn is_unexpanded(value: &str, dialect: Dialect) -> bool {
    let word = value.rsplit(' ').next().unwrap_or_default();
    let between = |start, end| word.strip_prefix(start)?.strip_suffix(end);
    let escaped = between("$${", "}").filter(|_| matches!(dialect, Dialect::Codex | Dialect::Opencode));
    let name = escaped.or(between("$", "")).or(between("%", "%")).or(between("{env:", "}"));
    name.is_some_and(|name| is_variable_name(name) && name == name.to_uppercase())
}

pub(super) fn as_millis(duration: Duration) -> Json {
    Json::of(&duration.as_micros().div_ceil(1000))
}

/// The text of a string, a number or a boolean.
pub(super) fn scalar(value: &Json) -> Option<String> {
    let plain = !(value.is_null() || value.is_array() || value.is_object());
    plain.then(|| value.text().map_or_else(|| value.to_string(), Into::into))
}

/// Reads a count of units, which `unit` may choose by its size. Zero means the default.
pub(super) fn duration(
    key: &str,
    text: &str,
    unit: impl FnOnce(f64) -> Duration,
) -> Result<Option<Duration>, Flaw> {
    let count = text.trim().parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0);
    let count = count.ok_or_else(|| Flaw::at(key, "must be a positive number"))?;
    let millis = (count * unit(count).as_millis() as f64).min(f64::MAX);
    crate::options::field::millis::deserialize(serde_json::Value::from(millis))
        .map_err(|error| Flaw::at(key, error))
}
