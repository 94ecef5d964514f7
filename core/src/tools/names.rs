//! Names that every provider accepts. A set of names maps to the same result in any order,
//! and the way back is a table, never a split on a separator.

use std::collections::{HashMap, HashSet};

use crate::hex::fingerprint;

/// What a provider allows in one kind of name.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rule {
    longest: usize,
    punctuation: &'static str,
    starts_like_identifier: bool,
}

/// `^[A-Za-z_][A-Za-z0-9_-]{0,62}$`, which OpenAI, Anthropic, Bedrock and Gemini all take.
pub(super) const TOOL: Rule = Rule { longest: 63, punctuation: "_-", starts_like_identifier: true };

/// `^[A-Za-z0-9_.-]{1,64}$`, Anthropic's rule for property keys.
pub(super) const PROPERTY: Rule = Rule { longest: 64, punctuation: "_.-", starts_like_identifier: false };

/// A wish for a name, by something that `identity` tells apart from every other.
#[derive(Debug)]
pub(super) struct Claim {
    pub wanted: String,
    pub identity: String,
}

impl Rule {
    pub(super) fn fits(self, name: &str) -> bool {
        name.len() <= self.longest && self.clean(name) == name
    }

    fn clean(self, name: &str) -> String {
        let allowed = |c: char| c.is_ascii_alphanumeric() || self.punctuation.contains(c);
        let mut clean: String = name.chars().map(|c| if allowed(c) { c } else { '_' }).collect();
        let bad_start = |c: char| self.starts_like_identifier && !c.is_ascii_alphabetic() && c != '_';
        if clean.chars().next().is_none_or(bad_start) {
            clean.insert(0, '_');
        }
        clean
    }

    /// The cleaned name, shortened in the middle to make room for eight digits of a hash.
    fn hashed(self, claim: &Claim, attempt: u32) -> String {
        let mut name = self.clean(&claim.wanted);
        let room = self.longest - 9;
        if name.len() > room {
            // The end of a name says more than the end of its prefix does.
            name.replace_range(room / 3..name.len() - (room - room / 3 - 1), "_");
        }
        format!("{name}_{}", fingerprint(&format!("{attempt}:{}", claim.identity), 4))
    }

    /// The name that `claim` has whenever its wish is contested.
    pub(super) fn fallback(self, claim: &Claim) -> String {
        self.hashed(claim, 0)
    }

    /// One name per claim. A name goes to the only claim that wants it as it stands, else to the only
    /// one that cleans to it. Every other claim gets a hash.
    pub(super) fn assign(self, claims: &[Claim]) -> Vec<String> {
        let cleaned: Vec<_> = claims.iter().map(|claim| self.clean(&claim.wanted)).collect();
        let mut demand = HashMap::<&str, (usize, usize)>::new();
        for (claim, clean) in claims.iter().zip(&cleaned) {
            let (exact, all) = demand.entry(clean).or_default();
            *exact += usize::from(claim.wanted == *clean);
            *all += 1;
        }
        let mut taken = HashSet::new();
        let mut names = vec![String::new(); claims.len()];
        let mut contested = Vec::new();
        for ((claim, clean), name) in claims.iter().zip(&cleaned).zip(&mut names) {
            let (exact, all) = demand.get(clean.as_str()).copied().unwrap_or_default();
            if clean.len() <= self.longest && (all == 1 || exact == 1 && claim.wanted == *clean) {
                name.clone_from(clean);
                taken.insert(clean.clone());
            } else {
                contested.push((claim, name));
            }
        }
        contested.sort_by(|(a, _), (b, _)| a.identity.cmp(&b.identity));
        for (claim, name) in contested {
            let mut attempts = (0..).map(|attempt| self.hashed(claim, attempt));
            *name = attempts.find(|hashed| taken.insert(hashed.clone())).unwrap_or_default();
        }
        names
    }
}

/// The tools to keep, by the names that a model sees. Case, `_` and `-` are ignored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AllowList(HashSet<String>);

impl AllowList {
    /// Each entry is a name, or several joined by commas. A list of no names keeps no tool.
    pub fn new(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut names = HashSet::new();
        for entry in entries {
            names.extend(entry.as_ref().split(',').map(loosely).filter(|name| !name.is_empty()));
        }
        Self(names)
    }

    /// Whether the list has this name.
    pub(super) fn allows(&self, name: &str) -> bool {
        self.0.contains(&loosely(name))
    }
}

fn loosely(name: &str) -> String {
    name.trim().chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn claim(server: &str, tool: &str) -> Claim {
        Claim { wanted: format!("{server}_{tool}"), identity: format!("{server:?}{tool:?}") }
    }

    #[test]
    fn a_name_that_fits_is_kept_even_beside_one_that_cleans_to_it() {
        let names = TOOL.assign(&[claim("fs", "a.b"), claim("fs", "a_b"), claim("1st", "x/y")]);
        assert_eq!(names, [&TOOL.fallback(&claim("fs", "a.b")), "fs_a_b", "_1st_x_y"]);
    }

    #[test]
    fn a_long_name_keeps_its_start_and_its_end() {
        let name = TOOL.fallback(&claim(&"server".repeat(20), "delete_everything"));
        assert!(name.len() == 63 && name.starts_with("serverserver") && name.contains("_delete_everything_"));
    }

    #[test]
    fn a_tool_named_after_a_hash_does_not_hide_the_hashed_one() {
        let squatter = Claim { wanted: TOOL.fallback(&claim("a", "b_c")), identity: "squatter".into() };
        let names = TOOL.assign(&[claim("a", "b_c"), claim("a_b", "c"), squatter]);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), 3);
    }

    #[test]
    fn the_allow_list_ignores_case_and_separators_and_splits_on_commas() {
        let list = AllowList::new(["FS-ReadFile, git_log", ""]);
        assert!(list.allows("fs_read_file") && list.allows("git-log"));
        assert!(!list.allows("fs_read") && !list.allows("_"));
    }

    proptest! {
        #[test]
        fn names_fit_differ_and_do_not_depend_on_order(
            tools in prop::collection::hash_set(("[a1_.é]{0,3}", "[a_./]{0,3}(x{60})?"), 0..40)
        ) {
            let mut claims: Vec<_> = tools.iter().map(|(server, tool)| claim(server, tool)).collect();
            let mut names = TOOL.assign(&claims);
            prop_assert!(names.iter().all(|name| TOOL.fits(name)));
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), claims.len());
            claims.reverse();
            names.reverse();
            prop_assert_eq!(TOOL.assign(&claims), names);
        }
    }
}
