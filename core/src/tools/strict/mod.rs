//! Strict modes, in which a provider makes its model's arguments fit the schema. They take only a part of
//! JSON Schema, and only so much of it. A tool that does not fit stays as it is.

mod keywords;
mod size;
#[cfg(test)]
mod tests;
mod tighten;

use self::size::Size;
use super::Format;
use super::adapt::Adapted;
use crate::catalog::parameters::Parameters;
use crate::{Error, ErrorCode, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Provider {
    OpenAi,
    Anthropic,
}

/// A provider's strict mode, and how much of it the tools of one request have used.
pub(super) struct Strict {
    provider: Provider,
    tools: usize,
    optional: usize,
    unions: usize,
}

impl Strict {
    pub(super) fn new(format: Format) -> Result<Self> {
        let provider = match format {
            Format::OpenAi | Format::OpenAiResponses => Provider::OpenAi,
            Format::Anthropic => Provider::Anthropic,
            Format::Mcp | Format::Gemini | Format::Framework => {
                let message = "strict needs the format openai, openai-responses or anthropic";
                return Err(Error::new(ErrorCode::InvalidParameters, message));
            }
        };
        Ok(Self { provider, tools: 0, optional: 0, unions: 0 })
    }

    /// The strict form of an adapted schema, with what it loses beyond that one; or where and why it has none.
    pub(super) fn admit(
        &mut self,
        adapted: &Adapted,
        parameters: &Parameters,
    ) -> Result<Adapted, (String, String)> {
        let strict = tighten::tighten(adapted, parameters, self.provider)?;
        let size = Size::of(&strict.schema);
        let (tools, optional, unions) =
            (self.tools + 1, self.optional + size.optional, self.unions + size.unions);
        let limits: &[(usize, usize, &str)] = match self.provider {
            Provider::OpenAi => &[
                (size.properties, 5000, "properties in a schema"),
                (size.levels, 10, "levels of nesting"),
                (size.enum_values, 1000, "enum values in a schema"),
                (size.characters, 120_000, "characters of names and values in a schema"),
                (size.in_a_large_enum, 15_000, "characters in an enum of over 250 values"),
            ],
            Provider::Anthropic => &[
                (tools, 20, "strict tools in a request"),
                (optional, 24, "optional parameters in a request's strict tools"),
                (unions, 16, "unions in a request's strict tools"),
            ],
        };
        if let Some((_, most, what)) = limits.iter().find(|(count, most, _)| count > most) {
            return Err((String::new(), format!("it would pass the limit of {most} {what}")));
        }
        (self.tools, self.optional, self.unions) = (tools, optional, unions);
        Ok(strict)
    }
}
