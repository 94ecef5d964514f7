//! The three tools that the pool answers itself, and the ways of showing a model fewer definitions.

use serde::Deserialize;
use serde_json::json;

use super::Format;
use super::draft::Draft;
use crate::catalog::parameters::Parameters;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

/// How a model learns of a pool's tools.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disclosure {
    /// It is sent every definition.
    #[default]
    All,
    /// It is sent `search_tools` and `call_tool`.
    Search {
        /// The tools that are sent beside them, matched as an [`AllowList`](super::AllowList) does.
        always: Vec<String>,
    },
    /// Its provider is sent every definition, and searches them. Only Anthropic and OpenAI's Responses API do.
    Defer {
        /// The tools that the model sees without a search.
        always: Vec<String>,
    },
}

impl Disclosure {
    /// Reads the members `search` and `defer`, each a boolean or `{always}`.
    #[doc(hidden)]
    pub fn from_json(options: &Json) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Written {
            always: Option<Vec<String>>,
        }
        let invalid = |message: &str| Error::new(ErrorCode::InvalidParameters, message);
        let always = |key| match options.get(key).unwrap_or_default() {
            off if off.is_null() || off.as_str() == "false" => Ok(None),
            on if on.is_true() => Ok(Some(Vec::new())),
            written if written.is_object() => match written.decode::<Written>() {
                Ok(written) => Ok(Some(written.always.unwrap_or_default())),
                Err(error) => Err(error.context(key)),
            },
            _ => Err(invalid("expected true, false or {always: [names]}").context(key)),
        };
        match (always("search")?, always("defer")?) {
            (None, None) => Ok(Self::All),
            (Some(always), None) => Ok(Self::Search { always }),
            (None, Some(always)) => Ok(Self::Defer { always }),
            (Some(_), Some(_)) => Err(invalid("give search or defer, not both")),
        }
    }

    /// The names that it puts in a list, which no server's tool may then have.
    pub(crate) fn names(&self, format: Format) -> Result<Vec<&'static str>> {
        Ok(match self {
            Self::All => Vec::new(),
            Self::Search { .. } => Builtin::FOR_SEARCH.map(Builtin::name).into(),
            Self::Defer { .. } => vec![format.provider_search()?.0],
        })
    }
}

/// A tool of the pool's own. Its definition names no server and counts no tool, so it never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    SearchTools,
    CallTool,
    ReadResult,
}

impl Builtin {
    pub(crate) const FOR_SEARCH: [Self; 2] = [Self::SearchTools, Self::CallTool];

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::SearchTools, Self::CallTool, Self::ReadResult].into_iter().find(|tool| tool.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SearchTools => "search_tools",
            Self::CallTool => "call_tool",
            Self::ReadResult => "read_result",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::SearchTools => {
                "Finds tools. Many more tools are available than are listed here, so search before you decide \
                 that something cannot be done. Gives the name, description and inputSchema of the best \
                 matches, which you can then use with call_tool."
            }
            Self::CallTool => "Calls a tool that search_tools found.",
            Self::ReadResult => {
                "Reads on in a tool's result that was cut short. The cut gives the id and offset."
            }
        }
    }

    pub(crate) fn schema(self) -> Json {
        let object = |properties, required: &str| {
            json!({"type": "object", "properties": properties, "required": [required]}).into()
        };
        let typed = |kind: &str, description: &str| json!({"type": kind, "description": description});
        match self {
            Self::SearchTools => {
                let query =
                    typed("string", "A few words for one thing that you want to do, or a tool's name");
                object(json!({"query": query}), "query")
            }
            Self::CallTool => {
                let name = typed("string", "The tool's name, exactly as search_tools gave it");
                let mut arguments = typed("object", "The arguments that the tool's inputSchema describes");
                arguments["additionalProperties"] = true.into();
                object(json!({"name": name, "arguments": arguments}), "name")
            }
            Self::ReadResult => {
                let offset = typed("integer", "How many characters to skip");
                object(json!({"id": {"type": "string"}, "offset": offset}), "id")
            }
        }
    }

    pub(super) fn declare(self, draft: &mut Draft) -> Option<Json> {
        let (description, parameters) = (Json::of(self.description()), Parameters::new(&self.schema()));
        let declared = draft.declare(None, self.name(), Some(&description), &parameters)?;
        if !matches!(draft.format, Format::Mcp | Format::Framework) || self == Self::CallTool {
            return Some(declared);
        }
        Some(Object::new().extend(&declared).value("annotations", &json!({"readOnlyHint": true})).finish())
    }
}
