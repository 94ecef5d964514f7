//! Writes a config file: whole or not at all, and for its owner's eyes only.

use std::path::Path;

use super::hosts::Dialect;
use super::paths::create_dir;
use super::{gateway, syntax};
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result, sys};

/// Replaces the file with `config`, creating its directory. Variables are written as they are given,
/// and loaded options are refused, because theirs have been replaced by the secrets they stood for.
/// The file's `gateway` key stays, unless `config` has one.
pub fn save(path: impl AsRef<Path>, config: &Json) -> Result<()> {
    let path = path.as_ref();
    let save = || {
        let config = without_absent(config)?;
        replace(path, |target| {
            let mut text = String::new();
            indent(&with_gateway_of(target, config), 0, &mut text);
            text
        })
    };
    save().map_err(|error| error.context(format_args!("cannot save {}", path.display())))
}

/// `text` is given the file that is about to be replaced.
pub(super) fn replace(path: &Path, text: impl FnOnce(&Path) -> String) -> Result<()> {
    // A link, as from a folder of dotfiles, stays one.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_dir(dir)?;
    if target.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(invalid("it is not a regular file"));
    }
    sys::write_private(&target, text(&target).as_bytes()).map_err(|error| invalid(error.to_string()))
}

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::ConfigError, why)
}

/// A program that saves its servers may know nothing of the key, and the gateway would be open without it.
fn with_gateway_of(file: &Path, config: Json) -> Json {
    let existing = || syntax::parse(&syntax::read_text(file).ok()?).ok()?.get(gateway::KEY);
    let kept = config.get(gateway::KEY).is_none().then(existing).flatten();
    Object::new().extend(&config).optional(gateway::KEY, kept.as_ref()).finish()
}

/// Drops the `null` members of the file and of its entries. Deeper ones, as in `env`, mean something.
fn without_absent(config: &Json) -> Result<Json> {
    let is_list = |(key, value): &(String, Json)| {
        (Dialect::under(key).is_some() || key == gateway::KEY) && !value.is_null()
    };
    if !config.members().iter().any(is_list) {
        return Err(invalid(r#"a config is an object with "servers", not a single entry or a list"#));
    }
    map_members(config, |key, value| match Dialect::under(key) {
        Some(_) if value.is_array() => {
            Ok(Json::array(value.elements().iter().map(entry).collect::<Result<Vec<_>>>()?))
        }
        Some(_) if value.is_object() => map_members(value, |_, written| entry(written)),
        Some(_) => Err(invalid(format!("{key:?} must be an object or an array"))),
        None => Ok(value.clone()),
    })
}

fn entry(written: &Json) -> Result<Json> {
    if !written.is_object() {
        return Err(invalid("each server must be an object"));
    }
    let loaded = |key| written.get(key).is_some_and(|value| value.is_object());
    let reachable = written.pick(["command", "url"]).iter().flatten().any(|value| !value.is_null());
    if (loaded("config") || loaded("options")) && !reachable {
        return Err(invalid(
            "loaded options may hold expanded secrets; save entries with a \"command\" or a \"url\", \
             and write secrets as ${NAME}",
        ));
    }
    map_members(written, |_, value| Ok(value.clone()))
}

fn map_members(object: &Json, change: impl Fn(&str, &Json) -> Result<Json>) -> Result<Json> {
    let mut present = object.members().into_iter().filter(|(_, value)| !value.is_null());
    let add = |object: Object, (key, value): (String, Json)| Ok(object.raw(&key, &change(&key, &value)?));
    present.try_fold(Object::new(), add).map(Object::finish)
}

/// Two spaces a level, in ASCII, with numbers as they were spelled.
fn indent(value: &Json, depth: usize, text: &mut String) {
    let (brackets, children): (_, Vec<_>) = if value.is_object() {
        (['{', '}'], value.members().into_iter().map(|(key, value)| (Some(key), value)).collect())
    } else if value.is_array() {
        (['[', ']'], value.elements().into_iter().map(|value| (None, value)).collect())
    } else {
        return push_ascii(value, text);
    };
    let new_line = |depth| format!("\n{}", "  ".repeat(depth));
    text.push(brackets[0]);
    for (index, (key, child)) in children.iter().enumerate() {
        text.push_str(if index > 0 { "," } else { "" });
        text.push_str(&new_line(depth + 1));
        if let Some(key) = key {
            push_ascii(&Json::of(key), text);
            text.push_str(": ");
        }
        indent(child, depth + 1, text);
    }
    if !children.is_empty() {
        text.push_str(&new_line(depth));
    }
    text.push(brackets[1]);
}

fn push_ascii(value: &Json, text: &mut String) {
    for unit in value.as_str().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => text.push(byte.into()),
            _ => text.push_str(&format!("\\u{unit:04x}")),
        }
    }
}
