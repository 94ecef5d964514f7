//! What must hold of each parser for any input. The targets in `fuzz/` search for inputs that break
//! these checks, and the tests below run them on seeded ones.
#![expect(clippy::unwrap_used, reason = "a panic is how a check fails")]

mod cache;
mod codex;
pub(crate) mod parts;
mod schema;
mod search;
mod variables;
mod wire;

pub use self::cache::cache;
pub use self::codex::codex;
pub use self::parts::parts;
pub use self::schema::schema;
pub use self::search::search;
pub use self::variables::variables;
pub use self::wire::{envelope, framing, sse};

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MEMBER: &str =
        r#""(id|method|params|result|error)":(null|7|"a"|\[\]|\{"isError":(true|0)\}|"\\ud800")"#;

    const SETTING: &str = concat!(
        r"(command|url|args|env|env_vars|env_http_headers|bearer_token_env_var|tool_timeout_sec|oauth|tools)",
        r#"(\.a)? = ("a"|"API_KEY"|"\$\{API_KEY\}"|"http://a"|\["API_KEY"\]|\{\}|-1|0x1|inf|1979-05-27|\[|"\\U)"#,
    );

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn lines_do_not_depend_on_chunks(chunk in 0..9_u8, limit in 0..9_u8, stream in "[a\n\r\u{2028}]{0,40}") {
            framing(&[&[chunk, limit], stream.as_bytes()].concat());
        }

        #[test]
        fn events_do_not_depend_on_chunks(
            chunk in 0..9_u8,
            limit in 0..20_u8,
            stream in "((data|event|id|retry|)(: ?[a1 :]{0,4})?(\n|\r|\r\n){1,2}){0,10}",
        ) {
            sse(&[&[chunk, limit], stream.as_bytes()].concat());
        }

        #[test]
        fn envelopes_are_read_as_serde_json_reads_them(members in vec(MEMBER, 1..5), end in r"\}{1,2}|\}|") {
            envelope(format!(r#"{{"jsonrpc":"2.0",{}{end}"#, members.join(",")).as_bytes());
        }

        #[test]
        fn only_a_result_that_hides_nothing_skips_the_second_scan(
            members in vec(r#""(content|structuredContent|toolResult|own)":(null|7|\[\]|\[7\])"#, 1..4),
        ) {
            envelope(format!(r#"{{"id":1,"result":{{{}}}}}"#, members.join(",")).as_bytes());
        }

        #[test]
        fn even_malformed_schemas_convert(choices in vec(any::<u8>(), 0..80)) {
            schema(&choices);
        }

        #[test]
        fn any_toml_loads_or_is_a_problem(lines in vec(SETTING, 0..5)) {
            codex(lines.join("\n").as_bytes());
        }

        #[test]
        fn any_query_finds_each_tool_once(text in "([aB_ é\u{301}İ1`]{0,12}\n){0,6}") {
            search(text.as_bytes());
        }

        #[test]
        fn a_damaged_catalogue_is_used_or_ignored(choice in 0..16_u8, piece in r#"null|7|\[\]|\{\}|"a"|\{|"#) {
            cache(&[&[choice], piece.as_bytes()].concat());
        }

        #[test]
        fn expansion_keeps_secrets_and_escapes(text in r"(\$\{|\$|\{|\}|:-|API_KEY|EMPTY|UNSET|env:|é){0,10}") {
            variables(text.as_bytes());
        }
    }

    #[test]
    fn a_large_value_reads_the_same_in_parts() {
        for piece in [r#"{"a\\":["\"],",{}],"é":1e5}"#, r#""\\""#, "[[],[ ]]"] {
            parts(piece.as_bytes());
        }
    }
}
