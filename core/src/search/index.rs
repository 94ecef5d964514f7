//! BM25F over the parts of each tool. A term's worth to each tool is worked out when the index is built,
//! so a search only adds up a few lists.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use super::Entry;
use super::names::{Names, Naming};
use super::words::{Term, each_word};

/// The weights of the name, the server, the description, the parameters' names and their texts.
const WEIGHTS: [f32; 5] = [3.0, 1.5, 1.0, 0.5, 0.3];
/// BM25's `k1` and `b`: how soon repeating a term stops counting, and how much a long text is held back.
const SATURATION: f32 = 2.0;
const BY_LENGTH: f32 = 0.75;
/// The weight of two words of a query as one: `file system` for `filesystem`.
const JOINED: f32 = 0.75;
/// The weight of a term that begins with the query's, or that the query's begins with: `repo` for
/// `repository`. It also stands in for a stemmer in the languages that have none here.
const RELATED: f32 = 0.6;
const SHORTEST_RELATED: usize = 4;
const MOST_RELATED: usize = 32;
/// The weight of a filler, which only names keep: enough to tell `turn_on` from `turn_off`.
const FILLER: f32 = 0.1;
/// The share of the words in a score when there is meaning too.
const BY_WORDS: f32 = 0.3;

/// Entries, ready to be searched. They are known by their positions.
#[derive(Debug, Default)]
pub(crate) struct Index {
    terms: BTreeMap<String, Vec<Posting>>,
    names: Names,
}

#[derive(Debug)]
struct Posting {
    entry: u32,
    worth: f32,
}

/// One entry's score during a search.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// The query's term that last matched, and what that added. Of its forms, only the best counts.
    term: u32,
    added: f32,
}

impl Index {
    pub(crate) fn new(entries: impl IntoIterator<Item = Entry>) -> Self {
        let (mut vocabulary, mut names) = (Vocabulary::default(), Names::default());
        let (mut said, mut lengths) = (Vec::new(), Vec::new());
        for entry in entries {
            let Entry { original_name, server, description, parameter_names, parameter_texts, .. } = &entry;
            let texts = [original_name, server, description, parameter_names, parameter_texts];
            lengths.push(std::array::from_fn::<_, 5, _>(|field| {
                let before = said.len();
                each_word(texts[field], |word| {
                    let (term, is_filler) = vocabulary.number(word);
                    said.extend((field == 0 || !is_filler).then_some(term));
                });
                said.len() - before
            }));
            names.add(entry);
        }

        let count = lengths.len() as f32;
        let usual: [f32; 5] = std::array::from_fn(|field| {
            (lengths.iter().map(|lengths| lengths[field]).sum::<usize>() as f32 / count).max(1.0)
        });
        let mut postings: Vec<Vec<Posting>> = vocabulary.terms.iter().map(|_| Vec::new()).collect();
        let mut said = said.into_iter();
        for (entry, lengths) in (0..).zip(lengths) {
            for ((length, usual), weight) in lengths.into_iter().zip(usual).zip(WEIGHTS) {
                let worth = weight / (1.0 - BY_LENGTH + BY_LENGTH * length as f32 / usual);
                for term in said.by_ref().take(length) {
                    let postings = &mut postings[term as usize];
                    match postings.last_mut() {
                        Some(last) if last.entry == entry => last.worth += worth,
                        _ => postings.push(Posting { entry, worth }),
                    }
                }
            }
        }
        let terms = vocabulary.terms.into_iter().map(|(text, term)| {
            let mut postings = std::mem::take(&mut postings[term as usize]);
            let rarity = rarity(postings.len(), names.len());
            postings.iter_mut().for_each(|Posting { worth, .. }| *worth *= rarity / (*worth + SATURATION));
            postings.shrink_to_fit();
            (text, postings)
        });
        Self { terms: terms.collect(), names }
    }

    /// The best entries, from the best down: those that the query names, then by score, then in order.
    /// `meaning` has a number from 0 to 1 for each entry. Without it, an entry that shares no word is left out.
    pub(crate) fn search(&self, query: &str, meaning: Option<&[f32]>, limit: usize) -> Vec<usize> {
        let mut tallies = self.tally(query);
        if let Some(meaning) = meaning {
            let best = tallies.iter().fold(f32::MIN_POSITIVE, |best, tally| best.max(tally.score));
            for (Tally { score, .. }, meaning) in tallies.iter_mut().zip(meaning) {
                *score = BY_WORDS * *score / best + (1.0 - BY_WORDS) * meaning;
            }
        }
        let named = self.names.named_by(query).into_iter();
        let mut found: Vec<_> =
            named.map(|(at, naming)| (naming, std::mem::take(&mut tallies[at].score), at)).collect();
        let scored = tallies.iter().enumerate().filter(|(_, tally)| tally.score > 0.0);
        found.extend(scored.map(|(at, tally)| (Naming::None, tally.score, at)));

        type Found = (Naming, f32, usize);
        let better = |a: &Found, b: &Found| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2));
        if limit < found.len() {
            found.select_nth_unstable_by(limit, better);
            found.truncate(limit);
        }
        found.sort_unstable_by(better);
        found.into_iter().map(|(.., at)| at).collect()
    }

    /// The entries that someone who wrote this name may have meant: by spelling, then by its words.
    pub(crate) fn nearest(&self, name: &str, limit: usize) -> Vec<usize> {
        let mut nearest = Vec::new();
        for at in self.names.spelled_like(name).into_iter().chain(self.search(name, None, limit)) {
            if nearest.len() < limit && !nearest.contains(&at) {
                nearest.push(at);
            }
        }
        nearest
    }

    fn tally(&self, query: &str) -> Vec<Tally> {
        let Query { words, joined, fillers } = Query::new(query);
        let mut tallies = vec![Tally::default(); self.names.len()];
        let mut add = |term: u32, form: &str, weight: f32, finds: bool| {
            for posting in self.terms.get(form).into_iter().flatten() {
                let tally = &mut tallies[posting.entry as usize];
                let before = if tally.term == term { tally.added } else { 0.0 };
                if finds || tally.score > 0.0 {
                    let added = before.max(weight * posting.worth);
                    *tally = Tally { score: tally.score + (added - before), term, added };
                }
            }
        };
        let mut numbers = 1..;
        for ((word, &times), term) in words.iter().zip(&mut numbers) {
            let weight = 2.0 * times / (times + 1.0);
            add(term, word, weight, true);
            for form in self.related(word) {
                // A rare form such as `filezilla` must not count for more than `file` itself.
                add(term, form, weight * RELATED * (self.rarity(word) / self.rarity(form)).min(1.0), true);
            }
        }
        joined.iter().zip(&mut numbers).for_each(|(pair, term)| add(term, pair, JOINED, true));
        fillers.iter().zip(&mut numbers).for_each(|(word, term)| add(term, word, FILLER, words.is_empty()));
        tallies
    }

    fn rarity(&self, term: &str) -> f32 {
        rarity(self.terms.get(term).map_or(0, Vec::len), self.names.len())
    }

    fn related<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a str> {
        let shorter = word.char_indices().skip(SHORTEST_RELATED).map(|(end, _)| &word[..end]);
        let after = self.terms.range::<str, _>((Bound::Excluded(word), Bound::Unbounded));
        let longer = after.map(|(term, _)| term.as_str()).take_while(move |term| term.starts_with(word));
        shorter.chain(longer.take(if word.chars().count() < SHORTEST_RELATED { 0 } else { MOST_RELATED }))
    }
}

/// BM25's inverse document frequency, which is above zero.
fn rarity(having: usize, all: usize) -> f32 {
    (((all - having) as f32 + 0.5) / (having as f32 + 0.5)).ln_1p()
}

/// Numbers the terms. It remembers each spelling, so that a word is stemmed once.
#[derive(Default)]
struct Vocabulary {
    terms: HashMap<String, u32>,
    spellings: HashMap<String, (u32, bool)>,
}

impl Vocabulary {
    /// The number of the word's term, and whether the word is a filler.
    fn number(&mut self, word: &str) -> (u32, bool) {
        if let Some(&known) = self.spellings.get(word) {
            return known;
        }
        let (Term { text, is_filler }, next) = (Term::of(word), self.terms.len() as u32);
        let numbered = (*self.terms.entry(text).or_insert(next), is_filler);
        self.spellings.insert(word.to_owned(), numbered);
        numbered
    }
}

/// A query's terms, each once. They are kept in order, so that equal queries give equal sums.
#[derive(Default)]
struct Query {
    /// With how often each was said.
    words: BTreeMap<String, f32>,
    joined: Vec<String>,
    fillers: Vec<String>,
}

impl Query {
    fn new(text: &str) -> Self {
        let (mut query, mut before) = (Self::default(), String::new());
        each_word(text, |word| {
            match Term::of(word) {
                Term { text, is_filler: true } => query.fillers.push(text),
                Term { text, .. } => *query.words.entry(text).or_default() += 1.0,
            }
            if !before.is_empty() {
                before.push_str(word);
                query
                    .joined
                    .extend(Some(Term::of(&before)).filter(|pair| !pair.is_filler).map(|pair| pair.text));
            }
            word.clone_into(&mut before);
        });
        for terms in [&mut query.joined, &mut query.fillers] {
            terms.retain(|term| !query.words.contains_key(term));
            terms.sort_unstable();
            terms.dedup();
        }
        query
    }
}
