//! The answers of the skills extension, found in a service's entries and resources.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use super::quoted;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

/// What a server with skills declares.
pub(super) const SETTINGS: Json = Json::from_static(r#"{"directoryRead":true}"#);

/// The result of `skills/get`.
pub(super) fn get(entries: Vec<Json>, uri: &str) -> Result<Json> {
    let is_it = |entry: &Json| entry.get("uri").is_some_and(|own| own.text().as_deref() == Some(uri));
    let entry = entries.into_iter().find(is_it).ok_or_else(|| missing("skill", uri))?;
    Ok(Object::new().raw("skill", &entry).finish())
}

/// The files and folders that lie directly in a folder. A folder exists for as long as it holds a resource.
pub(super) fn children(resources: Vec<Json>, folder: &str) -> Result<Vec<Json>> {
    let mut children = IndexMap::new();
    for resource in resources {
        let uri = resource.get("uri").and_then(|uri| uri.decode::<String>().ok()).unwrap_or_default();
        let Some(path) = uri.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')) else { continue };
        let Some((name, _)) = path.split_once('/') else {
            children.insert(uri, resource);
            continue;
        };
        let uri = format!("{folder}/{name}");
        let child =
            Object::new().text("uri", &uri).text("name", &percent_decode_str(name).decode_utf8_lossy());
        children.insert(uri, child.text("mimeType", "inode/directory").finish());
    }
    if children.is_empty() || !folder.contains("://") {
        return Err(missing("directory", folder));
    }
    Ok(children.into_values().collect())
}

fn missing(kind: &str, uri: &str) -> Error {
    Error::new(ErrorCode::InvalidParameters, format!("no {kind} is served at {}", quoted(uri)))
}
