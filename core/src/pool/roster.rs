//! Who is in a pool. Every change, whatever asks for it, goes through [`Roster::apply`], one at a time.
//! The roster only decides: it starts and stops nothing, and calls no handler.

use std::sync::Arc;

use indexmap::IndexMap;

use super::options::PoolOptions;
use crate::{Client, ClientOptions, Handler, State};

pub(super) struct Roster {
    /// The configured servers, and the defaults for every member.
    pub options: PoolOptions,
    /// Configured servers first, in their order, then added ones.
    pub members: IndexMap<String, Client>,
    pub handler: Option<Arc<dyn Handler>>,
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
                self.options.servers = servers;
                let configured = self.configured();
                let leaving = self.dismiss(|client| {
                    configured.get(client.name()).is_none_or(|(options, _)| options != client.options())
                });
                Plan { leaving, ..self.fill() }
            }
            Change::Restart(servers) => {
                servers.into_iter().for_each(|servers| self.options.servers = servers);
                Plan { leaving: self.dismiss(|_| true), ..self.fill() }
            }
            Change::Add(server) if self.is_taken(&server.name) => Plan::default(),
            Change::Add(server) => {
                let leaving = self.dismiss(|client| client.name() == server.name);
                let client = self.admit(self.options.complete(*server));
                self.members.insert(client.name().to_owned(), client.clone());
                Plan { leaving, starting: vec![client.unowned()], ..Plan::default() }
            }
            Change::Remove(name) => {
                Plan { leaving: self.dismiss(|client| client.name() == name), ..Plan::default() }
            }
            Change::Empty => Plan { leaving: self.dismiss(|_| true), ..Plan::default() },
        }
    }

    /// A server that failed to connect gives up its name.
    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.members.get(name).is_some_and(|client| client.was_ready() || client.state() == State::Connecting)
    }

    pub(super) fn has(&self, client: &Client) -> bool {
        self.members.get(client.name()).is_some_and(|member| member.id() == client.id())
    }

    /// The configured servers by name, with whether that name was repeated.
    fn configured(&self) -> IndexMap<String, (ClientOptions, bool)> {
        let mut servers = IndexMap::new();
        for server in &self.options.servers {
            let repeated = servers.contains_key(&server.name);
            servers.insert(server.name.clone(), (self.options.complete(server.clone()), repeated));
        }
        servers
    }

    fn fill(&mut self) -> Plan {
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
