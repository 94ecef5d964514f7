//! Checks what an author says about a tool, resource or prompt, and puts it in the protocol's form.
//! One faulty definition can make a client refuse a whole list, so it is refused here.

use serde::Deserialize;

use crate::json::Object;
use crate::schema::Validator;
use crate::server::quoted;
use crate::uri_template::Template;
use crate::wire::header::ParamHeaders;
use crate::wire::task::TaskSupport;
use crate::{Error, ErrorCode, Json, Result};

/// What is read of a host's tool. A binding sends only these, since the rest need not be JSON.
pub const TOOL_FIELDS: [&str; 11] = [
    "name",
    "title",
    "description",
    "label",
    "parameters",
    "inputSchema",
    "outputSchema",
    "annotations",
    "icons",
    "_meta",
    "taskSupport",
];

/// What a tool may hold besides: its function, an agent tool's `category`, and the `execution` of a tool
/// that was copied from another server's list, which says nothing about how this server runs it.
const KEPT_BY_HOST: [&str; 3] = ["execute", "category", "execution"];

/// A definition's `hostKeys`: all keys of the object that a binding took the fields from.
#[derive(Deserialize)]
struct HostKeys {
    names: Vec<String>,
    /// It is a plain record, and so has no state of its own.
    closed: bool,
}

pub(super) struct Schemas {
    pub input_schema: Json,
    /// Unset if the handler checks its own arguments.
    pub input: Option<Validator>,
    pub output: Option<Validator>,
    pub task: TaskSupport,
}

/// An agent tool's `parameters` and `label` stand in for `inputSchema` and `description`.
pub(super) fn tool(written: &Json) -> Result<(String, Json, Schemas)> {
    let written = without_nulls(written);
    let name = identifier(&written, "tool", "name")?;
    let unusable = |problem: String| unusable("tool", &name, &problem).on_tool(&name);
    check_types(&written).map_err(unusable)?;
    let [schema, parameters, output, description, label, keys] =
        written.pick(["inputSchema", "parameters", "outputSchema", "description", "label", "hostKeys"]);
    let keys = match keys {
        Some(keys) => keys.decode().map_err(|error| unusable(format!("hostKeys: {error}")))?,
        None => {
            HostKeys { names: written.members().into_iter().map(|(key, _)| key).collect(), closed: false }
        }
    };
    keys.check().map_err(unusable)?;

    let schema = schema.or(parameters).filter(|schema| !schema.members().is_empty());
    let schema = schema.unwrap_or(Json::from_static(r#"{"type":"object","properties":{}}"#));
    let input_schema = match schema.get("type") {
        None => Object::new().text("type", "object").extend(&schema).finish(),
        Some(kind) if kind.as_str() == "\"object\"" => schema,
        Some(kind) => {
            return Err(unusable(format!("its input schema must have type \"object\", not {kind}")));
        }
    };
    ParamHeaders::from_schema(&input_schema).map_err(unusable)?;
    let compile = |schema: &Json, which| {
        Validator::new(schema)
            .map_err(|problem| unusable(format!("its {which} schema is unusable: {problem}")))
    };
    let checks_itself = written.get("checksArguments").is_some_and(|flag| flag.is_true());
    let input = (!checks_itself).then(|| compile(&input_schema, "input")).transpose()?;
    let output = output.map(|schema| compile(&schema, "output")).transpose()?;

    let task = written.get("taskSupport").map(|said| said.decode::<TaskSupport>()).transpose();
    let task =
        task.map_err(|_| unusable(r#"taskSupport must be "optional", "required" or "forbidden""#.into()))?;

    let description = description.filter(|text| text.as_str() != "\"\"").or(label);
    let read =
        ["inputSchema", "parameters", "description", "label", "checksArguments", "hostKeys", "taskSupport"];
    let definition = Object::without(&written, &read)
        .optional("description", description.as_ref())
        .raw("inputSchema", &input_schema)
        .finish();
    let definition = task.map(|task| task.put_in(&definition)).unwrap_or(definition);
    Ok((name, definition, Schemas { input_schema, input, output, task: task.unwrap_or_default() }))
}

impl HostKeys {
    /// Refuses a schema under a misspelt key, which would leave the tool unchecked, and among `closed` keys
    /// any other that means nothing.
    fn check(&self) -> Result<(), String> {
        let known = [&TOOL_FIELDS[..], &KEPT_BY_HOST].concat();
        let lacks = |wanted: &[&str]| !self.names.iter().any(|key| wanted.contains(&key.as_str()));
        for key in self.names.iter().filter(|key| !known.contains(&key.as_str())) {
            let advice = match key.to_lowercase().replace(['_', '-'], "").as_str() {
                "inputschema" | "argsschema" if lacks(&["inputSchema", "parameters"]) => {
                    "write inputSchema".to_owned()
                }
                "outputschema" if lacks(&["outputSchema"]) => "write outputSchema".to_owned(),
                _ if self.closed => format!("a tool has {}", known.join(", ")),
                _ => continue,
            };
            return Err(format!("the key {} is unknown; {advice}", quoted(key)));
        }
        Ok(())
    }
}

pub(super) fn resource(written: &Json) -> Result<(String, Json, Option<Template>)> {
    let written = without_nulls(written);
    let is_template = written.get("uriTemplate").is_some();
    let uri = identifier(&written, "resource", if is_template { "uriTemplate" } else { "uri" })?;
    let unusable = |problem: String| unusable("resource", &uri, &problem);
    check_types(&written).map_err(unusable)?;
    let template = is_template.then(|| Template::parse(&uri)).transpose().map_err(unusable)?;
    if !is_template {
        url::Url::parse(&uri).map_err(|problem| unusable(format!("it is not a URI: {problem}")))?;
    }
    let name = written.get("name").is_none().then(|| Json::of(&uri));
    Ok((uri.clone(), Object::new().extend(&written).optional("name", name.as_ref()).finish(), template))
}

pub(super) fn prompt(written: &Json) -> Result<(String, Json)> {
    let written = without_nulls(written);
    let name = identifier(&written, "prompt", "name")?;
    check_types(&written).map_err(|problem| unusable("prompt", &name, &problem))?;
    for argument in written.get("arguments").unwrap_or_default().elements() {
        identifier(&argument, "prompt's argument", "name")?;
    }
    Ok((name, written))
}

pub(super) fn check_prompt_arguments(definition: &Json, arguments: &Json) -> Result<(), String> {
    if let Some((name, _)) = arguments.members().iter().find(|(_, value)| value.text().is_none()) {
        return Err(format!("the argument {} must be a string", quoted(name)));
    }
    for declared in definition.get("arguments").unwrap_or_default().elements() {
        let [name, required] = declared.pick(["name", "required"]).map(Option::unwrap_or_default);
        if required.is_true() && arguments.get(&name.text().unwrap_or_default()).is_none() {
            return Err(format!("the argument {name} is required"));
        }
    }
    Ok(())
}

/// Hosts write an absent field as `null`, which the protocol does not allow.
pub(super) fn without_nulls(object: &Json) -> Json {
    let present = object.members().into_iter().filter(|(_, value)| !value.is_null());
    present.fold(Object::new(), |object, (key, value)| object.raw(&key, &value)).finish()
}

fn identifier(definition: &Json, kind: &str, key: &str) -> Result<String> {
    let text =
        definition.get(key).and_then(|value| value.decode::<String>().ok()).filter(|text| !text.is_empty());
    text.ok_or_else(|| {
        Error::new(ErrorCode::ConfigError, format!("a {kind} needs a {key}, as a string that is not empty"))
    })
}

fn check_types(definition: &Json) -> Result<(), String> {
    for (key, value) in definition.members() {
        let (fits, expected) = match key.as_str() {
            "name" | "title" | "description" | "label" | "mimeType" => (value.text().is_some(), "a string"),
            "annotations" | "outputSchema" | "_meta" => (value.is_object(), "an object"),
            "arguments" | "icons" => (value.is_array(), "a list"),
            _ => continue,
        };
        if !fits {
            return Err(format!("{key} must be {expected}"));
        }
    }
    Ok(())
}

fn unusable(kind: &str, name: &str, problem: &str) -> Error {
    Error::new(ErrorCode::ConfigError, format!("cannot add {kind} {}: {problem}", quoted(name)))
}
