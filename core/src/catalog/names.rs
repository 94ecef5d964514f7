//! The names that tools and their arguments are shown under.
//!
//! Providers accept only short names of a few characters, and two servers may want the same one. A name
//! that is acceptable and unique is kept. Any other gets eight digits of a hash, so it is the same in
//! every run and whatever the order of the servers. The way back is always a table: a name is never
//! split at a separator, which a server's own name may hold.

use std::collections::{HashMap, HashSet};

use crate::hex::fingerprint;

/// The room that `_` and the hash take at the end of a name.
const SUFFIX: usize = 9;

/// `{namespace}_{name}`, or just the name where the namespace is empty.
pub(crate) fn prefixed(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}_{name}") }
}

/// `{server}__{name}`, as `indusagi.interop` names a tool.
pub fn qualify(server: &str, name: &str) -> String {
    format!("{server}__{name}")
}

/// Whether a tool in this namespace could be shown as `name`, so that its server is worth asking.
pub(crate) fn could_own(namespace: &str, name: &str) -> bool {
    let start = TOOL.clean(&prefixed(namespace, ""));
    namespace.is_empty() || name.starts_with(&start[..start.len().min(TOOL.kept_start())])
}

/// What a provider allows in one kind of name.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rule {
    longest: usize,
    punctuation: &'static str,
    starts_like_identifier: bool,
}

/// `^[A-Za-z_][A-Za-z0-9_-]{0,62}$`, which OpenAI, Anthropic, Bedrock and Gemini all take.
pub(crate) const TOOL: Rule = Rule { longest: 63, punctuation: "_-", starts_like_identifier: true };

/// `^[A-Za-z0-9_.-]{1,64}$`, Anthropic's rule for property keys.
pub(crate) const PROPERTY: Rule = Rule { longest: 64, punctuation: "_.-", starts_like_identifier: false };

/// Something that needs a name.
#[derive(Debug)]
pub(crate) struct Claim {
    /// The name that it would have if there were no rules.
    pub wanted: String,
    /// Text that no other claim has, from which its hash is made.
    pub identity: String,
}

impl Rule {
    pub(crate) fn fits(self, name: &str) -> bool {
        name.len() <= self.longest && self.clean(name) == name
    }

    /// Replaces each character that the rule forbids with `_`.
    pub(super) fn clean(self, name: &str) -> String {
        let allowed = |c: char| c.is_ascii_alphanumeric() || self.punctuation.contains(c);
        let mut clean: String = name.chars().map(|c| if allowed(c) { c } else { '_' }).collect();
        let bad_start = |c: char| self.starts_like_identifier && !c.is_ascii_alphabetic() && c != '_';
        if clean.chars().next().is_none_or(bad_start) {
            clean.insert(0, '_');
        }
        clean
    }

    /// A name that is too long is shortened in the middle. This many characters of its start stay, and
    /// twice as many of its end, which is the tool's own name and says more than the server's does.
    fn kept_start(self) -> usize {
        (self.longest - SUFFIX) / 3
    }

    /// The cleaned name with a hash. `attempt` changes the hash, in case a tool has that very name.
    fn hashed(self, claim: &Claim, attempt: u32) -> String {
        let mut name = self.clean(&claim.wanted);
        let (room, start) = (self.longest - SUFFIX, self.kept_start());
        if name.len() > room {
            name.replace_range(start..name.len() - (room - start - 1), "_");
        }
        format!("{name}_{}", fingerprint(&format!("{attempt}:{}", claim.identity), 4))
    }

    /// The name that `claim` gets whenever it cannot have the one that it wants.
    pub(crate) fn fallback(self, claim: &Claim) -> String {
        self.hashed(claim, 0)
    }

    /// One name for each claim, in the same order. If `a_b` and `a.b` are both wanted, `a_b` keeps its name
    /// because it needed no cleaning, and `a.b` gets a hash. If two claims have an equal right, both do.
    pub(crate) fn assign(self, claims: &[Claim]) -> Vec<String> {
        let cleaned: Vec<_> = claims.iter().map(|claim| self.clean(&claim.wanted)).collect();
        // For each cleaned name: how many claims want exactly that, and how many clean to it.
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
    pub(crate) fn allows(&self, name: &str) -> bool {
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
            tools in prop::collection::hash_set(("[a1_.é]{0,3}(s{40})?", "[a_./]{0,3}(x{60})?"), 0..40)
        ) {
            let mut claims: Vec<_> = tools.iter().map(|(server, tool)| claim(server, tool)).collect();
            let mut names = TOOL.assign(&claims);
            prop_assert!(names.iter().all(|name| TOOL.fits(name)));
            prop_assert!(tools.iter().zip(&names).all(|((server, _), name)| could_own(server, name)));
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), claims.len());
            claims.reverse();
            names.reverse();
            prop_assert_eq!(TOOL.assign(&claims), names);
        }
    }
}
