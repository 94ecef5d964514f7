//! The YAML at the top of a `SKILL.md`. A server builds its own as JSON. A client compares a stranger's with
//! some JSON as it is parsed and never builds it, so neither nesting nor aliases can make it cost more than
//! the JSON did.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;

/// The fields of a file. `None` if it has none that JSON can say plainly.
pub(crate) fn read(file: &str) -> Option<Value> {
    let yaml = between_fences(file)?;
    // The stream and the document each start with an event.
    let mut events = Parser::new_from_str(&yaml).map_while(|event| Some(event.ok()?.0)).skip(2);
    build(events.next()?, &mut events, 0).filter(|fields| fields.is_object() && is(file, fields))
}

fn build<'a>(first: Event<'a>, rest: &mut impl Iterator<Item = Event<'a>>, depth: usize) -> Option<Value> {
    match first {
        Event::Scalar(text, style, _, tag) => {
            let is_text = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
            Some(typed(&text).filter(|_| !is_text).unwrap_or_else(|| text.into_owned().into()))
        }
        Event::SequenceStart(..) if depth < MAX_DEPTH => {
            let mut elements = Vec::new();
            loop {
                match rest.next()? {
                    Event::SequenceEnd => return Some(elements.into()),
                    event => elements.push(build(event, rest, depth + 1)?),
                }
            }
        }
        Event::MappingStart(..) if depth < MAX_DEPTH => {
            let mut members = Map::new();
            loop {
                match rest.next()? {
                    Event::MappingEnd => return Some(members.into()),
                    Event::Scalar(key, ..) => {
                        members.insert(key.into_owned(), build(rest.next()?, rest, depth + 1)?)
                    }
                    _ => return None,
                };
            }
        }
        _ => None,
    }
}

/// Whether a file's fields are just these.
pub(crate) fn is(file: &str, expected: &Value) -> bool {
    let Some(yaml) = between_fences(file) else { return false };
    Comparison { parser: Parser::new_from_str(&yaml), anchors: HashMap::new() }.document(expected).is_some()
}

fn between_fences(file: &str) -> Option<String> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = file.trim_start_matches('\u{feff}').split_inclusive('\n');
    lines.next().filter(|line| is_fence(line))?;
    let count = lines.clone().position(is_fence)?;
    Some(lines.take(count).collect())
}

/// Each step gives `None` at a difference, or at YAML that cannot be parsed.
struct Comparison<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, &'a Value>,
}

impl<'a> Comparison<'a> {
    fn document(&mut self, expected: &'a Value) -> Option<()> {
        self.expect(|event| matches!(event, Event::StreamStart))?;
        self.expect(|event| matches!(event, Event::DocumentStart(_)))?;
        self.node(expected)?;
        self.expect(|event| matches!(event, Event::DocumentEnd))?;
        self.expect(|event| matches!(event, Event::StreamEnd))
    }

    fn node(&mut self, expected: &'a Value) -> Option<()> {
        let anchor = match (self.event()?, expected) {
            (Event::Alias(anchor), _) => return (*self.anchors.get(&anchor)? == expected).then_some(()),
            (Event::Scalar(text, style, anchor, tag), _) => {
                let is_text = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                let is_same = match typed(&text).filter(|_| !is_text) {
                    Some(Value::Number(number)) => number.as_f64() == expected.as_f64(),
                    Some(value) => value == *expected,
                    None => expected.as_str() == Some(&*text),
                };
                is_same.then_some(anchor)?
            }
            (Event::SequenceStart(anchor, _), Value::Array(elements)) => {
                elements.iter().try_for_each(|element| self.node(element))?;
                self.expect(|event| matches!(event, Event::SequenceEnd))?;
                anchor
            }
            (Event::MappingStart(anchor, _), Value::Object(members)) => {
                let mut seen = HashSet::new();
                while seen.len() < members.len() {
                    let Event::Scalar(key, ..) = self.event()? else { return None };
                    self.node(members.get(&*key)?)?;
                    seen.insert(key).then_some(())?;
                }
                self.expect(|event| matches!(event, Event::MappingEnd))?;
                anchor
            }
            _ => return None,
        };
        self.anchors.insert(anchor, expected);
        Some(())
    }

    fn event(&mut self) -> Option<Event<'a>> {
        Some(self.parser.next()?.ok()?.0)
    }

    fn expect(&mut self, is_right: impl FnOnce(&Event<'a>) -> bool) -> Option<()> {
        self.event().filter(is_right).map(drop)
    }
}

/// What text without quotes means in YAML 1.2, unless it is a string.
fn typed(text: &str) -> Option<Value> {
    let whole = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().map(Value::from);
    match (text, text.split_at_checked(2)) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Some(Value::Null),
        ("true" | "True" | "TRUE", _) => Some(true.into()),
        ("false" | "False" | "FALSE", _) => Some(false.into()),
        (_, Some(("0x", digits))) => whole(digits, 16),
        (_, Some(("0o", digits))) => whole(digits, 8),
        _ => {
            let fraction = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
            text.parse::<i64>().ok().map(Value::from).or_else(fraction)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_same_fields_match_however_they_are_written() {
        let file = "\u{feff}---\nb: >\n  two\n  lines\na: &x [1, 0x1f, '7', true, 2.1.0, nan] # note\nc: *x\nd:\n---\nText\n---\n";
        let list = json!([1, 31, "7", true, "2.1.0", "nan"]);
        let expected = json!({"a": list, "b": "two lines\n", "c": list, "d": null});
        assert!(is(file, &expected) && is(&file.replace('\n', "\r\n"), &expected));
    }

    #[test]
    fn fields_are_built_unless_json_cannot_say_them_plainly() {
        let built = |yaml: &str| read(&format!("---\n{yaml}\n---\nText"));
        let fields = built("a: [1, 1.5, '7', true, 2.1.0]\nb:\n  c: >\n    two\n    lines\nd:").unwrap();
        assert_eq!(fields.to_string(), r#"{"a":[1,1.5,"7",true,"2.1.0"],"b":{"c":"two lines\n"},"d":null}"#);
        let deep = format!("a:\n{}", "- ".repeat(100_000));
        for yaml in ["", "- a", "a: 1\na: 2", "a: &x 1\nb: *x", "a: [", "[a]: 1", "a: 1\n...\nb: 2", &deep] {
            assert_eq!(built(yaml), None, "{yaml:.60}");
        }
    }

    #[test]
    fn any_field_that_is_changed_added_dropped_or_repeated_differs() {
        let expected = json!({"name": "a", "on": [false]});
        assert!(is("---\nname: a\non: [false]\n---", &expected));
        for yaml in [
            "name: b\non: [false]",
            "name: a\non: ['false']",
            "name: a\non: [false, false]",
            "name: a\non: [false]\nallowed-tools: Bash",
            "name: a",
            "name: a\nname: a\non: [false]",
            "name: a\non: [false]\n...\nmore: 1",
            "name: a\non: [false",
            &"- ".repeat(100_000),
        ] {
            assert!(!is(&format!("---\n{yaml}\n---\n"), &expected), "{yaml:.60}");
        }
        assert!(!is("name: a\non: [false]\n", &expected) && !is("---\nname: a\non: [false]\n", &expected));
    }
}
