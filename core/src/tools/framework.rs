//! The `framework` format: tools and results for an agent framework, which talks to the provider itself.
//! What every adapter would otherwise decide is decided here, so that each only changes the types.

use serde_json::{Value, json};

use super::Media;
use super::content::{Content, Part};
use crate::Json;
use crate::json::Object;

const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/// A declaration with the rest of its definition. Frameworks validate these members, and one that is
/// malformed would cost the agent every tool, so it is left out.
pub(super) fn describe(declaration: &Json, definition: &Json) -> Json {
    let [title, output, annotations, meta] =
        definition.pick(["title", "outputSchema", "annotations", "_meta"]);
    let title = title.or_else(|| annotations.as_ref()?.get("title")).filter(|title| title.text().is_some());
    let hints = annotations.filter(Json::is_object).map(|annotations| {
        let hint = |name| annotations.get(name).filter(|value| value.decode::<bool>().is_ok());
        HINTS.iter().fold(Object::new(), |hints, name| hints.optional(name, hint(name).as_ref())).finish()
    });
    Object::new()
        .extend(declaration)
        .optional("title", title.as_ref())
        .optional("outputSchema", output.filter(Json::is_object).as_ref())
        .optional("annotations", hints.as_ref())
        .optional("_meta", meta.filter(Json::is_object).as_ref())
        .finish()
}

/// What a model is shown of a result: at least one block, and for a failure exactly one, of text.
/// `structuredContent` is there only if a framework may show it in place of the blocks.
pub(super) fn message(result: &Json, content: Content) -> Json {
    let says_it_all = !content.failed && matches!(content.parts[..], [Part::Text(_)]);
    let structured = result.get("structuredContent").filter(|value| says_it_all && !value.is_null());
    let Content { parts, failed } = content.marked();

    let (mut blocks, mut lines) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(text) => lines.push(text),
            Part::Media(media) => {
                blocks.extend(text_block(&std::mem::take(&mut lines)));
                blocks.push(media_block(media));
            }
        }
    }
    blocks.extend(text_block(&lines));
    if blocks.is_empty() {
        blocks.push(json!({"type": "text", "text": "The tool returned nothing."}));
    }
    Object::new()
        .value("content", &blocks)
        .value("isError", &failed)
        .optional("structuredContent", structured.as_ref())
        .finish()
}

/// Whether a result is one plain text, which [`render`](super::render) would show a framework as it is.
/// It need then not be copied.
#[doc(hidden)]
pub fn shows_itself(result: &Json) -> bool {
    let [content, failed, structured, meta] =
        result.pick(["content", "isError", "structuredContent", "_meta"]);
    let is_text = |block: &Json| match &block.members()[..] {
        [(first, kind), (second, text)] | [(second, text), (first, kind)]
            if first == "type" && second == "text" =>
        {
            kind.as_str() == "\"text\"" && text.text().is_some_and(|text| !text.trim().is_empty())
        }
        _ => false,
    };
    (structured, meta) == (None, None)
        && failed.is_none_or(|failed| failed.as_str() == "false")
        && matches!(&content.unwrap_or_default().elements()[..], [block] if is_text(block))
}

/// Providers refuse a block with nothing to read.
fn text_block(lines: &[String]) -> Option<Value> {
    let text = Some(lines.join("\n")).filter(|text| !text.trim().is_empty())?;
    Some(json!({"type": "text", "text": text}))
}

/// Its `text` is for a framework that cannot carry this kind of media.
fn media_block(media: Media) -> Value {
    let kind = ["image", "audio"].into_iter().find(|kind| media.mime.starts_with(kind)).unwrap_or("file");
    let note = format!("[{} data, which cannot be shown here]", media.mime);
    json!({"type": kind, "text": note, "mimeType": media.mime, "data": media.data})
}

#[cfg(test)]
mod tests {
    use super::super::{Format, Outcome, render};
    use super::*;

    const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB";

    fn shown(result: Result<Value, &str>) -> Value {
        let outcome = Outcome::new(None, None, result.map(Json::from).map_err(str::to_owned));
        render(Format::Framework, &[outcome]).unwrap().elements()[0].decode().unwrap()
    }

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    fn image() -> Value {
        json!({"type": "image", "mimeType": "image/png", "data": PNG})
    }

    #[test]
    fn media_keep_their_place_between_joined_texts() {
        let pdf = json!({"uri": "a:b", "mimeType": "application/pdf", "blob": "JVBERi0="});
        let content =
            json!([text("a"), text("b"), image(), text(" "), image(), {"type": "resource", "resource": pdf}]);
        let blocks = shown(Ok(json!({"content": content})))["content"].take();
        let kinds: Vec<_> = blocks.as_array().unwrap().iter().map(|block| &block["type"]).collect();
        assert_eq!(kinds, ["text", "image", "image", "text", "file"]);
        assert_eq!((&blocks[0], &blocks[1]["data"]), (&text("a\nb"), &json!(PNG)));
        assert_eq!(blocks[4]["text"], "[application/pdf data, which cannot be shown here]");
    }

    #[test]
    fn a_failure_is_one_text_that_says_so() {
        let failed = |said: &str| json!({"content": [text(said)], "isError": true});
        assert_eq!(
            shown(Ok(json!({"content": [text("no"), image()], "isError": true}))),
            failed(
                "Error: no\n[24 bytes of image/png left out: this model's API takes no media in a failed result]"
            )
        );
        assert_eq!(shown(Ok(json!({"content": [], "isError": true}))), failed("Error: the tool failed."));
        assert_eq!(shown(Err("timed out")), failed("Error: timed out"));
    }

    #[test]
    fn only_a_result_that_would_come_back_unchanged_shows_itself() {
        for plain in [json!({"content": [text(" a\n")]}), json!({"content": [text("é")], "isError": false})]
        {
            assert!(shows_itself(&plain.clone().into()));
            assert_eq!(shown(Ok(plain.clone())), json!({"content": plain["content"], "isError": false}));
        }
        assert!(shows_itself(&Json::from_static(r#"{"content":[{"text":"a","type":"text"}]}"#)));
        for other in [
            json!({"content": [text(" \n")]}),
            json!({"content": [text("a"), text("b")]}),
            json!({"content": [image()]}),
            json!({"content": [{"type": "text", "text": "a", "annotations": {}}]}),
            json!({"content": [text("a")], "isError": true}),
            json!({"content": [text("a")], "structuredContent": {}}),
            json!({"content": [text("a")], "_meta": {}}),
        ] {
            assert!(!shows_itself(&other.clone().into()), "{other}");
        }
    }

    #[test]
    fn an_empty_result_still_says_something() {
        assert_eq!(
            shown(Ok(json!({"content": [text("")]})))["content"],
            json!([text("The tool returned nothing.")])
        );
    }

    #[test]
    fn structured_content_may_replace_the_text_only_if_nothing_is_lost() {
        let with = |content: Value| shown(Ok(json!({"content": content, "structuredContent": {"sum": 3}})));
        for content in [json!([]), json!([text(r#"{"sum":3}"#)])] {
            let (content, structured) = (with(content.clone()), with(content)["structuredContent"].take());
            assert_eq!(
                (&content["content"], structured),
                (&json!([text(r#"{"sum":3}"#)]), json!({"sum": 3}))
            );
        }
        assert_eq!(
            with(json!([text("Rounded.")])),
            json!({"content": [text("Rounded.\n{\"sum\":3}")], "isError": false})
        );
    }

    #[test]
    fn malformed_members_of_a_definition_are_left_out() {
        let annotations = json!({"title": "Add", "readOnlyHint": "yes", "openWorldHint": false});
        let definition = json!({"outputSchema": 5, "_meta": [], "annotations": annotations});
        assert_eq!(
            describe(&json!({"name": "add"}).into(), &definition.into()).decode::<Value>().unwrap(),
            json!({"name": "add", "title": "Add", "annotations": {"openWorldHint": false}})
        );
    }
}
