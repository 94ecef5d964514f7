//! What counts as a secret, and hiding it: in errors and logs, even when the server echoes it,
//! and in options that are shown to a person. Depends on `options`.

mod keys;
mod shown;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use parking_lot::RwLock;
use url::Url;

use self::keys::credentials_in;
pub(crate) use self::keys::keys_in;
pub(crate) use self::shown::shown;
use crate::{Error, Json, ServerConfig};

const MASK: &str = "***";
/// Shorter values are settings such as `1` or `debug`, and masking them would only garble text.
const SHORTEST: usize = 6;
const SECRET_WORDS: [&str; 6] = ["key", "token", "secret", "pass", "auth", "credential"];

/// A sign-in brings about five secrets, and a refresh two.
const MAX_LEARNED: usize = 32;

/// The values to mask.
#[derive(Default)]
pub(crate) struct Secrets {
    configured: Vec<String>,
    /// OAuth's tokens and the like, oldest first.
    learned: RwLock<VecDeque<String>>,
}

impl Secrets {
    pub(crate) fn of(config: &ServerConfig) -> Self {
        let mut secrets = Self::default();
        match config {
            ServerConfig::Stdio(stdio) => {
                // A path in an error is usually the very thing that explains it.
                let values =
                    stdio.env.0.iter().filter(|(name, value)| is_secret_name(name) || !is_path(value));
                values.for_each(|(_, value)| secrets.add(value));
                let mut previous = "";
                for arg in &stdio.args {
                    let (name, value) = arg.split_once('=').unwrap_or_default();
                    if is_secret_name(name) {
                        secrets.add(value);
                    }
                    if is_secret_flag(std::mem::replace(&mut previous, arg)) {
                        secrets.add(arg);
                    }
                    // A header for a proxy to send.
                    if let Some((_, value)) = arg.split_once(':').filter(|(name, _)| is_secret_header(name)) {
                        secrets.add(value.trim());
                    }
                    credentials_in(arg).into_iter().for_each(|value| secrets.add(value));
                    // A database server is usually given its password inside a URL.
                    match [arg, value]
                        .into_iter()
                        .find_map(|text| Url::parse(text).ok().filter(Url::has_host))
                    {
                        Some(url) => secrets
                            .add_from(&url, |name, value| is_secret_name(name) || !keys_in(value).is_empty()),
                        None => keys_in(arg).into_iter().for_each(|key| secrets.add(key)),
                    }
                }
            }
            ServerConfig::Http(http) => {
                http.headers.0.values().for_each(|value| secrets.add(value));
                secrets.add_from(&http.url, |_, _| true);
            }
            ServerConfig::Channel(_) | ServerConfig::Invalid(_) => {}
        }
        secrets
    }

    pub(crate) fn and(mut self, more: &[String]) -> Self {
        more.iter().for_each(|value| self.add(value));
        self
    }

    /// Whether adding this value would hide no more.
    pub(crate) fn covers(&self, value: &str) -> bool {
        value.len() < SHORTEST || self.mask(value) == MASK
    }

    /// The host is left, since errors name it.
    fn add_from(&mut self, url: &Url, is_secret_pair: impl Fn(&str, &str) -> bool) {
        self.add(url.password().unwrap_or_default());
        let pairs = url.query_pairs().filter(|(name, value)| is_secret_pair(name, value));
        pairs.for_each(|(_, value)| self.add(&value));
        url.path().split('/').chain([url.username()]).flat_map(keys_in).for_each(|key| self.add(key));
    }

    /// Of `Bearer abc`, the token alone is masked too.
    pub(crate) fn add(&mut self, value: &str) {
        let token = value
            .split_once(' ')
            .filter(|(scheme, _)| matches!(&*scheme.to_lowercase(), "bearer" | "basic" | "token"));
        let value = token.map_or(value, |(_, token)| token).trim();
        if value.len() >= SHORTEST && !self.configured.iter().any(|known| known == value) {
            self.configured.push(value.to_owned());
        }
    }

    /// Masks a value that came up while running, until newer ones have pushed it out.
    pub(crate) fn learn(&self, value: &str) {
        if value.len() >= SHORTEST {
            let mut learned = self.learned.write();
            learned.retain(|known| known != value);
            if learned.len() == MAX_LEARNED {
                learned.pop_front();
            }
            learned.push_back(value.to_owned());
        }
    }

    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        mask_each(text, self.configured.iter().chain(&*self.learned.read()))
    }

    /// Masks inside strings only, so that the result is still JSON.
    pub(crate) fn mask_json(&self, json: &Json) -> Json {
        let occurs = |secret: &String| {
            json.as_str().contains(secret)
                || json.as_str().contains(Json::of(secret).as_str().trim_matches('"'))
        };
        if !self.configured.iter().chain(&*self.learned.read()).any(occurs) {
            json.clone()
        } else if json.is_object() {
            Json::object(json.members().iter().map(|(key, value)| (self.mask(key), self.mask_json(value))))
        } else if json.is_array() {
            Json::array(json.elements().iter().map(|element| self.mask_json(element)))
        } else {
            json.text().map_or_else(|| json.clone(), |text| Json::of(&self.mask(&text)))
        }
    }

    /// The text of some JSON with a numbered mark in place of each configured secret, to be written to disk.
    /// `None` if [`Secrets::put_back`] could not restore it, or a secret would still be in it.
    pub(crate) fn take_out(&self, json: &Json) -> Option<String> {
        let text = self.marks().fold(json.to_string(), |text, (secret, mark)| text.replace(&secret, &mark));
        // A server may spell a secret with other escapes than ours. Parsing gives one spelling.
        let respelled = serde_json::from_str::<serde_json::Value>(&text).map_or(Json::null(), Json::from);
        (self.mask_json(&respelled) == respelled && self.put_back(text.clone()) == json.as_str())
            .then_some(text)
    }

    pub(crate) fn put_back(&self, text: String) -> String {
        self.marks().rfold(text, |text, (secret, mark)| text.replace(&mark, &secret))
    }

    /// Each configured secret as it stands inside a JSON string, and its mark, of private-use characters.
    fn marks(&self) -> impl DoubleEndedIterator<Item = (String, String)> {
        self.configured.iter().enumerate().map(|(number, secret)| {
            let quoted = Json::of(secret).to_string();
            (quoted[1..quoted.len() - 1].to_owned(), format!("\u{e000}{number}\u{e001}"))
        })
    }

    pub(crate) fn mask_error(&self, mut error: Error) -> Error {
        if let Some(details) = error.details().map(|details| self.mask_json(details)) {
            error = error.with_details(details);
        }
        let message = self.mask(error.message()).into_owned();
        error.with_message(message)
    }
}

fn mask_each<'a, 'b>(text: &'a str, secrets: impl IntoIterator<Item = &'b String>) -> Cow<'a, str> {
    let mut found: Vec<_> = secrets.into_iter().filter(|secret| text.contains(*secret)).collect();
    // Longest first, since one may hold another.
    found.sort_by_key(|secret| Reverse(secret.len()));
    found.into_iter().fold(Cow::Borrowed(text), |text, secret| Cow::Owned(text.replace(secret, MASK)))
}

fn is_path(value: &str) -> bool {
    value.starts_with(['/', '.', '~']) || std::path::Path::new(value).is_absolute()
}

fn is_secret_header(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
        && name.starts_with(char::is_uppercase)
        && is_secret_name(name)
}

/// Whether the argument after this one is a secret, as after `--api-key`.
fn is_secret_flag(arg: &str) -> bool {
    arg.starts_with('-') && !arg.contains('=') && is_secret_name(arg)
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StdioConfig;

    #[test]
    fn secrets_are_taken_out_of_what_is_saved_and_put_back_or_else_nothing_is_saved() {
        let env = [("A", "s3cret\"value"), ("B", "pässword")].into_iter().collect();
        let secrets = Secrets::of(&StdioConfig { env, ..StdioConfig::default() }.into());
        let said = Json::of(&["use s3cret\"value or pässword"]);
        let saved = secrets.take_out(&said).unwrap();
        assert!(!saved.contains("s3cret") && !saved.contains("ssword"));
        assert_eq!(secrets.put_back(saved), said.as_str());

        assert_eq!(secrets.take_out(&Json::from_static(r#"["p\u00e4ssword"]"#)), None);
        secrets.learn("an-access-token");
        assert_eq!(secrets.take_out(&Json::of(&["an-access-token"])), None);
    }

    #[test]
    fn keys_are_masked_in_bare_arguments_and_in_the_path_of_a_url() {
        let args = [
            "sk-live-4eC39HqLyjWD",
            "X-Api-Key: plainword",
            "https://h.test/s/9f8e7d6c-5b4a-4c3d-8e2f-1a0b9c8d7e6f/sse?page=listing",
            "/srv/cache/0123456789abcdef0123456789",
        ];
        let stdio = StdioConfig { args: args.map(String::from).into(), ..StdioConfig::default() };
        assert_eq!(
            Secrets::of(&stdio.into()).mask(&args.join(" ")),
            "*** X-Api-Key: *** https://h.test/s/***/sse?page=listing /srv/cache/0123456789abcdef0123456789"
        );
        let url = "https://a1b2c3d4e5f6a7b8.test/v1/Zk3x9QpL7mW2vB8n/mcp";
        let secrets = Secrets::of(&crate::HttpConfig::new(url).unwrap().into());
        assert_eq!(secrets.mask(url), "https://a1b2c3d4e5f6a7b8.test/v1/***/mcp");
    }

    #[test]
    fn a_plain_word_is_masked_where_its_argument_says_that_it_is_a_password() {
        for (arg, masked) in [
            ("Server=db;User Id=sa;Password=sesame;", "Server=db;User Id=sa;Password=***;"),
            ("DSN=db;PWD=sesame", "DSN=db;PWD=***"),
            (r#"{"region": "europe", "apiKey": "sesame"}"#, r#"{"region": "europe", "apiKey": "***"}"#),
            ("--env=API_TOKEN=sesame", "--env=API_TOKEN=***"),
            ("Bearer sesame", "Bearer ***"),
            ("root:sesame@tcp(db:3306)/shop", "root:***@tcp(db:3306)/shop"),
            ("jdbc:mysql://root:sesame@db/shop", "jdbc:mysql://root:***@db/shop"),
            ("npm:auth-server@1.20.30", "npm:auth-server@1.20.30"),
            ("type=bind,keys=/srv/keys", "type=bind,keys=/srv/keys"),
        ] {
            let stdio = StdioConfig { args: vec![arg.into()], ..StdioConfig::default() };
            assert_eq!(Secrets::of(&stdio.into()).mask(arg), masked);
            let options = Json::object([("args", Json::of(&[arg]))]);
            assert!(!shown(&options, &Default::default()).as_str().contains("sesame"), "{arg}");
        }
    }

    #[test]
    fn secrets_are_masked_but_paths_and_short_settings_are_not() {
        let env = [("A", "s3cret\"value"), ("DIR", "/srv/data"), ("LEVEL", "debug")].into_iter().collect();
        let args = ["--api-key", "abcdef12", "--token=ghijkl34", "--mode", "careful", "pg://me:mnopqr56@db"]
            .map(String::from)
            .into();
        let secrets = Secrets::of(&StdioConfig { env, args, ..StdioConfig::default() }.into());
        let said = Json::of(&["s3cret\"value /srv/data debug", "abcdef12 ghijkl34 careful mnopqr56"]);
        assert_eq!(secrets.mask_json(&said), Json::of(&["*** /srv/data debug", "*** *** careful ***"]));
    }
}
