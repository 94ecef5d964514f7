//! The schema functions. With `typebox`, a result is `{schema, marks}`, which only Node asks for.

use indusagi_mcp::schema;

use super::{Operation, Started, Submission, done, row};
use crate::{Json, Result};

pub(super) fn marked(call: &Submission<'_>, converted: Json) -> Json {
    let wanted = call.params.get("typebox").is_some_and(|flag| flag.is_true());
    if wanted && !converted.is_null() { schema::with_typebox_marks(&converted) } else { converted }
}

fn convert(call: &Submission<'_>, conversion: fn(&Json) -> Json) -> Result<Started> {
    done(marked(call, conversion(&call.params.get("schema").unwrap_or_default())))
}

pub(super) const FUNCTIONS: &[Operation] = &[
    row("jsonSchemaToTypeBox", "{schema}", "schema", |call| convert(call, schema::convert)),
    row("applyPassthrough", "{schema}", "schema", |call| convert(call, schema::passthrough)),
    row("convertMCPInputSchema", "{schema}", "schema", |call| convert(call, schema::convert_input)),
    row("convertMCPOutputSchema", "{schema}", "schema or null", |call| {
        convert(call, |schema| schema::convert_output(schema).unwrap_or_default())
    }),
    row("normalizeSchema", "{schema}", "schema", |call| convert(call, schema::normalize)),
];
