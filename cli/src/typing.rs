//! What a person typed, as the JSON that a schema asks for. Arguments and elicitation forms share it.

use indusagi_mcp::Json;

/// The value that typed text stands for under a schema. Several texts are the items of an array.
pub(crate) fn typed(texts: &[&str], schema: &Json) -> Result<Json, String> {
    let branches = branches(schema);
    let types: Vec<_> = branches.iter().flat_map(types).collect();
    let allows = |kind: &str| {
        types.is_empty() || types.iter().any(|one| one == kind || (one == "number" && kind == "integer"))
    };
    if let [text] = texts {
        let spelled = match &*text.to_lowercase() {
            "true" | "yes" | "y" if !allows("string") && allows("boolean") => "true",
            "false" | "no" | "n" if !allows("string") && allows("boolean") => "false",
            _ => text,
        };
        let fits = |value: &Json| match type_of(value) {
            "string" => false,
            "null" => !allows("string") && allows("null"),
            kind => allows(kind),
        };
        let parsed = Json::parse(spelled.to_owned()).ok().filter(fits);
        if let Some(value) = parsed.or_else(|| allows("string").then(|| Json::of(text))) {
            return Ok(value);
        }
    }
    if allows("array") && !matches!(texts, [text] if text.starts_with('[')) {
        let items = branches.iter().find_map(|branch| branch.get("items")).unwrap_or_default();
        let items = texts.iter().map(|text| typed(&[text], &items)).collect::<Result<Vec<_>, _>>();
        items.map(Json::array).map_err(|why| format!("has an item that {why}"))
    } else if texts.len() > 1 {
        Err("is given more than once, but is not an array".to_owned())
    } else {
        Err(format!("must be of type {}", types.join(" or ")))
    }
}

/// The schema and all its alternatives.
pub(crate) fn branches(schema: &Json) -> Vec<Json> {
    let nested =
        schema.pick(["anyOf", "oneOf", "allOf"]).into_iter().flatten().flat_map(|list| list.elements());
    std::iter::once(schema.clone()).chain(nested.flat_map(|branch| branches(&branch))).collect()
}

pub(crate) fn types(branch: &Json) -> Vec<String> {
    let [stated, constant, choices] = branch.pick(["type", "const", "enum"]);
    let stated = stated.map(|stated| stated.decode().or_else(|_| stated.decode().map(|one| vec![one])));
    let values = constant.into_iter().chain(choices.unwrap_or_default().elements());
    stated.and_then(Result::ok).unwrap_or_else(|| values.map(|value| type_of(&value).to_owned()).collect())
}

fn type_of(value: &Json) -> &'static str {
    match value.as_str().bytes().next() {
        Some(b'"') => "string",
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ if value.as_str().contains(['.', 'e', 'E']) => "number",
        _ => "integer",
    }
}

/// The names of the properties that an object must have.
pub(crate) fn required(schema: &Json) -> Vec<String> {
    schema.get("required").unwrap_or_default().decode().unwrap_or_default()
}
