//! MCP tools in the shape that an agent loop calls: their names and parameters, and what the model
//! is shown of a result or a failure. Pure functions over `json` and `schema`; the host makes the call.
//! It exists for the bindings; Rust programs use [`tools`](crate::tools).

mod errors;
mod result;

use serde::{Deserialize, Serialize};

pub use self::errors::StockError;
pub use self::result::{Failure, progress_update, show_result};
use crate::catalog::names::prefixed;
use crate::{Error, ErrorCode, Json, Result, schema};

/// What an agent loop is told about a tool.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// `{namespace}_{tool}`, not sanitised.
    pub name: String,
    /// The tool's name on its server.
    pub label: String,
    /// Always `mcp`.
    pub category: &'static str,
    /// `[{server}] {description}`.
    pub description: String,
    /// The converted input schema.
    pub parameters: Json,
}

impl Description {
    /// Describes a tool from its definition. `namespace` defaults to `server`; an empty one gives no prefix.
    pub fn new(server: &str, namespace: Option<&str>, definition: &Json) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object with a name")]
        struct Definition {
            name: String,
            description: Option<Json>,
            input_schema: Option<Json>,
        }
        let Definition { name, description, input_schema } =
            definition.decode().map_err(|error: Error| {
                error
                    .with_code(ErrorCode::InvalidParameters)
                    .context("not a tool's definition")
                    .on_server(server)
            })?;
        let description = description.as_ref().and_then(Json::text).unwrap_or_default();
        Ok(Self {
            name: prefixed(namespace.unwrap_or(server), &name),
            label: name,
            category: "mcp",
            description: format!("[{server}] {description}"),
            parameters: schema::as_parameters(&schema::convert_input(&input_schema.unwrap_or_default())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_named_after_its_server_or_namespace() {
        let tool = Json::from_static(r#"{"name":"read.file"}"#);
        let name = |namespace| Description::new("fs", namespace, &tool).unwrap().name;
        assert_eq!(
            [name(None), name(Some("disk")), name(Some(""))],
            ["fs_read.file", "disk_read.file", "read.file"]
        );
    }

    #[test]
    fn a_tool_without_a_schema_still_takes_an_object() {
        let tool = Description::new("fs", None, &Json::from_static(r#"{"name":"now"}"#)).unwrap();
        assert_eq!(tool.parameters.as_str(), r#"{"type":"object","properties":{}}"#);
        assert_eq!(tool.description, "[fs] ");
    }
}
