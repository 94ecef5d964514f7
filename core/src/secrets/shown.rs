//! Options as they may be shown to a person, or pasted into a bug report.

use indexmap::IndexSet;
use serde_json::Value;
use url::Url;

use super::keys::{credentials_in, is_long_run};
use super::{MASK, is_secret_flag, is_secret_name, keys_in, mask_each};
use crate::Json;

/// `expanded` holds the values of variables whose names mark them as secret.
pub(crate) fn shown(options: &Json, expanded: &IndexSet<String>) -> Json {
    let mut value = serde_json::from_str(options.as_str()).unwrap_or_default();
    hide("", &mut value, expanded);
    value.into()
}

fn hide(key: &str, value: &mut Value, secrets: &IndexSet<String>) {
    match value {
        Value::Object(members) if matches!(key, "env" | "headers") => {
            members.values_mut().for_each(|value| *value = MASK.into());
        }
        Value::Object(members) => members.iter_mut().for_each(|(key, value)| hide(key, value, secrets)),
        Value::Array(args) if key == "args" => {
            let mut follows_flag = false;
            for arg in args {
                let text = arg.as_str().unwrap_or_default();
                if std::mem::replace(&mut follows_flag, is_secret_flag(text)) && !text.starts_with('-') {
                    *arg = MASK.into();
                }
                hide("", arg, secrets);
            }
        }
        Value::Array(elements) => elements.iter_mut().for_each(|element| hide(key, element, secrets)),
        Value::String(text) if key == "mask" || is_secret_name(key) && !key.ends_with("Url") => {
            *text = MASK.to_owned()
        }
        Value::String(text) if matches!(key, "" | "command" | "url") => {
            *text = hide_within(&hide_keys(&mask_each(text, secrets)), secrets);
        }
        Value::String(text) if key != "name" => *text = hide_within(text, secrets),
        _ => {}
    }
}

fn hide_within(text: &str, secrets: &IndexSet<String>) -> String {
    let text = mask_each(text, secrets).into_owned();
    let text = hide_in_url(&text).or_else(|| hide_assigned(&text)).unwrap_or(text);
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric();
    let hide_run = |piece: &str| {
        let run = piece.trim_end_matches(is_separator);
        if is_long_run(run) { piece.replacen(run, MASK, 1) } else { piece.to_owned() }
    };
    text.split_inclusive(is_separator).map(hide_run).collect()
}

/// As in errors, a URL's host is left.
fn hide_keys(text: &str) -> String {
    let parts = text.split_once("://").map_or(vec![text], |(_, rest)| rest.split('/').skip(1).collect());
    let keys: Vec<_> =
        parts.into_iter().flat_map(keys_in).chain(credentials_in(text)).map(str::to_owned).collect();
    mask_each(text, &keys).into_owned()
}

fn hide_in_url(text: &str) -> Option<String> {
    let mut url = Url::parse(text).ok().filter(Url::has_host)?;
    if url.password().is_some() {
        url.set_password(Some(MASK)).ok()?;
    } else if !url.username().is_empty() {
        url.set_username(MASK).ok()?;
    }
    let query = url.query().map(|query| {
        let hide =
            |pair: &str| pair.split_once('=').map_or(MASK.into(), |(name, _)| format!("{name}={MASK}"));
        query.split('&').map(hide).collect::<Vec<_>>().join("&")
    });
    url.set_query(query.as_deref());
    Some(url.into())
}

/// As in `--token=abc`, `Authorization: Bearer abc`, or a whole command line typed as one string.
fn hide_assigned(text: &str) -> Option<String> {
    let mut start = 0;
    text.match_indices(['=', ':', ' ']).find_map(|(at, separator)| {
        let name = &text[std::mem::replace(&mut start, at + 1)..at];
        let rest = if is_secret_name(name) && (separator != " " || name.starts_with('-')) {
            MASK.to_owned()
        } else {
            text.get(start..).filter(|_| separator != ":").and_then(hide_in_url)?
        };
        Some(format!("{}{rest}", &text[..start]))
    })
}
