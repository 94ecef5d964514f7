//! Recognises a secret inside an argument: a key by its looks, and a plain word by what stands around it.

use super::{SHORTEST, is_path, is_secret_name};

/// How the keys of well-known services start.
const PREFIXES: [&str; 22] = [
    "AIza",
    "AKIA",
    "fc-",
    "gho_",
    "ghp_",
    "ghr_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "lin_api_",
    "ntn_",
    "pk_",
    "rk_",
    "sbp_",
    "sk-",
    "sk_",
    "tvly-",
    "xapp-",
    "xoxb-",
    "xoxp-",
];
const WORDS: [&str; 5] = ["apikey", "key", "password", "secret", "token"];

/// The parts of `text` that look like keys. The path of a file has none, since it often explains an error.
pub(crate) fn keys_in(text: &str) -> Vec<&str> {
    let words = text.split([' ', '=']).filter(|word| !is_path(word));
    let parts =
        words.flat_map(|word| word.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it)));
    parts.filter(|part| !part.starts_with("--") && is_key(part)).collect()
}

/// The passwords and tokens in a connection string, in JSON, or after `Bearer`.
pub(super) fn credentials_in(text: &str) -> Vec<&str> {
    let settings = text.split([';', ',', '&', '{', '}']).filter_map(|setting| {
        let mut separators = setting.match_indices('=').chain(setting.match_indices("\":"));
        separators.find_map(|(at, separator)| {
            let name = setting[..at].rsplit(|it: char| !it.is_alphanumeric() && !"-_".contains(it)).next()?;
            let value = setting[at + separator.len()..].trim_matches([' ', '"', '\'']);
            ((is_secret_name(name) || name.eq_ignore_ascii_case("pwd")) && !is_path(value)).then_some(value)
        })
    });
    let words = text.split([' ', ':', '=', '"']);
    let tokens = words.clone().zip(words.skip(1)).filter(|(word, _)| word.eq_ignore_ascii_case("bearer"));
    // `jdbc:mysql://user:password@host` is no URL, and Go writes `user:password@tcp(host)`.
    let in_url = || Some(text.split_once("://")?.1.split(['/', ' ']).next()?.rsplit_once('@')?.0);
    let login = text.split_once("@tcp(").map(|(login, _)| login).or_else(in_url);
    let password = login.and_then(|login| Some(login.split_once(':')?.1));
    let found = settings.chain(tokens.map(|(_, token)| token)).chain(password);
    found.filter(|value| value.len() >= SHORTEST).collect()
}

fn is_key(part: &str) -> bool {
    let runs = || part.split(['-', '_']);
    let has_digit = part.contains(|letter: char| letter.is_ascii_digit());
    let is_uuid = runs().map(str::len).eq([8, 4, 4, 4, 12])
        && runs().flat_map(str::bytes).all(|it| it.is_ascii_hexdigit());
    let has_prefix = PREFIXES.iter().any(|prefix| part.starts_with(prefix));
    let has_word = runs().any(|run| WORDS.iter().any(|word| run.eq_ignore_ascii_case(word)));
    is_uuid
        || runs().any(is_long_run)
        || part.len() >= 12 && has_digit && (has_prefix || has_word)
        || part.len() >= 24 && has_prefix
        || part.len() >= 16 && runs().map(changes).sum::<usize>() >= 5
        || runs().any(|run| run.len() >= 24 && capitals_within(run) * 4 >= run.len())
}

/// A run of letters and digits that is taken for a key wherever it stands.
pub(super) fn is_long_run(run: &str) -> bool {
    run.len() >= 20 && run.contains(|letter: char| letter.is_ascii_digit())
}

/// How often a digit follows a letter, or a letter a digit. Names do that once or twice.
fn changes(run: &str) -> usize {
    run.bytes()
        .zip(run.bytes().skip(1))
        .filter(|(one, next)| one.is_ascii_digit() != next.is_ascii_digit())
        .count()
}

/// How often a capital follows a small letter. In a name, whole words lie between.
fn capitals_within(run: &str) -> usize {
    run.bytes()
        .zip(run.bytes().skip(1))
        .filter(|(one, next)| one.is_ascii_lowercase() && next.is_ascii_uppercase())
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_the_names_that_arguments_usually_hold() {
        for key in [
            "sk-live-4eC39HqLyj",
            "ghp_abcdefghijklmnopqrstuvwx",
            "9f8e7d6c-5b4a-4c3d-8e2f-1a0b9c8d7e6f",
            "a1b2c3d4e5f6g7h8",
            "team-secret-2041",
            "qWeRtYuIoPaSdFgHjKlZxCvBnM",
        ] {
            assert_eq!(keys_in(&format!("--id={key}")), [key]);
        }
        for name in [
            "@modelcontextprotocol/server-filesystem@2025.11.25",
            "x86_64-unknown-linux-gnu",
            "ghcr.io/example/auth0-mcp-server:v1.2.3",
            "--oauth2-token-file",
            "awslabs.s3-tables-mcp-server",
            "AbstractServerFactoryProviderImpl",
            "./build/0123456789abcdef0123456789",
        ] {
            assert_eq!(keys_in(name), [""; 0], "{name}");
        }
    }
}
