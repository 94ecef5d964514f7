//! Queries and tools' texts, through the index.

use std::collections::HashSet;

use crate::search::{Entry, Index};

const LIMIT: usize = 3;

/// The first line is a query, and each other one a tool's name and description. No tool is found twice,
/// none past the limit, and a tool's own name finds it.
pub fn search(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.lines();
    let query = lines.next().unwrap_or_default();
    let tools: Vec<_> = lines.map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
    let index = Index::new(tools.iter().enumerate().map(|(at, (name, description))| Entry {
        name: format!("tool{at}"),
        original_name: (*name).into(),
        description: (*description).into(),
        ..Entry::default()
    }));

    for found in [index.search(query, None, LIMIT), index.nearest(query, LIMIT)] {
        let distinct: HashSet<_> = found.iter().filter(|at| **at < tools.len()).collect();
        assert!(found.len() <= LIMIT && distinct.len() == found.len());
    }
    if let Some(last) = tools.len().checked_sub(1) {
        assert_eq!(index.search(&format!("tool{last}"), None, 1), [last]);
    }
}
