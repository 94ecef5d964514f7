use serde_json::{Value, json};

use super::Strict;
use crate::catalog::parameters::Parameters;
use crate::tools::Format;
use crate::tools::adapt::{Adapted, adapt};

const BOTH: [Format; 2] = [Format::OpenAi, Format::Anthropic];

fn admitted(strict: &mut Strict, schema: &Value) -> Result<Adapted, (String, String)> {
    let parameters = Parameters::new(&schema.clone().into());
    strict.admit(&adapt(&parameters, Format::OpenAi).unwrap(), &parameters)
}

fn alone(format: Format, schema: &Value) -> Result<Adapted, (String, String)> {
    admitted(&mut Strict::new(format).unwrap(), schema)
}

/// A schema whose one argument `a` is required.
fn taking(a: Value) -> Value {
    json!({"type": "object", "properties": {"a": a}, "required": ["a"]})
}

fn paths(adapted: &Adapted) -> Vec<&str> {
    adapted.losses.iter().map(|(path, _)| path.as_str()).collect()
}

/// The strict schema takes what a model would give, and what reaches the server fits the original.
fn round_trip(schema: &Value, given: Value, arrives: Value) {
    assert!(jsonschema::is_valid(&alone(Format::OpenAi, schema).unwrap().schema, &given), "{given}");
    let restored: Value = Parameters::new(&schema.clone().into()).restore(given.into()).decode().unwrap();
    assert!(jsonschema::is_valid(schema, &restored), "{restored}");
    assert_eq!(restored, arrives);
}

#[test]
fn openai_requires_every_key_and_anthropic_leaves_optional_ones_optional() {
    let (unit, limit) = (json!({"type": "string", "enum": ["C"]}), json!({"type": "integer", "default": 5}));
    let schema =
        json!({"properties": {"q": {"type": "string"}, "unit": unit, "limit": limit}, "required": ["q"]});
    let [openai, anthropic] = BOTH.map(|format| alone(format, &schema).unwrap());
    let properties = json!({
        "q": {"type": "string"},
        "unit": {"anyOf": [unit, {"type": "null"}]},
        "limit": {"type": ["integer", "null"], "description": "default: 5"},
    });
    let closed = |properties: &Value, required: Value| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    assert_eq!((openai.schema, openai.losses), (closed(&properties, json!(["q", "unit", "limit"])), vec![]));
    assert_eq!((anthropic.schema, anthropic.losses), (closed(&schema["properties"], json!(["q"])), vec![]));
}

#[test]
fn the_nulls_that_stand_for_nothing_are_removed_at_every_depth() {
    let text = json!({"type": "string"});
    let tree = json!({"type": "object", "properties": {"a b": text, "kids": {"type": "array", "items": {"$ref": "#/$defs/T"}}}});
    round_trip(
        &json!({"properties": {"t": {"$ref": "#/$defs/T", "title": "T"}, "c": {"const": 1}}, "$defs": {"T": tree}}),
        json!({"t": {"a_b": null, "kids": [{"a_b": "x", "kids": null}]}, "c": null}),
        json!({"t": {"kids": [{"a b": "x"}]}}),
    );
    let by =
        |key: &str| json!({"type": "object", "properties": {"id": text, "url": text}, "required": [key]});
    let either = json!({"anyOf": [by("id"), by("url")]});
    round_trip(&either, json!({"id": null, "url": "u"}), json!({"url": "u"}));
    round_trip(&taking(either), json!({"a": {"id": "i", "url": null}}), json!({"a": {"id": "i"}}));
}

#[test]
fn a_null_that_the_server_takes_is_kept_and_is_a_loss_unless_it_is_the_default() {
    let schema = json!({"properties": {
        "clears": {"type": ["string", "null"]},
        "same": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
    }});
    let nulls = json!({"clears": null, "same": null});
    round_trip(&schema, nulls.clone(), nulls);
    assert_eq!(paths(&alone(Format::OpenAi, &schema).unwrap()), ["/properties/clears"]);
}

#[test]
fn a_check_that_the_provider_lacks_moves_to_the_description_as_a_loss() {
    let schema =
        taking(json!({"type": "string", "maxLength": 9, "format": "uri", "pattern": r"\bx", "x-own": 1}));
    let [openai, anthropic] = BOTH.map(|format| alone(format, &schema).unwrap());
    let said = |first: &str| format!("{first}\nMust match the regular expression \\bx");
    assert_eq!(
        openai.schema["properties"]["a"],
        json!({"type": "string", "maxLength": 9, "description": said(r#"format: "uri""#)})
    );
    assert_eq!(
        anthropic.schema["properties"]["a"],
        json!({"type": "string", "format": "uri", "description": said("maxLength: 9")})
    );
    assert_eq!(
        paths(&anthropic),
        ["/properties/a/maxLength", "/properties/a/pattern", "/properties/a/x-own"]
    );
}

#[test]
fn combinations_become_one_node_or_a_bare_union() {
    let (text, none) = (json!({"type": "string"}), json!({"type": "null"}));
    let ip = |format: &str| json!({"type": "string", "format": format});
    let part = |key: &str| json!({"type": "object", "properties": {key: text}, "required": [key]});
    let both = json!({"type": "object", "properties": {"x": text, "y": text}, "required": ["x", "y"], "additionalProperties": false});
    for (written, strict) in [
        (json!({"allOf": [part("x"), part("y")]}), both),
        (
            json!({"type": "string", "oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]}),
            json!({"anyOf": [ip("ipv4"), ip("ipv6")]}),
        ),
        (json!({"anyOf": [{"anyOf": [{"not": {}}, text]}, none]}), json!({"anyOf": [text, none]})),
        (json!({"enum": ["a", null]}), json!({"anyOf": [{"type": "string", "enum": ["a"]}, none]})),
        (json!({"type": "string", "nullable": true}), json!({"type": ["string", "null"]})),
    ] {
        for format in BOTH {
            assert_eq!(alone(format, &taking(written.clone())).unwrap().schema["properties"]["a"], strict);
        }
    }
}

#[test]
fn a_schema_that_would_lose_arguments_is_refused_with_the_place_and_the_reason() {
    let text = json!({"type": "string"});
    for (a, path, why) in [
        (json!({}), "", "any type"),
        (json!({"type": "array"}), "/items", "any type"),
        (json!({"type": "object"}), "", "does not list"),
        (
            json!({"type": "object", "properties": {"b": text}, "additionalProperties": text}),
            "",
            "does not list",
        ),
        (json!({"type": "object", "properties": {"b": text}, "required": ["c"]}), "", "does not list"),
        (json!({"type": "object", "properties": {"$b": {}}}), "/properties/$b", "any type"),
        (json!({"type": "array", "items": [text]}), "", "prefixItems"),
        (json!({"enum": [{"b": 1}]}), "", "an object or a list"),
        (json!({"allOf": [text, {"type": "number"}]}), "", "disagree on type"),
    ] {
        for format in BOTH {
            let (at, said) = alone(format, &taking(a.clone())).unwrap_err();
            assert!(at == format!("/properties/a{path}") && said.contains(why), "{a}: {at} {said}");
        }
    }
    let list = json!({"type": "object", "properties": {"next": {"$ref": "#/definitions/L"}}});
    let recursive = json!({"properties": {"a": {"$ref": "#/definitions/L"}}, "definitions": {"L": list}});
    let refusal = ("/definitions/L/properties/next".into(), "it is recursive".into());
    assert_eq!(alone(Format::Anthropic, &recursive).unwrap_err(), refusal);
}

#[test]
fn references_that_multiply_or_go_on_and_on_are_refused() {
    let chained = |length: usize, width: usize| {
        let link = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); width]});
        let mut schema = taking(json!({"$ref": "#/$defs/0"}));
        schema["$defs"] = (0..length).map(|n| (n.to_string(), link(n))).collect();
        schema["$defs"][length.to_string()] = json!({"type": "string"});
        schema
    };
    assert!(alone(Format::Anthropic, &chained(12, 9)).unwrap_err().1.contains("8 times"));
    assert!(alone(Format::OpenAi, &chained(12, 9)).is_ok());
    assert!(BOTH.iter().all(|format| alone(*format, &chained(2000, 1)).unwrap_err().1.contains("48 deep")));
}

fn with_keys(count: usize, schema: &Value) -> Value {
    json!({"type": "object", "properties": (0..count).map(|n| (n.to_string(), schema.clone())).collect::<Value>()})
}

#[test]
fn openais_limits_hold_for_each_schema() {
    let text = json!({"type": "string"});
    let listing = |count: usize, width: usize| {
        taking(json!({"enum": (0..count).map(|n| format!("{n:width$}")).collect::<Vec<_>>()}))
    };
    let nested = |levels: usize| (0..levels).fold(text.clone(), |inner, _| taking(inner));
    let mut strict = Strict::new(Format::OpenAi).unwrap();
    for (within, past, limit) in [
        (with_keys(5000, &text), with_keys(5001, &text), "5000 properties"),
        (nested(10), nested(11), "10 levels"),
        (listing(1000, 3), listing(1001, 3), "1000 enum values"),
        (listing(1, 59_999), listing(2, 60_000), "120000 characters"),
        (listing(250, 61), listing(251, 60), "15000 characters"),
    ] {
        assert!(admitted(&mut strict, &within).is_ok(), "{limit}");
        assert!(admitted(&mut strict, &past).unwrap_err().1.contains(limit), "{limit}");
    }
}

#[test]
fn anthropics_limits_hold_for_a_request_and_a_tool_that_does_not_fit_uses_none() {
    let (text, union) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    let mut strict = Strict::new(Format::Anthropic).unwrap();
    let mut refusal = |schema: Value| admitted(&mut strict, &schema).err().map(|(_, why)| why);
    assert!(refusal(with_keys(17, &union)).unwrap().contains("16 unions"));
    assert_eq!(refusal(with_keys(16, &union)), None);
    assert!(refusal(taking(union)).unwrap().contains("16 unions"));
    assert!(refusal(taking(with_keys(9, &text))).unwrap().contains("24 optional"));
    assert_eq!(refusal(with_keys(8, &text)), None);
    assert!((0..18).all(|_| refusal(taking(text.clone())).is_none()));
    assert!(refusal(json!({})).unwrap().contains("20 strict tools"));
}
