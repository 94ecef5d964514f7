//! `jsonschema`'s builder is generic, so a fully optimised crate that calls it compiles every keyword a second
//! time: a quarter of the engine's code. This crate is optimised for size, and so reuses the first copy.

use jsonschema::{Draft, ValidationError, Validator};

/// Compiles a schema. It fetches nothing, and `format` is only an annotation.
pub fn compile(schema: &serde_json::Value, draft: Draft) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().with_draft(draft).should_validate_formats(false).build(schema)
}
