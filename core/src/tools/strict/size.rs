//! What strict modes count in a schema.

use std::collections::HashMap;

use serde_json::Value;

#[derive(Default)]
pub(super) struct Size {
    pub properties: usize,
    pub optional: usize,
    pub unions: usize,
    /// Objects and arrays inside each other, the root included.
    pub levels: usize,
    pub enum_values: usize,
    /// Of the names of properties and definitions, and of enum values.
    pub characters: usize,
    /// The most characters in one enum of over 250 values.
    pub in_a_large_enum: usize,
}

impl Size {
    /// Of a strict schema. Each definition counts once, and a recursive use adds no level.
    pub(super) fn of(root: &Value) -> Self {
        let mut size = Self::default();
        size.levels = size.add(root, &root["$defs"], &mut HashMap::new());
        size
    }

    /// Returns the node's levels. `seen` has those of the definitions met so far.
    fn add<'a>(
        &mut self,
        node: &'a Value,
        definitions: &'a Value,
        seen: &mut HashMap<&'a str, usize>,
    ) -> usize {
        if let Some(name) = node["$ref"].as_str().and_then(|reference| reference.strip_prefix("#/$defs/")) {
            if let Some(levels) = seen.get(name) {
                return *levels;
            }
            seen.insert(name, 0);
            self.characters += name.chars().count();
            let levels = self.add(&definitions[name], definitions, seen);
            seen.insert(name, levels);
            return levels;
        }
        let list = |keyword: &str| node[keyword].as_array().map_or(&[][..], Vec::as_slice);
        let length = |value: &Value| {
            value.as_str().map_or_else(|| value.to_string().len(), |text| text.chars().count())
        };
        let in_enum: usize = list("enum").iter().map(length).sum();
        self.enum_values += list("enum").len();
        self.characters += in_enum;
        if list("enum").len() > 250 {
            self.in_a_large_enum = self.in_a_large_enum.max(in_enum);
        }
        self.unions += usize::from(node["anyOf"].is_array() || node["type"].is_array());

        let (properties, items) = (node["properties"].as_object(), node.get("items"));
        if let Some(properties) = properties {
            self.properties += properties.len();
            self.optional += properties.len().saturating_sub(list("required").len());
            self.characters += properties.keys().map(|key| key.chars().count()).sum::<usize>();
        }
        let inner = properties
            .into_iter()
            .flat_map(|properties| properties.values())
            .chain(items)
            .chain(list("anyOf"));
        let deepest = inner.map(|inner| self.add(inner, definitions, seen)).max().unwrap_or(0);
        deepest + usize::from(properties.is_some() || items.is_some())
    }
}
