//! `describe`: one tool, with all of its description and each of its arguments.

use console::style;
use indusagi_mcp::json::Object;
use indusagi_mcp::{Json, schema};

use crate::call::{Found, find};
use crate::failure::Done;
use crate::output::{self, block, json_text, line, plain};
use crate::session::Session;
use crate::typing::{branches, required, types};

const HINTS: [(&str, &str); 4] = [
    ("readOnlyHint", "read-only"),
    ("destructiveHint", "destructive"),
    ("idempotentHint", "idempotent"),
    ("openWorldHint", "open-world"),
];
const BOUNDS: [&str; 11] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

pub(crate) async fn run(session: &Session<'_>, name: &str) -> Done {
    let Found { name, server, definition } = &find(session, name).await?;
    if session.options.json {
        let named = Object::new().text("name", name).text("server", server);
        return output::print_json(
            &named.extend(&Object::without(definition, &["name", "server"]).finish()).finish(),
        );
    }
    let [description, annotations, input, result] =
        definition.pick(["description", "annotations", "inputSchema", "outputSchema"]);
    let annotations = annotations.unwrap_or_default();
    let hints = HINTS.iter().filter(|(hint, _)| annotations.get(hint).is_some_and(|flag| flag.is_true()));
    let about: Vec<_> =
        [format!("from {server}")].into_iter().chain(hints.map(|(_, word)| (*word).into())).collect();
    let mut lines = vec![format!("{}  {}", style(line(name)).bold(), style(line(&about.join(", "))).dim())];
    lines.extend(block(plain(description).trim()).lines().map(|text| format!("  {text}")));
    for (heading, schema) in [("Arguments", input.or(Some(Json::empty_object()))), ("Result", result)] {
        let Some(schema) = schema else { continue };
        lines.push(format!("\n{}", style(heading).bold()));
        let before = lines.len();
        members(&schema::convert(&schema), 1, &mut lines);
        lines.extend((lines.len() == before).then(|| "  none are declared".to_owned()));
    }
    output::print(lines.join("\n"))
}

/// The properties of an object, or of the objects in an array, and within each one its own.
fn members(schema: &Json, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    for branch in branches(schema) {
        let required = required(&branch);
        for (name, property) in branch.get("properties").unwrap_or_default().members() {
            let need = if required.contains(&name) { "required" } else { "optional" };
            let bounds = branches(&property)
                .into_iter()
                .flat_map(|branch| BOUNDS.into_iter().zip(branch.pick(BOUNDS)));
            let bounds =
                bounds.filter_map(|(bound, value)| Some(format!("{bound} {}", json_text(&value?, false))));
            let facts: Vec<_> = [kind(&property), need.to_owned()].into_iter().chain(bounds).collect();
            lines.push(format!("{indent}{}  {}", style(line(&name)).cyan(), line(&facts.join(", "))));
            let description = block(plain(property.get("description")).trim());
            lines.extend(description.lines().map(|text| format!("{indent}    {}", style(text).dim())));
            members(&property, depth + 1, lines);
        }
        branch.get("items").iter().for_each(|items| members(items, depth, lines));
    }
}

/// As in `array of string` or `"asc" or "desc"`.
fn kind(schema: &Json) -> String {
    let mut kinds = Vec::new();
    for branch in branches(schema) {
        let [constant, choices, items] = branch.pick(["const", "enum", "items"]);
        let values: Vec<_> = constant.into_iter().chain(choices.unwrap_or_default().elements()).collect();
        kinds.extend(values.iter().map(|value| json_text(value, false)));
        kinds.extend(types(&branch).into_iter().filter(|_| values.is_empty()).map(|name| match &items {
            Some(items) if name == "array" => format!("array of {}", kind(items)),
            _ => name,
        }));
    }
    kinds.dedup();
    if kinds.is_empty() { "any".to_owned() } else { kinds.join(" or ") }
}
