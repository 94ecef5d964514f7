//! The arguments of `call` and `prompt`: one JSON object, `key=value` pairs, or JSON on stdin.

use std::io::{IsTerminal, Read};
use std::time::Duration;

use indusagi_mcp::json::Object;
use indusagi_mcp::{Json, Limits, schema};

use crate::failure::{Done, Failure, suggest};
use crate::output;
use crate::typing::typed;

/// Arguments as typed. They become JSON once the schema is known.
pub(crate) enum Arguments {
    Absent,
    Object(Json),
    Pairs(Vec<(String, String)>),
}

impl Arguments {
    /// Finds what misuse it can before any server is started.
    pub(crate) async fn read(words: &[String]) -> Done<Self> {
        match words {
            [] => Ok(Self::Absent),
            [dash] if dash == "-" => from_stdin().await.map(Self::Object),
            [text] if text.trim_start().starts_with(['{', '[']) => object(text).map(Self::Object),
            pairs => {
                let pair = |(index, word): (usize, &String)| match word.split_once('=') {
                    Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
                    _ => Err(Failure::misuse(format_args!(
                        "argument {} is not key=value; give such pairs, or one JSON object in quotes",
                        index + 1
                    ))),
                };
                pairs.iter().enumerate().map(pair).collect::<Done<_>>().map(Self::Pairs)
            }
        }
    }

    pub(crate) async fn for_schema(self, schema: &Json) -> Done<Json> {
        let takes_any = schema.get("properties").is_some_and(|properties| !properties.members().is_empty());
        match self {
            Self::Absent if takes_any && !std::io::stdin().is_terminal() => from_stdin().await,
            Self::Absent => Ok(Json::empty_object()),
            Self::Object(object) => Ok(object),
            Self::Pairs(pairs) => from_pairs(&pairs, schema).map_err(Failure::misuse),
        }
    }
}

fn object(text: &str) -> Done<Json> {
    match Json::parse(text.to_owned()) {
        Ok(json) if json.is_object() => Ok(json),
        Ok(_) => Err(Failure::misuse("the arguments must be a JSON object")),
        Err(error) => Err(Failure::misuse(format_args!("the arguments are not JSON: {error}"))),
    }
}

async fn from_stdin() -> Done<Json> {
    let limit = Limits::default().max_message_bytes;
    let mut reading =
        tokio::task::spawn_blocking(move || std::io::read_to_string(std::io::stdin().take(limit as u64 + 1)));
    let read = match tokio::time::timeout(Duration::from_secs(3), &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            output::say("Reading the arguments from stdin; to send none, pass {}");
            reading.await
        }
    };
    let text = read.map_err(std::io::Error::other).flatten();
    let text = text.map_err(|error| Failure::misuse(format_args!("stdin cannot be read: {error}")))?;
    match text.trim_start_matches('\u{feff}').trim() {
        _ if text.len() > limit => Err(Failure::misuse(format_args!("stdin holds over {} MiB", limit >> 20))),
        "" => Ok(Json::empty_object()),
        text => object(text),
    }
}

fn from_pairs(pairs: &[(String, String)], schema: &Json) -> Result<Json, String> {
    let properties = schema::convert(schema).get("properties").unwrap_or_default().members();
    let is_open = properties.is_empty()
        || schema
            .pick(["additionalProperties", "patternProperties"])
            .iter()
            .flatten()
            .any(|more| more.as_str() != "false");
    let mut object = Object::new();
    for (index, (key, _)) in pairs.iter().enumerate() {
        if pairs[..index].iter().any(|(earlier, _)| earlier == key) {
            continue;
        }
        let property = properties.iter().find(|(name, _)| name == key).map(|(_, property)| property.clone());
        if property.is_none() && !is_open {
            let names: Vec<_> = properties.iter().map(|(name, _)| name.as_str()).collect();
            let near = suggest(key, names.iter().copied());
            return Err(format!("there is no argument {key:?}, only {}.{near}", names.join(", ")));
        }
        let texts: Vec<_> =
            pairs.iter().filter(|(name, _)| name == key).map(|(_, text)| text.as_str()).collect();
        let value = typed(&texts, &property.unwrap_or_default()).map_err(|why| format!("{key} {why}"))?;
        object = object.raw(key, &value);
    }
    Ok(object.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEMA: Json = Json::from_static(
        r##"{"type": "object", "$defs": {"Size": {"enum": [1, 2]}}, "properties": {
            "zip": {"type": "string"}, "count": {"type": "integer"}, "ratio": {"type": "number"},
            "dry": {"type": "boolean"}, "size": {"$ref": "#/$defs/Size"}, "any": {},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "limit": {"type": ["integer", "null"]},
            "ids": {"type": "array", "items": {"type": "integer"}}, "where": {"type": "object"}}}"##,
    );

    fn read(words: &str) -> Result<String, String> {
        let pairs = words.split(' ').filter_map(|word| word.split_once('='));
        let pairs: Vec<_> = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        from_pairs(&pairs, &SCHEMA).map(|json| json.to_string())
    }

    #[test]
    fn values_take_the_type_that_the_schema_gives() {
        for (words, expected) in [
            ("zip=12345 note=null", r#"{"zip":"12345","note":"null"}"#),
            ("count=12345678901234567890123 ratio=2", r#"{"count":12345678901234567890123,"ratio":2}"#),
            ("dry=No size=2 limit=null", r#"{"dry":false,"size":2,"limit":null}"#),
            ("ids=1 any=x=y ids=2", r#"{"ids":[1,2],"any":"x=y"}"#),
            ("ids=1 any=3", r#"{"ids":[1],"any":3}"#),
            (r#"ids=[1,2] where={"a":1}"#, r#"{"ids":[1,2],"where":{"a":1}}"#),
        ] {
            assert_eq!(read(words).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_value_that_cannot_fit_is_named() {
        for (words, expected) in [
            ("count=1.5", "count must be of type integer"),
            ("ids=x", "ids has an item that must be of type integer"),
            ("ids=[1,", "ids must be of type array"),
            ("zip=1 zip=2", "zip is given more than once"),
            ("cuont=1", "Did you mean count?"),
        ] {
            assert!(read(words).unwrap_err().contains(expected), "{words}: {:?}", read(words));
        }
    }
}
