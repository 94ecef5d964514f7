//! Who is in a pool. Every change, whatever asks for it, goes through [`Roster::apply`], one at a time.
//! The roster only decides: it starts and stops nothing, and calls no handler.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Shared};
use indexmap::IndexMap;

use super::options::PoolOptions;
use crate::{Client, ClientOptions, Handler, State};

#[derive(Default)]
pub(super) struct Roster {
    /// The configured servers, and the defaults for every member.
    pub options: PoolOptions,
    /// Configured servers first, in their order, then added ones.
    pub members: IndexMap<String, Client>,
    /// Servers that were let go, by name, each with a future that ends when it has gone.
    pub departing: Vec<(String, Shared<BoxFuture<'static, ()>>)>,
    pub handler: Option<Arc<dyn Handler>>,
    /// The servers whose options a watched file has set.
    pub from_files: HashSet<String>,
    /// The configured servers are meant to run: it has been filled, and not emptied since.
    pub is_running: bool,
    /// It is behind a gateway whose callers have names.
    pub has_users: bool,
}

pub(super) enum Change {
    /// Admits the configured servers that are missing.
    Fill,
    /// Configures this list, and keeps the members that it leaves as they are.
    Replace(Vec<ClientOptions>),
    /// Configures this list, if there is one, and keeps no member.
    Restart(Option<Vec<ClientOptions>>),
    /// Admits one server, unless its name is taken.
    Add(Box<ClientOptions>),
    Remove(String),
    Empty,
    /// Changes the configured list as a watched file was changed, and touches no other server.
    Amend(Vec<Edit>),
}

/// What became of one entry of a watched file.
pub(super) enum Edit {
    Added(Box<ClientOptions>),
    /// Before and after.
    Changed(Box<[ClientOptions; 2]>),
    Removed(String),
}

impl Edit {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Added(server) => &server.name,
            Self::Changed(versions) => &versions[1].name,
            Self::Removed(name) => name,
        }
    }
}

/// What a change leaves to be done.
#[derive(Default)]
pub(super) struct Plan {
    pub leaving: Vec<Client>,
    /// Members to connect, if they are not connected.
    pub starting: Vec<Client>,
    /// New members whose name is configured more than once.
    pub repeated: Vec<Client>,
}

impl Roster {
    pub(super) fn apply(&mut self, change: Change) -> Plan {
        match change {
            Change::Fill => self.fill(),
            Change::Replace(servers) => {
                self.configure(servers);
                let configured = self.configured();
                let leaving = self.dismiss(|client| {
                    configured.get(client.name()).is_none_or(|(options, _)| options != client.options())
                });
                Plan { leaving, ..self.fill() }
            }
            Change::Restart(servers) => {
                servers.into_iter().for_each(|servers| self.configure(servers));
                Plan { leaving: self.dismiss(|_| true), ..self.fill() }
            }
            Change::Add(server) if server.is_off() || self.is_taken(&server.name) => Plan::default(),
            Change::Add(server) => {
                self.from_files.remove(&server.name);
                let leaving = self.dismiss(|client| client.name() == server.name);
                let client = self.admit(self.options.complete(*server));
                self.members.insert(client.name().to_owned(), client.clone());
                Plan { leaving, starting: vec![client.unowned()], ..Plan::default() }
            }
            Change::Remove(name) => {
                Plan { leaving: self.dismiss(|client| client.name() == name), ..Plan::default() }
            }
            Change::Empty => {
                self.is_running = false;
                Plan { leaving: self.dismiss(|_| true), ..Plan::default() }
            }
            Change::Amend(edits) => {
                let mut plan = Plan::default();
                edits.into_iter().for_each(|edit| self.amend(edit, &mut plan));
                plan
            }
        }
    }

    /// A server that failed to connect gives up its name.
    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.members.get(name).is_some_and(|client| client.was_ready() || client.is_coming())
    }

    pub(super) fn has(&self, client: &Client) -> bool {
        self.members.get(client.name()).is_some_and(|member| member.id() == client.id())
    }

    /// Whether a client is still a member, and one that runs itself.
    pub(super) fn starts(&self, client: &Client) -> bool {
        self.has(client) && !(self.has_users && client.options().per_user == Some(true))
    }

    fn configure(&mut self, servers: Vec<ClientOptions>) {
        self.options.servers = servers;
        self.from_files.clear();
    }

    fn amend(&mut self, edit: Edit, plan: &mut Plan) {
        let (name, servers) = (edit.name().to_owned(), &mut self.options.servers);
        let (before, after) = match edit {
            Edit::Added(server) => (ClientOptions::default(), *server),
            Edit::Changed(versions) => <(_, _)>::from(*versions),
            Edit::Removed(_) => {
                servers.retain(|server| server.name != name);
                self.from_files.remove(&name);
                return plan.leaving.extend(self.members.shift_remove(&name));
            }
        };
        let (member, at) = (self.members.get(&name), servers.iter().rposition(|server| server.name == name));
        let own = at.map(|at| &servers[at]).or(member.map(Client::options));
        let edited = own.map_or_else(|| after.clone(), |own| own.edited_as(&before, &after));
        match at {
            Some(at) => servers[at] = edited.clone(),
            None => servers.push(edited.clone()),
        }
        self.from_files.insert(name.clone());
        let options = self.options.complete(edited);
        if options.is_off() {
            plan.leaving.extend(self.members.shift_remove(&name));
        } else if member.map_or(self.is_running, |member| *member.options() != options) {
            let client = self.admit(options);
            plan.starting.push(client.unowned());
            plan.leaving.extend(self.members.insert(name, client));
        }
    }

    /// The configured servers that are not turned off, by name, with whether that name was repeated.
    fn configured(&self) -> IndexMap<String, (ClientOptions, bool)> {
        let mut servers = IndexMap::new();
        for server in &self.options.servers {
            let repeated = servers.contains_key(&server.name);
            servers.insert(server.name.clone(), (self.options.complete(server.clone()), repeated));
        }
        servers.retain(|_, (server, _)| !server.is_off());
        servers
    }

    fn fill(&mut self) -> Plan {
        self.is_running = true;
        let (mut others, mut plan) = (std::mem::take(&mut self.members), Plan::default());
        for (name, (options, repeated)) in self.configured() {
            let client = others.shift_remove(&name).unwrap_or_else(|| self.admit(options));
            plan.repeated.extend((repeated && client.state() == State::Idle).then(|| client.unowned()));
            self.members.insert(name, client);
        }
        self.members.extend(others);
        Plan { starting: self.members.values().map(Client::unowned).collect(), ..plan }
    }

    fn admit(&self, options: ClientOptions) -> Client {
        let client = Client::new(options);
        self.handler.clone().into_iter().for_each(|handler| client.set_handler(handler));
        client
    }

    fn dismiss(&mut self, leaves: impl Fn(&Client) -> bool) -> Vec<Client> {
        self.members.extract_if(.., |_, client| leaves(client)).map(|(_, client)| client).collect()
    }
}
