//! From a tool's definition to the texts that it can be found by.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Json;
use crate::search::{Entry, LONGEST_TEXT};
use crate::tools::Tool;

/// All that decides how a tool is found. It holds no client.
#[derive(PartialEq)]
pub(super) struct Described {
    pub name: String,
    original_name: String,
    server: String,
    definition: Json,
}

/// Read with serde, which bounds its own depth: an index is built on a thread with a small stack.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition<'a> {
    title: Value,
    description: Value,
    annotations: Value,
    #[serde(borrow)]
    input_schema: Option<&'a RawValue>,
}

impl Described {
    pub(super) fn new(tool: &Tool) -> Self {
        let options = tool.client().options();
        let namespace = options.namespace.as_ref().filter(|name| !name.is_empty() && **name != options.name);
        Self {
            name: tool.name().to_owned(),
            original_name: tool.original_name().to_owned(),
            server: namespace.map_or_else(|| options.name.clone(), |name| format!("{} {name}", options.name)),
            definition: tool.definition().clone(),
        }
    }

    pub(super) fn entry(&self) -> Entry {
        let Definition { title, description, annotations, input_schema } =
            serde_json::from_str(self.definition.as_str()).unwrap_or_default();
        let mut entry = Entry {
            name: self.name.clone(),
            original_name: self.original_name.clone(),
            server: self.server.clone(),
            ..Entry::default()
        };
        for text in [title.as_str().or(annotations["title"].as_str()), description.as_str()] {
            append(&mut entry.description, text);
        }
        if let Some(schema) = input_schema.and_then(|schema| serde_json::from_str(schema.get()).ok()) {
            add_parameters(&mut entry, &schema);
        }
        entry
    }
}

/// Nested parameters count too, since some SDKs wrap all of them in one.
fn add_parameters(entry: &mut Entry, schema: &Value) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("description", text) => append(&mut entry.parameter_texts, text.as_str()),
            ("enum", Value::Array(values)) => {
                values.iter().for_each(|value| append(&mut entry.parameter_texts, value.as_str()));
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    append(&mut entry.parameter_names, Some(name));
                    add_parameters(entry, property);
                }
            }
            ("$defs" | "definitions", Value::Object(named)) => {
                named.values().for_each(|part| add_parameters(entry, part));
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(parts)) => {
                parts.iter().for_each(|part| add_parameters(entry, part));
            }
            ("items", items) => add_parameters(entry, items),
            _ => {}
        }
    }
}

fn append(texts: &mut String, text: Option<&str>) {
    if let Some(text) = text.filter(|_| texts.len() < LONGEST_TEXT) {
        texts.extend([text, "\n"]);
    }
}
