//! Finds tools by name: the very name, the same letters, or nearly those.

use std::collections::HashMap;

use super::{Entry, start_of};

/// How many bytes of a wrong name are compared, which bounds the time that a comparison takes.
const LONGEST_COMPARED: usize = 128;

#[derive(Debug, Default)]
pub(super) struct Names {
    /// Each entry's name for a model, and its name on its server.
    written: Vec<[String; 2]>,
    by_letters: HashMap<String, Vec<usize>>,
}

/// How well a query names an entry. The best is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    None,
    /// Its letters and digits, with or without its server's.
    Letters,
    OriginalName,
    Name,
}

impl Names {
    pub(super) fn add(&mut self, entry: Entry) {
        let original = letters(&entry.original_name);
        for key in [letters(&entry.name), letters(&entry.server) + &original, original] {
            let entries = self.by_letters.entry(key).or_default();
            if entries.last() != Some(&self.written.len()) {
                entries.push(self.written.len());
            }
        }
        self.written.push([entry.name, entry.original_name]);
    }

    pub(super) fn len(&self) -> usize {
        self.written.len()
    }

    /// The entries that the whole query names, in their order.
    pub(super) fn named_by(&self, query: &str) -> Vec<(usize, Naming)> {
        let key = letters(query);
        let naming = |&at: &usize| match &self.written[at] {
            [name, _] if name == query.trim() => Some((at, Naming::Name)),
            [_, original] if original.trim() == query.trim() => Some((at, Naming::OriginalName)),
            _ => (!key.is_empty()).then_some((at, Naming::Letters)),
        };
        self.by_letters.get(&key).into_iter().flatten().filter_map(naming).collect()
    }

    /// The entries whose names need at most a quarter of their letters changed, the nearest first.
    pub(super) fn spelled_like(&self, name: &str) -> Vec<usize> {
        let wanted = letters(start_of(name, LONGEST_COMPARED));
        let most = wanted.len().div_ceil(4);
        let mut near = Vec::new();
        for (key, entries) in
            self.by_letters.iter().filter(|(key, _)| key.len().abs_diff(wanted.len()) <= most)
        {
            let distance = strsim::osa_distance(key, &wanted);
            near.extend(entries.iter().filter(|_| distance <= most).map(|&at| (distance, at)));
        }
        near.sort_unstable();
        near.into_iter().map(|(_, at)| at).collect()
    }
}

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
