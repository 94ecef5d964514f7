use proptest::prelude::*;

use super::*;

fn entry(server: &str, name: &str, description: &str) -> Entry {
    Entry {
        name: format!("{server}_{name}"),
        original_name: name.into(),
        server: server.into(),
        description: description.into(),
        ..Entry::default()
    }
}

fn described(descriptions: &[&str]) -> Index {
    Index::new(descriptions.iter().enumerate().map(|(at, text)| entry("x", &format!("t{at}"), text)))
}

fn found(index: &Index, query: &str) -> Vec<usize> {
    index.search(query, None, 5)
}

#[test]
fn a_word_counts_most_in_the_name_and_least_in_a_parameters_text() {
    let index = Index::new([
        Entry { parameter_texts: "invoice".into(), ..entry("x", "aa", "other") },
        Entry { parameter_names: "invoiceId".into(), ..entry("x", "bb", "other") },
        entry("x", "cc", "Invoices"),
        entry("invoicing", "dd", "other"),
        entry("x", "sendInvoice", "other"),
        entry("x", "ee", "other"),
    ]);
    let order = found(&index, "an invoice");
    assert_eq!((&order[..3], order.len()), (&[4, 3, 2][..], 5));
}

#[test]
fn a_name_beats_any_score_and_any_meaning() {
    let index = Index::new([
        entry("a", "read_file_now", "read file, read file, b read file"),
        entry("a", "readFile", ""),
        entry("b", "read_file", ""),
        entry("c", "b_read_file", ""),
    ]);
    let first = |query| index.search(query, Some(&[1.0, 0.0, 0.0, 0.0]), 2);
    assert_eq!(first("read_file"), [2, 1]);
    assert_eq!(first(" readFile\n"), [1, 2]);
    assert_eq!(first("b_read_file"), [2, 3]);
    assert_eq!(first("`a/READ-FILE`")[0], 1);
}

#[test]
fn words_are_found_in_any_script_and_in_other_forms() {
    let pairs = [
        ("Lists the repositories", "repo"),
        ("Mounts a filesystem", "file systems"),
        ("Opens GitHub", "github"),
        ("Écrit un résumé", "RESUMES"),
        ("Zeigt alle Rechnungen", "Rechnung"),
        ("Отправляет сообщения", "сообщение"),
        ("Πρόγνωση καιρού", "ΠΡΟΓΝΩΣΗ"),
        ("حالة الطقس", "طقس"),
        ("मौसम का पूर्वानुमान", "पूर्वानुमान"),
        ("查询火车票余票", "买火车票"),
        ("カレンダーに予定を追加", "ｶﾚﾝﾀﾞｰ"),
        ("날씨를 알려줍니다", "날씨"),
        ("ค้นหาร้านอาหาร", "อาหาร"),
    ];
    let index = described(&pairs.map(|(description, _)| description));
    for (at, (_, query)) in pairs.iter().enumerate() {
        assert_eq!(found(&index, query), [at], "{query}");
    }
}

#[test]
fn a_filler_decides_between_names_but_finds_nothing_beside_real_words() {
    let index =
        Index::new([entry("x", "turn_on", ""), entry("x", "turn_off", ""), entry("x", "log_off", "")]);
    assert_eq!(found(&index, "turn the lamp off"), [1, 0]);
    assert_eq!(found(&index, "off"), [1, 2]);
}

#[test]
fn nothing_is_found_without_a_shared_word() {
    let index = described(&["Reads a file"]);
    assert!(["weather", "", " ?! ", "the"].iter().all(|query| found(&index, query).is_empty()));
    assert!(index.search("file", None, 0).is_empty() && found(&Index::new([]), "file").is_empty());
}

#[test]
fn meaning_finds_what_words_miss_and_words_decide_between_equal_meanings() {
    let index = described(&["Sends mail", "Forecasts", "Forecasts rain", "Adds numbers"]);
    let vector = |numbers: [f32; 2]| Vector::new(&numbers.repeat(5)).unwrap();
    let vectors = [[0.0, 1.0], [9.0, 1.0], [9.0, 1.0], [-1.0, 0.0]].map(vector);
    let meaning = similarities(&vector([1.0, 0.0]), &vectors);
    assert_eq!(index.search("rain", Some(&meaning), 5), [2, 1, 0]);
    assert!(Vector::new(&[]).is_none() && Vector::new(&[f32::INFINITY]).is_none());
    assert_eq!(similarities(&vector([0.0, 0.0]), &vectors), [0.0; 4]);
}

#[test]
fn the_nearest_names_are_misspellings_and_then_those_with_the_same_words() {
    let index = Index::new([
        entry("git", "commit", "Records changes"),
        entry("fs", "read_text_file", ""),
        entry("fs", "read_file", ""),
    ]);
    assert_eq!(index.nearest("fs_raed_file", 5), [2, 1]);
    assert_eq!(index.nearest("comit", 5), [0]);
    assert!(index.nearest("weather", 5).is_empty());
}

proptest! {
    #[test]
    fn any_name_finds_its_own_tool_first(
        tools in prop::collection::hash_map("\\PC{1,12}|[а-я\u{600}-\u{670}]{1,12}|[aA_ -]{1,4}", "\\PC{0,40}", 1..20)
    ) {
        let tools: Vec<_> = tools.into_iter().filter(|(name, _)| !name.trim().is_empty()).collect();
        let index = Index::new(tools.iter().map(|(name, text)| entry("server", name, text)));
        for (name, _) in &tools {
            prop_assert_eq!(tools[found(&index, name)[0]].0.trim(), name.trim());
        }
    }
}
