//! opencode's `tools` and `permission`, which stand outside the entries, as one server's filter.
//! They name a tool `{server}_{tool}`, with `*` and `?`, and the last rule that matches it wins.

use indexmap::IndexSet;

use super::{Members, literal, present};
use crate::Json;
use crate::catalog::patterns::{is_pattern, matches};
use crate::config::keys;
use crate::config::report::Flaw;

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Allow,
    Ask,
    Deny,
}

struct Rule {
    /// The key that it stands under.
    key: &'static str,
    pattern: String,
    effect: Effect,
}

pub(super) struct Rules {
    general: Vec<Rule>,
    of_agents: Vec<Rule>,
}

#[derive(Default)]
pub(super) struct Filter {
    /// `None` is every tool.
    included: Option<IndexSet<String>>,
    excluded: IndexSet<String>,
    warnings: Vec<Flaw>,
}

impl Rules {
    pub(super) fn of(root: &Json) -> Self {
        let agents = root.pick(["agent", "agents"]).into_iter().flatten().flat_map(|all| all.members());
        Self { general: rules(root), of_agents: agents.flat_map(|(_, agent)| rules(&agent)).collect() }
    }

    pub(super) fn for_server(&self, name: &str) -> Filter {
        let mut filter = Filter::default();
        for rule in &self.general {
            rule.tools_of(name).into_iter().for_each(|tools| filter.apply(rule, tools));
        }
        let is_for_it = |rule: &Rule| !rule.pattern.starts_with('*') && !rule.tools_of(name).is_empty();
        if self.of_agents.iter().any(is_for_it) {
            filter
                .warnings
                .push(Flaw::at("agent", "has rules for this server's tools, which are not applied"));
        }
        filter
    }
}

fn rules(settings: &Json) -> Vec<Rule> {
    let [tools, permission, list] =
        settings.pick(["tools", "permission", "permissions"]).map(Option::unwrap_or_default);
    let listed = list.elements().into_iter().filter_map(|rule| {
        Some(("permissions", rule.get("action")?.text()?.into_owned(), rule.get("effect")?))
    });
    let for_all = permission.is_string().then(|| ("*".to_owned(), permission.clone()));
    let permitted = for_all.into_iter().chain(present(&permission));
    let written = (present(&tools).map(|(pattern, value)| ("tools", pattern, value)))
        .chain(permitted.map(|(pattern, value)| ("permission", pattern, value)))
        .chain(listed);
    let rule = |(key, pattern, value): (&'static str, String, Json)| {
        let effect = match value.get("*").unwrap_or(value).as_str() {
            "true" | r#""allow""# => Effect::Allow,
            "false" | r#""deny""# => Effect::Deny,
            _ => Effect::Ask,
        };
        Rule { key, pattern, effect }
    };
    written.map(rule).collect()
}

impl Rule {
    /// What is left of the pattern after the server's prefix, in each way that it can match that.
    fn tools_of(&self, server: &str) -> Vec<&str> {
        if self.key == "tools" && self.pattern == server {
            return vec!["*"];
        }
        let is_kept = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        let prefix = format!("{}_", server.replace(|letter| !is_kept(letter), "_"));
        let rests = self.pattern.char_indices().filter(|(at, letter)| {
            // A `*` may stand for the end of the prefix and the start of the tool's name.
            let start = &self.pattern[..at + usize::from(*letter == '*')];
            let is_covered = self.pattern[..*at].ends_with('*');
            !is_covered && (matches(start, &prefix) || matches(start, &format!("{server}_")))
        });
        let rests: Vec<_> = rests.map(|(at, _)| &self.pattern[at..]).collect();
        if rests.iter().any(|rest| rest.bytes().all(|byte| byte == b'*')) { vec!["*"] } else { rests }
    }
}

impl Filter {
    fn apply(&mut self, rule: &Rule, tools: &str) {
        let field = format!("{}.{}", rule.key, rule.pattern);
        if tools == "*" {
            *self = Self { included: (rule.effect == Effect::Deny).then(IndexSet::new), ..Self::default() };
        } else if rule.effect == Effect::Deny {
            self.excluded.insert(tools.to_owned());
        } else {
            self.excluded.retain(|name| name != tools && (is_pattern(name) || !matches(tools, name)));
            let stays_withheld = if is_pattern(tools) {
                self.included.is_some() || self.excluded.iter().any(|pattern| matches(pattern, tools))
            } else {
                self.included.iter_mut().for_each(|included| _ = included.insert(tools.to_owned()));
                self.excluded.iter().any(|pattern| matches(pattern, tools))
            };
            if stays_withheld {
                let why = "cannot undo an earlier pattern here, so those tools stay withheld";
                self.warnings.push(Flaw::at(&field, why));
            }
        }
        self.warnings.extend((rule.effect == Effect::Ask).then(|| Flaw::at(field, keys::NOBODY_IS_ASKED)));
    }

    /// Unless there is something to say about it, such a server need not start.
    pub(super) fn withholds_all(&self) -> bool {
        self.included.as_ref().is_some_and(IndexSet::is_empty) && self.warnings.is_empty()
    }

    pub(super) fn write(self, members: &mut Members, warnings: &mut Vec<Flaw>) {
        let list = |names: IndexSet<String>| Json::array(names.iter().map(|name| Json::of(&literal(name))));
        members.extend(self.included.map(|names| ("includeTools".to_owned(), list(names))));
        if !self.excluded.is_empty() {
            let own = members.get("excludeTools").map(Json::elements).unwrap_or_default();
            let all = own.into_iter().chain(list(self.excluded).elements());
            members.insert("excludeTools".to_owned(), Json::array(all));
        }
        warnings.extend(self.warnings);
    }
}
