use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;

fn through(conversion: fn(&Json) -> Json, schema: Value) -> Value {
    conversion(&schema.into()).decode().unwrap()
}

#[test]
fn conversion_keeps_what_a_model_needs() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "count": {"type": "integer", "minimum": 1, "default": 3, "title": "Count", "examples": [1]},
            "note": {"type": ["string", "null"]},
            "scores": {"type": "object", "additionalProperties": {"type": "number"}},
            "mode": {"type": "string", "enum": ["a", null]},
            "owner": {"$ref": "#/definitions/User", "description": "Who"},
            "anything": true,
        },
        "required": ["mode", "count", "undeclared"],
        "additionalProperties": false,
        "definitions": {"User": {"type": "object", "description": "A user"}},
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "count": {"type": "integer", "minimum": 1, "default": 3, "title": "Count"},
            "note": {"type": ["string", "null"]},
            "scores": {"type": "object", "properties": {}, "additionalProperties": {"type": "number"}},
            "mode": {"anyOf": [{"const": "a"}, {"type": "null"}]},
            "owner": {"type": "object", "properties": {}, "additionalProperties": true, "description": "Who"},
            "anything": {},
        },
        "required": ["count", "mode"],
        "additionalProperties": true,
    });
    assert_eq!(through(convert_input, schema), expected);
}

#[test]
fn a_recursive_reference_stays_with_its_definition() {
    let list = json!({"type": "array", "items": {"$ref": "#/$defs/List"}});
    let schema = json!({"$ref": "#/$defs/List", "$defs": {"List": list, "Unused": {}}});
    let expected = json!({"type": "array", "items": {"$ref": "#/$defs/List"}, "$defs": {"List": list}});
    assert_eq!(through(convert, schema.clone()), expected);
    assert_eq!(through(normalize, schema), expected);
}

#[test]
fn references_follow_anchors_escapes_and_embedded_resources() {
    let schema = json!({
        "prefixItems": [
            {"$ref": "#name"},
            {"$ref": "#/$defs/a~1b%20c"},
            {"$id": "inner", "$ref": "#/$defs/a", "$defs": {"a": {"type": "null"}}},
            {"$ref": "https://example.com/remote.json"},
        ],
        "$defs": {"a": {"$anchor": "name", "type": "string"}, "a/b c": {"type": "boolean"}},
    });
    let expected = json!({"prefixItems": [{"type": "string"}, {"type": "boolean"}, {"type": "null"}, {}]});
    assert_eq!(through(convert, schema), expected);
}

fn layered(levels: usize, layer: fn(Value) -> Value) -> Json {
    let reference = |level: usize| json!({"$ref": format!("#/$defs/d{level}")});
    let mut definitions: Node =
        (0..levels).map(|level| (format!("d{level}"), layer(reference(level + 1)))).collect();
    definitions.insert(format!("d{levels}"), json!({"type": "string"}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions}).into()
}

#[test]
fn exploding_and_endless_references_stay_about_their_own_size() {
    let exploding = layered(40, |next| json!({"properties": {"a": next, "b": next}}));
    for schema in [exploding, layered(5000, |next| next)] {
        for result in [convert_input(&schema), normalize(&schema)] {
            assert!(result.as_str().len() < 3 * schema.as_str().len());
            assert!(result.as_str().contains(r#"{"type":"string"}"#));
        }
    }
}

#[test]
fn what_is_nested_too_deeply_accepts_anything() {
    let schema =
        Json::parse(format!("{}{{}}{}", r#"{"type":"array","items":"#.repeat(900), "}".repeat(900))).unwrap();
    for result in [convert(&schema), normalize(&schema), passthrough(&schema)] {
        assert_eq!(result.as_str().matches("array").count(), 49);
    }
    assert!(Validator::new(&schema).unwrap_err().message().contains("nests deeper"));
}

#[test]
fn typebox_variants_do_not_multiply_a_large_schema_by_its_depth() {
    let large = json!({"description": "x".repeat(1 << 20)});
    let nested = (0..40).fold(large, |inner, _| json!({"type": ["array", "null"], "items": inner}));
    assert!(with_typebox_marks(&nested.into()).as_str().len() < 6 << 20);
}

#[test]
fn normalising_removes_annotations_and_keeps_constraints() {
    let schema = json!({
        "$schema": "x",
        "type": "object",
        "properties": {
            "default": {"anyOf": [{"type": "string", "examples": []}, {"type": "null"}], "default": null},
            "pair": {"type": "array", "items": [{"type": "string"}, {"type": "object"}], "uniqueItems": true},
        },
        "required": ["undeclared"],
        "not": {"required": ["x"]},
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "default": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "pair": {
                "type": "array",
                "prefixItems": [{"type": "string"}, {"type": "object", "properties": {}}],
                "items": {},
                "uniqueItems": true,
            },
        },
        "not": {"required": ["x"]},
    });
    assert_eq!(through(normalize, schema), expected);
    assert_eq!(through(normalize, Value::Null), json!({"type": "object", "properties": {}}));
}

#[test]
fn normalising_drops_a_constraint_that_rests_on_a_remote_reference() {
    let remote = json!({"$ref": "other.json"});
    let schema = json!({"not": remote, "oneOf": [remote, {"type": "null"}], "unevaluatedProperties": false});
    assert_eq!(through(normalize, schema), json!({"anyOf": [{}, {"type": "null"}]}));
}

#[test]
fn a_failed_check_names_the_field_but_not_its_value() {
    let schema =
        json!({"properties": {"user": {"properties": {"age": {"type": "integer"}}}}, "required": ["user"]});
    let validator = Validator::new(&schema.into()).unwrap();
    assert_eq!(validator.check(&json!({"user": {"age": 3}}).into()), Ok(()));
    let wrong = validator.check(&json!({"user": {"age": "hunter2"}}).into()).unwrap_err();
    assert_eq!(wrong, r#"user/age: the value is not of type "integer""#);
    assert!(validator.check(&Json::empty_object()).unwrap_err().contains("\"user\""));
}

#[test]
fn older_dialects_validate_whether_or_not_they_are_stated() {
    for schema in [
        json!({"$schema": "https://json-schema.org/draft-07/schema", "items": [{"type": "string"}]}),
        json!({"$schema": "https://example.com/own", "items": [{"type": "string"}]}),
        json!({"items": {"minimum": 1, "exclusiveMinimum": true}}),
    ] {
        let validator = Validator::new(&schema.into()).unwrap();
        assert!(validator.check(&json!(["a"]).into()).is_ok());
        assert!(validator.check(&json!([1]).into()).is_err());
    }
}

#[test]
fn validation_refuses_remote_references_and_endless_chains() {
    for schema in [
        json!({"$ref": "http://127.0.0.1:1/a.json"}).into(),
        json!({"$ref": "#"}).into(),
        layered(5000, |next| next),
    ] {
        assert_eq!(Validator::new(&schema).unwrap_err().code(), crate::ErrorCode::SchemaConversionError);
    }
}

#[test]
fn validation_against_exploding_references_ends() {
    let validator = Validator::new(&layered(20, |next| json!({"allOf": [next, next, next, next]}))).unwrap();
    assert!(validator.check(&json!("text").into()).is_ok());
    assert!(validator.check(&json!(1).into()).is_err());
}

const NAMES: [&str; 3] = ["a", "b", "c"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

fn values() -> impl Strategy<Value = Value> {
    let scalars = vec![json!(null), json!(true), json!(0), json!(2), json!(1.5), json!(""), json!("ab")];
    select(scalars).prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(select(&NAMES[..]), inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

fn keyed(
    keywords: &'static [&'static str],
    values: impl Strategy<Value = Value> + 'static,
) -> BoxedStrategy<(String, Value)> {
    (select(keywords).prop_map(String::from), values).boxed()
}

fn schemas() -> impl Strategy<Value = Value> {
    let plain = prop_oneof![
        3 => keyed(&["type"], select(&TYPES[..]).prop_map(Value::from)),
        1 => keyed(&["type"], subsequence(&TYPES[..], 2..5).prop_map(Value::from)),
        1 => keyed(&["required"], subsequence(&NAMES[..], 1..3).prop_map(Value::from)),
        1 => keyed(&["const", "default"], values()),
        1 => keyed(&["enum"], vec(values(), 1..4).prop_map(Value::from)),
        2 => keyed(&["minimum", "exclusiveMaximum", "maxLength", "minItems", "maxContains"], (0..3).prop_map(Value::from)),
        2 => keyed(&["$ref"], select(vec!["#", "#/$defs/a", "#/$defs/b"]).prop_map(Value::from)),
    ];
    let leaf = prop_oneof![
        1 => any::<bool>().prop_map(Value::from),
        5 => vec(plain.clone(), 0..3).prop_map(Value::from_iter),
    ];
    leaf.prop_recursive(3, 16, 3, move |inner| {
        let one = &[
            "items",
            "additionalProperties",
            "not",
            "if",
            "then",
            "else",
            "contains",
            "unevaluatedProperties",
            "unevaluatedItems",
        ];
        let named = btree_map(select(&NAMES[..]), inner.clone(), 1..3).prop_map(|named| json!(named));
        let keyword = prop_oneof![
            plain.clone(),
            keyed(one, inner.clone()),
            keyed(&["anyOf", "oneOf", "allOf", "prefixItems"], vec(inner, 1..3).prop_map(Value::from)),
            keyed(&["properties", "properties", "patternProperties", "dependentSchemas"], named),
        ];
        vec(keyword, 1..5).prop_map(Value::from_iter)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, failure_persistence: None, max_global_rejects: 10_000, ..ProptestConfig::default() })]

    #[test]
    fn whatever_a_schema_accepts_its_conversions_accept(mut root in schemas(), a in schemas(), b in schemas(), values in vec(values(), 16)) {
        if let Some(root) = root.as_object_mut() {
            root.insert("$defs".into(), json!({"a": a, "b": b}));
        }
        let schema = Json::from(root);
        // A schema that refers to itself without descending into the value has no meaning.
        let original = Validator::new(&schema);
        prop_assume!(original.is_ok());
        let original = original.unwrap();
        for result in [convert(&schema), convert_input(&schema), normalize(&schema)] {
            let converted = Validator::new(&result).unwrap();
            for value in values.iter().map(Json::of).filter(|value| original.check(value).is_ok()) {
                prop_assert!(converted.check(&value).is_ok(), "{schema} accepts {value}, but {result} does not");
            }
        }
    }
}
