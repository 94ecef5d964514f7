//! Matches URIs against the templates of RFC 6570. Matching never backtracks.

use percent_encoding::percent_decode_str;

use crate::Json;
use crate::json::Object;

/// A template that can be read backwards without guessing: `{name}`, `{+name}` and a closing `{?a,b}`.
pub(crate) struct Template {
    start: String,
    variables: Vec<Variable>,
    query: Vec<String>,
}

struct Variable {
    name: String,
    /// It may hold `/`, `?` and `#`.
    spans: bool,
    /// The literal text that follows.
    until: String,
}

/// The text before the first expression, then each expression with the text that follows it.
/// An expression that is not closed is `None`.
fn pieces(template: &str) -> (&str, impl Iterator<Item = Option<(&str, &str)>>) {
    let mut pieces = template.split('{');
    (pieces.next().unwrap_or_default(), pieces.map(|piece| piece.split_once('}')))
}

/// Whether `uri` has the literal parts of any kind of template, in order. Its server judges the rest.
pub(crate) fn may_fit(template: &str, uri: &str) -> bool {
    let (start, pieces) = pieces(template);
    let mut literals = pieces.map(|piece| piece.unwrap_or_default().1);
    let rest = uri.strip_prefix(start);
    rest.and_then(|rest| literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1))).is_some()
}

impl Template {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (start, pieces) = pieces(text);
        let mut template = Self { start: start.to_owned(), variables: Vec::new(), query: Vec::new() };
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        for piece in pieces {
            let (expression, until) = piece.ok_or("a { is not closed")?;
            let name = expression.strip_prefix('+').unwrap_or(expression);
            let is_adjacent = template.variables.last().is_some_and(|last| last.until.is_empty());
            match expression.strip_prefix('?') {
                _ if !template.query.is_empty() => return Err("nothing may follow {?…}".to_owned()),
                Some(names) if until.is_empty() && names.split(',').all(is_name) => {
                    template.query = names.split(',').map(str::to_owned).collect();
                }
                None if is_name(name) && !is_adjacent => template.variables.push(Variable {
                    name: name.to_owned(),
                    spans: name != expression,
                    until: until.to_owned(),
                }),
                _ => {
                    return Err(format!(
                        "{{{expression}}} cannot be matched; use {{name}} or {{+name}} with text between them, or a closing {{?a,b}}"
                    ));
                }
            }
        }
        Ok(template)
    }

    /// The variables, decoded, if the URI fits.
    pub(crate) fn matches(&self, uri: &str) -> Option<Json> {
        let (path, query) = uri.split_once('?').filter(|_| !self.query.is_empty()).unwrap_or((uri, ""));
        let mut rest = path.strip_prefix(&self.start)?;
        let mut found = Object::new();
        for (at, variable) in self.variables.iter().enumerate() {
            let value;
            (value, rest) = if at + 1 == self.variables.len() {
                (rest.strip_suffix(&variable.until)?, "")
            } else {
                rest.split_once(&variable.until)?
            };
            let decoded = percent_decode_str(value).decode_utf8().ok()?;
            if value.is_empty() || !variable.spans && value.contains(['/', '?', '#']) {
                return None;
            }
            found = found.text(&variable.name, &decoded);
        }
        for name in &self.query {
            if let Some((_, value)) =
                url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name)
            {
                found = found.text(name, &value);
            }
        }
        rest.is_empty().then(|| found.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_read_back_out_of_a_uri() {
        for (template, uri, expected) in [
            ("db://{table}/{id}.json", "db://a%20b/1.2.json", Some(r#"{"table":"a b","id":"1.2"}"#)),
            ("db://{table}", "db://a/b", None),
            ("db://{table}", "db://", None),
            ("file:///{+path}", "file:///a/b", Some(r#"{"path":"a/b"}"#)),
            ("find://all{?q,n}", "find://all?x=1&q=a+b", Some(r#"{"q":"a b"}"#)),
            ("find://all{?q}", "find://allow", None),
        ] {
            let found = Template::parse(template).unwrap().matches(uri);
            assert_eq!(found.as_ref().map(Json::as_str), expected, "{template} {uri}");
        }
    }

    #[test]
    fn a_uri_fits_a_template_whose_literal_parts_it_has_in_order() {
        assert!(may_fit("note://users/{name}/posts/{id}", "note://users/ada/posts/7"));
        assert!(may_fit("file:///{+path}{?query}", "file:///a/b"));
        assert!(!may_fit("note://users/{name}/posts/{id}", "note://users/ada/likes/7"));
        assert!(!may_fit("note://users/{name}", "other://note://users/ada"));
    }

    #[test]
    fn a_template_that_cannot_be_matched_is_refused() {
        for template in ["a://{x", "a://{x}{y}", "a://{/x*}", "a://{?q}/more", "a://{}"] {
            assert!(Template::parse(template).is_err(), "{template}");
        }
    }
}
