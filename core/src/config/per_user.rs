//! An entry with `perUser`, made into the options of one user's instance.

use super::env_file;
use crate::hex::fingerprint;
use crate::options::USER_VARIABLE;
use crate::{ClientOptions, Error, ErrorCode, Json, ServerConfig};

/// The variable as it stands in a parsed URL's path.
const IN_URL: &str = "$%7Buser%7D";
const LONGEST_PLAIN: usize = 64;
/// How much of a name stays readable before its hash.
const LONGEST_HINT: usize = 24;

/// `entry` with the user's name in place of `${user}`. If that fails, its config says why.
pub(crate) fn for_user(entry: &ClientOptions, user: &str) -> ClientOptions {
    let word = as_word(user);
    let fill = |text: &str| text.replace(USER_VARIABLE, &word).replace(IN_URL, &word);
    let (name, namespace) = (entry.name.clone(), entry.namespace.clone());
    let mut options = match entry.config {
        // The word holds nothing that JSON escapes.
        ServerConfig::Stdio(_) | ServerConfig::Http(_) => {
            ClientOptions::from_json(&Json::trusted(fill(Json::of(entry).as_str())))
        }
        _ => entry.clone(),
    };
    if let (Some(path), ServerConfig::Stdio(stdio)) = (&entry.user_env_file, &mut options.config) {
        match env_file::read(fill(&path.to_string_lossy()).as_ref()) {
            Ok(mut env) => {
                env.extend(std::mem::take(&mut stdio.env.0));
                stdio.env.0 = env;
            }
            Err(flaw) => {
                let message = format!("server {name:?}: envFile: {}", flaw.why);
                options.config = ServerConfig::Invalid(Error::new(ErrorCode::ConfigError, message));
            }
        }
    }
    ClientOptions { name, namespace, per_user: None, ..options }
}

/// A name as one word that means nothing to a path, a shell, an option parser, a URL or a header, and that
/// no other name gets, even where case is ignored. Users' files are found by it, so it must never change.
fn as_word(name: &str) -> String {
    if is_plain(name) {
        return name.to_owned();
    }
    let hint = name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    let hint: String = hint.take(LONGEST_HINT).collect();
    let hint = Some(hint.trim_matches('_')).filter(|hint| !hint.is_empty()).unwrap_or("user");
    format!("{hint}--{}", fingerprint(name, 16))
}

/// Runs of lowercase letters and digits, with a single `.`, `-` or `_` between them.
fn is_plain(name: &str) -> bool {
    let is_run =
        |run: &str| !run.is_empty() && run.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    // Windows takes these for devices, whatever folder and ending they have.
    let stem = name.split('.').next().unwrap_or_default();
    let is_device = matches!(
        stem.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    );
    name.len() <= LONGEST_PLAIN && name.split(['.', '-', '_']).all(is_run) && !is_device
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_plain_name_stays_and_any_other_becomes_a_word_of_its_own() {
        for name in ["alice", "a.b-c_d", "1042", "3f2a-77c1", "console"] {
            assert_eq!(as_word(name), name);
        }
        assert_eq!(as_word("Alice"), "alice--3bc51062973c458d5a6f2d8d64a02324");

        let (long, forged) = ("a".repeat(300), as_word("Alice"));
        let names = [
            "alice",
            "Alice",
            "ALICE",
            "alice.",
            " alice",
            "../x",
            "..",
            ".",
            "",
            "-rf",
            "a\r\nb: c",
            "a b",
            "a/b",
            r"a\b",
            "a%2fb",
            "a?b#c",
            "a@b",
            "$(id)",
            "${user}",
            "\"",
            "é",
            "e\u{301}",
            "nul",
            "com1.x",
            &long,
            &forged,
        ];
        let words = names.map(as_word);
        for word in &words[1..] {
            let (hint, hash) = word.rsplit_once("--").unwrap();
            assert!(hint.starts_with(|c: char| c.is_ascii_alphanumeric()) && hash.len() == 32, "{word}");
            assert!(word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-')), "{word}");
            assert!(word.len() <= LONGEST_PLAIN, "{word}");
        }
        assert_eq!(words.iter().collect::<HashSet<_>>().len(), names.len());
    }
}
