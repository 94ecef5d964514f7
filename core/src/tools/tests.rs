use proptest::prelude::*;
use serde_json::{Value, json};

use super::adapt::{Adapted, adapt};
use super::{Format, Outcome, render};
use crate::Json;
use crate::catalog::parameters::Parameters;

fn adapted(schema: Value, format: Format) -> Result<Adapted, String> {
    adapt(&Parameters::new(&schema.into()), format)
}

fn paths(adapted: &Adapted) -> Vec<&str> {
    adapted.losses.iter().map(|(path, _)| path.as_str()).collect()
}

#[test]
fn properties_named_like_keywords_and_data_that_looks_like_schemas_are_untouched() {
    let schema = json!({"type": "object", "properties": {
        "pattern": {"type": "string", "default": "(?=a)"},
        "type": {"const": {"$ref": "#/nowhere", "type": "array"}},
        "id": {"pattern": "^[(?=]\\(?=$"},
    }});
    let adapted = adapted(schema.clone(), Format::OpenAi).unwrap();
    assert_eq!((adapted.schema, adapted.losses), (schema, vec![]));
}

#[test]
fn a_root_union_becomes_one_object_that_requires_what_all_branches_do() {
    let branch = |kind: &str, key: &str| json!({"properties": {"kind": {"const": kind}, key: {}}, "required": ["kind", key]});
    let schema = json!({"oneOf": [{"$ref": "#/$defs/a"}, branch("b", "y"), {"type": "null"}], "$defs": {"a": branch("a", "x")}});
    let adapted = adapted(schema, Format::Anthropic).unwrap();
    assert_eq!(paths(&adapted), ["/oneOf"]);
    assert_eq!(
        adapted.schema,
        json!({
            "type": "object",
            "properties": {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "x": {}, "y": {}},
            "description": r#"The arguments take one of these forms: {kind="a", x}; {kind="b", y}."#,
            "required": ["kind"],
        })
    );
}

#[test]
fn a_pointer_to_anywhere_moves_to_defs_and_a_remote_one_is_dropped() {
    let schema = json!({"properties": {
        "a/b": {"type": "array", "items": {"$ref": "#/properties/a~1b"}},
        "far": {"$ref": "https://example.com/schema"},
    }});
    let adapted = adapted(schema, Format::OpenAi).unwrap();
    let list = json!({"type": "array", "items": {"$ref": "#/$defs/Schema"}});
    assert_eq!(
        adapted.schema,
        json!({"type": "object", "properties": {"a_b": list, "far": {}}, "$defs": {"Schema": list}})
    );
    assert_eq!(paths(&adapted), ["/properties/a~1b", "/properties/far/$ref"]);
}

#[test]
fn dropping_a_pattern_never_makes_a_schema_stricter() {
    let schema = json!({"properties": {
        "a": {"not": {"pattern": "(?=x)"}},
        "b": {"oneOf": [{"pattern": "(?!x)"}, {"maxLength": 1}]},
    }});
    let properties = &adapted(schema, Format::OpenAi).unwrap().schema["properties"];
    assert_eq!(properties["a"], json!({}));
    assert_eq!(
        properties["b"]["anyOf"][0],
        json!({"description": "Must match the regular expression (?!x)"})
    );
}

#[test]
fn a_pattern_that_a_provider_cannot_compile_moves_to_the_description() {
    let pattern = r"^[\p{L} ]+$";
    let schema =
        json!({"properties": {"a": {"pattern": pattern}, "b": {"patternProperties": {pattern: {}}}}});
    let adapted = adapted(schema, Format::OpenAi).unwrap();
    let said = format!("Must match the regular expression {pattern}");
    assert_eq!(adapted.schema["properties"], json!({"a": {"description": said}, "b": {}}));
    assert_eq!(paths(&adapted), ["/properties/a/pattern", "/properties/b/patternProperties"]);
}

#[test]
fn a_keyword_that_the_metaschema_refuses_is_a_loss_and_no_other_is() {
    let keywords = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems \
        maxItems minProperties maxProperties minContains maxContains uniqueItems deprecated readOnly writeOnly \
        description title format $comment contentEncoding contentMediaType contentSchema required examples type \
        dependentRequired dependentSchemas dependencies properties not anyOf prefixItems propertyNames";
    let values = json!([null, "0", -1, 0, 1.5, 2.0, [7], {"a": 7}, {"a": [7]}]);
    for keyword in keywords.split(' ') {
        for value in values.as_array().unwrap() {
            for schema in [json!({"properties": {"a": {keyword: value}}}), json!({"anyOf": value})] {
                let Ok(adapted) = adapted(schema.clone(), Format::OpenAi) else { continue };
                assert!(jsonschema::draft202012::meta::is_valid(&adapted.schema), "{schema}");
                assert_eq!(
                    adapted.losses.is_empty(),
                    jsonschema::draft202012::meta::is_valid(&schema),
                    "{schema}"
                );
            }
        }
    }
}

#[test]
fn references_that_multiply_or_never_end_leave_the_tool_out() {
    let twice = |n: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 20]});
    let mut definitions: serde_json::Map<_, _> = (0..7).map(|n| (n.to_string(), twice(n))).collect();
    definitions.insert("7".into(), json!({}));
    let bomb = json!({"$ref": "#/$defs/0", "$defs": definitions});
    assert!(adapted(bomb, Format::OpenAi).unwrap_err().contains("8 times"));
    assert!(adapted(json!({"$ref": "#"}), Format::OpenAi).unwrap_err().contains("16 deep"));
    assert!(adapted(json!({"type": "string"}), Format::OpenAi).unwrap_err().contains("an object"));
}

#[test]
fn structured_content_is_shown_unless_a_text_repeats_it() {
    let shown = |text: &str, structured: Value| {
        let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": structured});
        let outcome = Outcome { id: Some("1".into()), name: None, result: Ok(result.into()) };
        render(Format::OpenAi, &[outcome]).unwrap().decode::<Value>().unwrap()[0]["content"].clone()
    };
    assert_eq!(shown(r#"{"b": 2, "a": 1}"#, json!({"a": 1, "b": 2})), r#"{"b": 2, "a": 1}"#);
    assert_eq!(shown("hi", json!({"result": "hi"})), "hi");
    assert_eq!(shown("Found one", json!({"id": 7})), "Found one\n{\"id\":7}");
}

fn any_schema() -> impl Strategy<Value = Value> {
    let leaves = vec![
        json!(true),
        json!(null),
        json!({"type": "array"}),
        json!({"$ref": "#"}),
        json!({"$ref": "#/properties/a%20b"}),
        json!({"pattern": "(?=a)"}),
        json!({"required": ["a b"]}),
    ];
    prop::sample::select(leaves).prop_recursive(4, 30, 3, |inner| {
        let keywords = vec!["anyOf", "allOf", "oneOf", "items", "not", "properties", "additionalProperties"];
        prop::collection::vec((prop::sample::select(keywords), inner.clone(), inner), 0..3).prop_map(
            |members| {
                let member = |(keyword, a, b): (&str, Value, Value)| match keyword {
                    "not" | "additionalProperties" => (keyword.to_owned(), a),
                    "properties" => (keyword.to_owned(), json!({"a b": a, "a_b": b})),
                    _ => (keyword.to_owned(), json!([a, b])),
                };
                members.into_iter().map(member).collect()
            },
        )
    })
}

proptest! {
    #[test]
    fn any_schema_is_left_out_or_becomes_a_valid_one_with_a_plain_root(schema in any_schema()) {
        let parameters = Parameters::new(&schema.into());
        parameters.restore(Json::from_static(r#"{"a_b":"[{\"a_b\":null}]"}"#));
        if let Ok(Adapted { schema, .. }) = adapt(&parameters, Format::Gemini) {
            prop_assert!(jsonschema::draft202012::meta::is_valid(&schema));
            prop_assert!(schema["type"] == "object" && schema["properties"].is_object());
            prop_assert!(["anyOf", "allOf", "oneOf", "not", "$ref"].iter().all(|key| schema.get(key).is_none()));
            let text = schema.to_string();
            prop_assert!(!text.contains("\"pattern\"") && !text.contains("\"a b\""));
        }
    }
}
