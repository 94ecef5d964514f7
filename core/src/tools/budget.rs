//! Results that fit a model's context. A long result stays whole and gets a mark; whatever shows it to a
//! model cuts it by that mark, and the model reads on in the text that was kept.

use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::builtin::Builtin;
use super::content::Content;
use crate::hex::unguessable;
use crate::json::Object;
use crate::wire::content::{ToolResult, text_block};
use crate::{Json, Result};

/// The key of the mark in a result's `_meta`.
const MARK: &str = "indusagi/budget";
/// What one pool keeps. Past either, the oldest results of whoever has the most go, but never the newest.
const MOST_BYTES: usize = 64 << 20;
const MOST_RESULTS: usize = 1000;

/// It holds no text, so a server that forges one can only shorten its own result.
#[derive(Serialize, Deserialize)]
struct Mark {
    id: String,
    characters: NonZeroUsize,
}

/// A number of characters, and the texts of the results that were longer.
#[derive(Debug)]
pub(crate) struct Budget {
    characters: NonZeroUsize,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    /// The oldest first. Ids cannot be guessed, since all the clients of a gateway share these.
    texts: IndexMap<String, Text>,
    bytes: usize,
}

#[derive(Debug)]
struct Text {
    text: Arc<str>,
    /// The gateway's user who may read it.
    owner: Option<String>,
}

impl Budget {
    pub(crate) fn new(characters: NonZeroUsize) -> Self {
        Self { characters, kept: Mutex::default() }
    }

    /// The result, with a mark if it is too long.
    pub(crate) fn mark(&self, result: Json, owner: Option<&str>) -> Result<Json> {
        if result.as_str().len() <= self.characters.get() {
            return Ok(result);
        }
        let (text, _) = Content::text_and_media(&result);
        if text.chars().nth(self.characters.get()).is_none() {
            return Ok(result);
        }
        let mark = Mark { id: unguessable()?, characters: self.characters };
        self.kept.lock().add(mark.id.clone(), text.into(), owner);
        let meta = Object::without(&result.get("_meta").unwrap_or_default(), &[MARK]).value(MARK, &mark);
        Ok(Object::without(&result, &["_meta"]).raw("_meta", &meta.finish()).finish())
    }

    /// The next part of a kept result, or what to tell the model instead.
    pub(crate) fn read(&self, id: &str, offset: usize, owner: Option<&str>) -> Result<Json, String> {
        let is_own = |kept: &&Text| kept.owner.as_deref() == owner;
        let text = self.kept.lock().texts.get(id).filter(is_own).map(|kept| kept.text.clone());
        let text = text.ok_or("No result has this id, or it is no longer kept. Call its tool again.")?;
        let blocks = part(&text, offset, &Mark { id: id.to_owned(), characters: self.characters })
            .ok_or_else(|| format!("The result has only {} characters.", text.chars().count()))?;
        Ok(Object::new().raw("content", &Json::array(blocks)).value("isError", &false).finish())
    }
}

impl Kept {
    fn add(&mut self, id: String, text: Arc<str>, owner: Option<&str>) {
        self.bytes += text.len();
        while (self.bytes > MOST_BYTES || self.texts.len() >= MOST_RESULTS)
            && let Some((_, oldest)) = self.texts.shift_remove_index(self.first_to_go())
        {
            self.bytes -= oldest.text.len();
        }
        self.texts.insert(id, Text { text, owner: owner.map(str::to_owned) });
    }

    /// So one user's flood of results does not push out another's.
    fn first_to_go(&self) -> usize {
        let mut owners = IndexMap::new();
        for (at, Text { text, owner }) in self.texts.values().enumerate() {
            let (_, share) = owners.entry(owner).or_insert((at, 0));
            *share += if self.bytes > MOST_BYTES { text.len() } else { 1 };
        }
        owners.into_values().rev().max_by_key(|(_, share)| *share).map_or(0, |(oldest, _)| oldest)
    }
}

/// What a model is shown of a marked result: the start of its text, a notice, and its media.
/// `None` if it has no mark.
pub(crate) fn cut(result: &Json) -> Option<Json> {
    memchr::memmem::find(result.as_str().as_bytes(), MARK.as_bytes())?;
    let meta = result.get("_meta")?;
    let mark: Mark = meta.get(MARK)?.decode().ok()?;
    let (text, media) = Content::text_and_media(result);
    let blocks = part(&text, 0, &mark).into_iter().flatten().chain(media);
    let meta = Some(Object::without(&meta, &[MARK]).finish()).filter(|meta| *meta != Json::empty_object());
    let shown = Object::new().raw("content", &Json::array(blocks));
    Some(shown.value("isError", &ToolResult::read(result).is_error).optional("_meta", meta.as_ref()).finish())
}

/// A block of text from `offset` on, and a notice if more follows. `None` if there is nothing there.
fn part(text: &str, offset: usize, Mark { id, characters }: &Mark) -> Option<Vec<Json>> {
    let from = Some(after(text, offset)).filter(|from| !from.is_empty())?;
    let rest = after(from, characters.get());
    let notice = (!rest.is_empty()).then(|| {
        let next = offset + characters.get();
        let (total, tool, id) = (next + rest.chars().count(), Builtin::ReadResult.name(), Json::of(id));
        text_block(&format!(
            r#"[Cut after {next} of {total} characters. To read on, call {tool} with {{"id": {id}, "offset": {next}}}.]"#
        ))
    });
    Some([text_block(&from[..from.len() - rest.len()])].into_iter().chain(notice).collect())
}

fn after(text: &str, characters: usize) -> &str {
    let mut rest = text.chars();
    characters.checked_sub(1).and_then(|last| rest.nth(last));
    rest.as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::wire::content::text_result;

    fn budget(characters: usize) -> Budget {
        Budget::new(NonZeroUsize::new(characters).unwrap())
    }

    fn id_of(marked: &Json) -> String {
        marked.decode::<Value>().unwrap()["_meta"][MARK]["id"].as_str().unwrap().to_owned()
    }

    fn texts(result: &Json) -> Vec<String> {
        let blocks = ToolResult::read(result).blocks.unwrap();
        blocks.iter().filter_map(|block| block.get("text")?.decode().ok()).collect()
    }

    #[test]
    fn a_result_that_fits_is_untouched_however_many_bytes_it_has() {
        let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA".repeat(50)});
        let result: Json = json!({
            "content": [{"type": "text", "text": "😀😀😀"}, image],
            "structuredContent": {"result": "😀😀😀"},
        })
        .into();
        assert_eq!(budget(3).mark(result.clone(), None).unwrap(), result);
        assert_eq!(cut(&result), None);
    }

    #[test]
    fn the_parts_join_up_to_the_whole_text() {
        let (budget, whole) = (budget(4), "aé😀bcdéfg");
        let marked = budget.mark(text_result(whole, false), None).unwrap();
        let id = id_of(&marked);
        let notice = |next| {
            format!(
                r#"[Cut after {next} of 9 characters. To read on, call read_result with {{"id": "{id}", "offset": {next}}}.]"#
            )
        };
        assert_eq!(texts(&marked), [whole]);
        assert_eq!(texts(&cut(&marked).unwrap()), ["aé😀b".into(), notice(4)]);
        assert_eq!(texts(&budget.read(&id, 4, None).unwrap()), ["cdéf".into(), notice(8)]);
        assert_eq!(texts(&budget.read(&id, 5, None).unwrap()), ["défg"]);
        for offset in [9, usize::MAX] {
            assert_eq!(budget.read(&id, offset, None).unwrap_err(), "The result has only 9 characters.");
        }
    }

    #[test]
    fn every_kind_of_text_counts_and_media_failure_and_metadata_stay() {
        let audio = json!({"type": "audio", "mimeType": "audio/ogg", "data": "AAAA"});
        let result = json!({
            "content": [audio, {"type": "resource", "resource": {"uri": "a:b", "blob": "aGk="}}],
            "structuredContent": {"n": 1},
            "isError": true,
            "_meta": {"own": 1, MARK: {"id": "forged", "characters": 999}},
        });
        let budget = budget(14);
        let marked = budget.mark(result.into(), None).unwrap();
        let shown: Value = cut(&marked).unwrap().decode().unwrap();
        assert_eq!((&shown["content"][0]["text"], &shown["content"][2]), (&json!("Resource a:b:\n"), &audio));
        assert_eq!((&shown["isError"], &shown["_meta"]), (&json!(true), &json!({"own": 1})));
        assert_eq!(shown.get("structuredContent"), None);
        assert_eq!(texts(&budget.read(&id_of(&marked), 14, None).unwrap()), ["hi\n{\"n\":1}"]);
    }

    #[test]
    fn the_oldest_go_first_past_either_limit() {
        let mut kept = Kept::default();
        let third: Arc<str> = "x".repeat(MOST_BYTES / 3).into();
        (0..4).for_each(|id| kept.add(id.to_string(), third.clone(), None));
        assert_eq!(kept.texts.keys().collect::<Vec<_>>(), ["1", "2", "3"]);
        kept.add("huge".into(), third.repeat(4).into(), None);
        assert_eq!(kept.texts.keys().collect::<Vec<_>>(), ["huge"]);
        (0..=MOST_RESULTS).for_each(|id| kept.add(id.to_string(), "x".into(), None));
        assert_eq!((kept.bytes, kept.texts.first().unwrap().0.as_str()), (MOST_RESULTS, "1"));
    }

    #[test]
    fn a_flood_of_results_pushes_out_only_its_owners() {
        let mut kept = Kept::default();
        kept.add("first".into(), "x".into(), Some("ann"));
        (0..MOST_RESULTS * 2).for_each(|id| kept.add(id.to_string(), "x".into(), Some("bob")));
        assert_eq!((kept.texts.len(), kept.texts.first().unwrap().0.as_str()), (MOST_RESULTS, "first"));
    }
}
