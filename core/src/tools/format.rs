//! The providers, and how each one wants a tool declared.

use std::str::FromStr;

use serde::Deserialize;

use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

/// Whose shape tools and results should have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Format {
    /// The servers' own definitions, with only the names changed.
    #[default]
    Mcp,
    /// OpenAI's Chat Completions API.
    OpenAi,
    /// OpenAI's Responses API.
    OpenAiResponses,
    /// Anthropic's Messages API.
    Anthropic,
    /// Google's Gemini API.
    Gemini,
    /// An agent framework: MCP's shapes, holding only what providers accept.
    Framework,
}

impl Format {
    /// Every format, as it is written.
    pub const NAMES: &[&str] = &["mcp", "openai", "openai-responses", "anthropic", "gemini", "framework"];

    /// The most tools that one request is known to carry.
    pub(super) fn most_tools(self) -> Option<usize> {
        match self {
            Self::OpenAi | Self::OpenAiResponses => Some(128),
            Self::Gemini => Some(512),
            Self::Mcp | Self::Anthropic | Self::Framework => None,
        }
    }

    pub(super) fn declare(self, name: &str, description: Option<&Json>, schema: &Json, strict: bool) -> Json {
        let named = |object: Object| object.text("name", name).optional("description", description);
        let function = || Object::new().text("type", "function");
        // Left unsaid, the Responses API turns strict and has the model invent optional arguments.
        let openai = |object: Object| named(object).raw("parameters", schema).value("strict", &strict);
        match self {
            Self::Mcp | Self::Framework => named(Object::new()).raw("inputSchema", schema),
            Self::OpenAi => function().raw("function", &openai(Object::new()).finish()),
            Self::OpenAiResponses => openai(function()),
            Self::Anthropic => named(Object::new())
                .raw("input_schema", schema)
                .optional("strict", strict.then(|| Json::of(&true)).as_ref()),
            Self::Gemini => named(Object::new()).raw("parametersJsonSchema", schema),
        }
        .finish()
    }

    /// The name and the declaration of the tool with which the provider searches deferred ones.
    pub(super) fn provider_search(self) -> Result<(&'static str, Json)> {
        let (name, declaration) = match self {
            Self::Anthropic => (
                "tool_search_tool_bm25",
                r#"{"type":"tool_search_tool_bm25_20251119","name":"tool_search_tool_bm25"}"#,
            ),
            Self::OpenAiResponses => ("tool_search", r#"{"type":"tool_search"}"#),
            _ => {
                let message = "defer needs the format anthropic or openai-responses; search works with any";
                return Err(Error::new(ErrorCode::InvalidParameters, message));
            }
        };
        Ok((name, Json::from_static(declaration)))
    }

    /// The value of a request's `tools`.
    pub(super) fn list(self, declarations: &[Json]) -> Json {
        let list = Json::array(declarations);
        if self == Self::Gemini && !declarations.is_empty() {
            return Json::array([Object::new().raw("functionDeclarations", &list).finish()]);
        }
        list
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "mcp" => Self::Mcp,
            "openai" => Self::OpenAi,
            "openai-responses" => Self::OpenAiResponses,
            "anthropic" => Self::Anthropic,
            "gemini" => Self::Gemini,
            "framework" => Self::Framework,
            _ => {
                let message = format!("unknown format {name:?}; use one of {}", Self::NAMES.join(", "));
                return Err(Error::new(ErrorCode::InvalidParameters, message));
            }
        })
    }
}

impl TryFrom<String> for Format {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}
