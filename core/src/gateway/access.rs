//! Which names a caller may use, by the rules in force.

use std::collections::HashSet;

use crate::catalog::Patterns;
use crate::config::{ANY_USER, AccessRule, GatewayConfig};
use crate::server::User;

#[derive(Debug, PartialEq)]
pub(super) struct Rules {
    list: Option<Vec<AccessRule>>,
    /// Every user, unless an issuer can vouch for others.
    known: Option<HashSet<String>>,
    pub has_users: bool,
}

impl Rules {
    pub(super) fn new(settings: &GatewayConfig) -> Self {
        let known = settings.auth.is_none().then(|| settings.users.keys().cloned().collect());
        Self { list: settings.access.clone(), known, has_users: settings.has_users() }
    }

    pub(super) fn granted(&self, user: Option<&User>) -> Patterns {
        if user.zip(self.known.as_ref()).is_some_and(|(user, known)| !known.contains(user.name())) {
            return Patterns::new([]);
        }
        let Some(rules) = &self.list else { return Patterns::new(["*"]) };
        let matching = rules.iter().filter(|rule| applies(rule, user));
        Patterns::new(matching.flat_map(|rule| &rule.tools).map(String::as_str))
    }

    /// Each scope that a rule asks for.
    pub(super) fn scopes(&self) -> Vec<String> {
        let scopes = self.list.iter().flatten().flat_map(|rule| rule.scopes.iter().flatten());
        scopes.cloned().collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

/// A caller with no name meets only a rule that asks for neither users nor scopes.
fn applies(rule: &AccessRule, user: Option<&User>) -> bool {
    let is_named = |names: &Vec<String>| {
        user.is_some_and(|user| names.iter().any(|name| name == ANY_USER || name == user.name()))
    };
    let has_scopes = |scopes: &Vec<String>| {
        user.is_some_and(|user| scopes.iter().all(|scope| user.scopes().contains(scope)))
    };
    rule.users.as_ref().is_none_or(is_named) && rule.scopes.as_ref().is_none_or(has_scopes)
}
