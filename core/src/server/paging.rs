//! Cuts a list into pages. A cursor names the next item, so it holds on any replica, and an item that
//! comes or goes between two pages makes no other item repeat or go missing.

use std::num::NonZeroUsize;

use super::request::invalid;
use crate::Json;
use crate::hex::fingerprint;
use crate::json::Object;
use crate::wire::RpcError;

/// The part of a list that a request asks for.
pub(super) struct Page {
    size: usize,
    /// Where the first item stood when the page before was made, and its mark.
    start: Option<(usize, String)>,
}

impl Page {
    pub(super) fn new(cursor: Option<Json>, size: Option<NonZeroUsize>) -> Result<Self, RpcError> {
        let read = |cursor: Json| {
            size.ok_or_else(|| invalid("unknown cursor: this server's lists have one page"))?;
            let text = cursor.text().unwrap_or_default();
            let start = text.split_once('.').and_then(|(at, mark)| Some((at.parse().ok()?, mark.to_owned())));
            start.ok_or_else(|| invalid("unknown cursor"))
        };
        let start = cursor.filter(|cursor| !cursor.is_null()).map(read).transpose()?;
        Ok(Self { size: size.map_or(usize::MAX, NonZeroUsize::get), start })
    }

    /// The result that has this page of `items` under `key`.
    pub(super) fn of(&self, key: &str, items: Vec<Json>) -> Json {
        let start = self.start.as_ref().map_or(0, |(at, wanted)| {
            let is_wanted = |item: &Json| mark(item) == *wanted;
            if items.get(*at).is_some_and(is_wanted) {
                *at
            } else {
                items.iter().position(is_wanted).unwrap_or(*at)
            }
        });
        let end = start.saturating_add(self.size);
        let next = items.get(end).map(|item| Json::of(&format!("{end}.{}", mark(item))));
        let page = Json::array(items.into_iter().skip(start).take(self.size));
        Object::new().raw(key, &page).optional("nextCursor", next.as_ref()).finish()
    }
}

fn mark(item: &Json) -> String {
    let name =
        item.pick(["uri", "uriTemplate", "name", "taskId"]).into_iter().flatten().next().unwrap_or_default();
    fingerprint(name.as_str(), 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(names: &str, cursor: Option<Json>) -> (String, Option<Json>) {
        let items = names.chars().map(|name| Object::new().text("name", &name.to_string()).finish());
        let result = Page::new(cursor, NonZeroUsize::new(2)).unwrap().of("tools", items.collect());
        let name = |tool: &Json| tool.get("name").unwrap().decode::<String>().unwrap();
        (result.get("tools").unwrap().elements().iter().map(name).collect(), result.get("nextCursor"))
    }

    #[test]
    fn a_list_that_changes_between_pages_loses_and_repeats_nothing() {
        let (first, cursor) = page("abcde", None);
        assert_eq!(first, "ab");
        for (changed, second) in
            [("abcde", "cd"), ("bcde", "cd"), ("xyabcde", "cd"), ("abde", "de"), ("a", "")]
        {
            assert_eq!(page(changed, cursor.clone()).0, second, "{changed}");
        }
        assert_eq!(page("abcd", cursor), ("cd".to_owned(), None));
    }

    #[test]
    fn a_made_up_cursor_is_refused() {
        for cursor in [Json::of("x"), Json::of("-1.a"), Json::of(&2)] {
            assert!(Page::new(Some(cursor), NonZeroUsize::new(2)).is_err());
        }
    }
}
