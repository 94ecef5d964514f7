//! Keeps a pool's catalog, and sends a model's calls to the right server.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Pool, Step};
use crate::catalog::names::could_own;
use crate::catalog::{List, Patterns};
use crate::error::Delivery;
use crate::tools::{AllowList, Catalog};
use crate::{CallOptions, Client, Error, ErrorCode, Json, Result, State};

/// Once one server has listed a name, how long others with the same prefix get to contest it.
const RIVALS_WAIT: Duration = Duration::from_millis(250);

/// What a pool remembers about its tools and prompts.
#[derive(Debug)]
pub(super) struct Routing(Mutex<Table>);

impl Routing {
    pub(super) fn new(reserved: Vec<&'static str>) -> Self {
        Self(Table { reserved, ..Table::default() }.into())
    }

    /// The same restrictions, and one more.
    pub(super) fn narrowed(&self, granted: Patterns) -> Self {
        let Table { allowed, reserved, .. } = &*self.0.lock();
        let (allowed, reserved) = (allowed.clone(), reserved.clone());
        Self(Table { allowed, granted: Some(granted), reserved, ..Table::default() }.into())
    }
}

#[derive(Debug, Default)]
struct Table {
    allowed: Option<AllowList>,
    /// In a view, the only tools and prompts.
    granted: Option<Patterns>,
    /// The names of those of the pool's own tools that it offers.
    reserved: Vec<&'static str>,
    catalogs: [Arc<Catalog>; 4],
}

impl Pool {
    /// Hides every tool that `allowed` does not name from [`tools`](Self::tools) and
    /// [`call_tool`](Self::call_tool). The others keep their names.
    pub fn restrict_tools(&self, allowed: AllowList) {
        let mut table = self.0.routing.0.lock();
        (table.allowed, table.catalogs) = (Some(allowed), Default::default());
        self.0.changes.send_replace(());
    }

    /// Takes these names for good. A server's tool that has one of them gets its name with a hash.
    pub(crate) fn reserve(&self, names: &[&'static str]) {
        let mut table = self.0.routing.0.lock();
        for name in names {
            if !table.reserved.contains(name) {
                table.reserved.push(name);
                table.catalogs = Default::default();
                self.0.changes.send_replace(());
            }
        }
    }

    pub(crate) fn is_reserved(&self, name: &str) -> bool {
        self.0.routing.0.lock().reserved.contains(&name)
    }

    /// The tools of every connected server. Lists are fetched in parallel, when they are out of date.
    pub async fn tools(&self) -> Arc<Catalog> {
        let catalog = self.catalog(List::Tools).await;
        self.confirm_names(&catalog);
        catalog
    }

    /// Calls a tool by its name for a model, with the arguments that the model gave: an object, the text
    /// of one, or `null`. What was changed in the tool's schema is changed back in them.
    /// It also answers `search_tools`, `call_tool` and `read_result`.
    pub async fn call_tool(&self, name: &str, arguments: Json, options: &CallOptions) -> Result<Json> {
        let result = match self.builtin(name, options).await? {
            None => self.call_listed(name, arguments, options).await,
            Some(builtin) => match Box::pin(self.begin(builtin, arguments, options, None)).await? {
                Step::Answered(result) => return Ok(result),
                Step::Call { name, arguments } => {
                    let outcome = Box::pin(self.call_listed(&name, arguments.clone(), options)).await;
                    Box::pin(self.advise(&name, arguments, outcome)).await
                }
            },
        };
        self.mark_if_long(result?, None)
    }

    pub(crate) fn mark_if_long(&self, result: Json, owner: Option<&str>) -> Result<Json> {
        match &self.0.budget {
            Some(budget) => budget.mark(result, owner),
            None => Ok(result),
        }
    }

    async fn call_listed(&self, name: &str, arguments: Json, options: &CallOptions) -> Result<Json> {
        let catalog =
            self.catalog_with(List::Tools, name, options).await.map_err(|error| error.on_tool(name))?;
        let tool = catalog.get(name).ok_or_else(|| not_found(name, self))?;
        tool.client().route(tool.original_name(), arguments, true, options).await
    }

    pub(crate) async fn catalog(&self, list: List) -> Arc<Catalog> {
        let options = CallOptions::default();
        join_all(self.clients().iter().map(|client| client.survey(list, &options))).await;
        self.snapshot(list)
    }

    /// A catalog that has `name` if any server does. It fails if one that might could not be asked.
    pub(crate) async fn catalog_with(
        &self,
        list: List,
        name: &str,
        options: &CallOptions,
    ) -> Result<Arc<Catalog>> {
        let catalog = self.0.routing.0.lock().catalogs[list as usize].clone();
        let is_member =
            |client: &Client| self.client(client.name()).is_some_and(|now| now.id() == client.id());
        if catalog.get(name).is_some_and(|tool| is_member(tool.client())) {
            return Ok(catalog);
        }
        // A call's headers and metadata are meant for one server, so only its limits apply to the rest.
        let CallOptions { timeout, max_total_timeout, .. } = *options;
        let options = CallOptions { timeout, max_total_timeout, ..CallOptions::default() };
        self.look_for(list, name, &options).await
    }

    /// Waits only for the servers whose prefix the name has, and not for long after one has it.
    fn look_for<'a>(
        &'a self,
        list: List,
        name: &'a str,
        options: &'a CallOptions,
    ) -> BoxFuture<'a, Result<Arc<Catalog>>> {
        Box::pin(async move {
            let mut clients = self.members();
            clients.retain(|client| client.was_ready() || client.is_coming());
            let (rivals, others): (Vec<_>, Vec<_>) =
                clients.iter().partition(|client| could_own(client.namespace(), name));
            // Their lists will be wanted soon, and a survey goes on with nobody waiting.
            for client in others.into_iter().filter(|client| client.state() == State::Ready) {
                client.survey(list, options).now_or_never();
            }
            let mut surveys: FuturesUnordered<_> = rivals
                .into_iter()
                .map(|client| async move { (client, self.ask(client, list, name, options).await) })
                .collect();
            let mut doubt = None;
            while let Some((client, listed)) = surveys.next().await {
                if self.snapshot(list).get(name).is_some() {
                    let _ = timeout(RIVALS_WAIT, surveys.count()).await;
                    return Ok(self.snapshot(list));
                }
                let is_unsure = |error: &Error| {
                    error.code() == ErrorCode::Timeout || client.shelf(list).listing.is_none()
                };
                doubt = doubt.or(listed.err().filter(is_unsure).map(|error| {
                    Delivery::NotSent.mark(
                        error.context(format_args!("cannot tell if server {:?} has {name}", client.name())),
                    )
                }));
            }
            let is_replaced = |client: &Client| {
                self.0.roster.lock().members.get(client.name()).is_some_and(|now| now.id() != client.id())
            };
            if clients.iter().any(is_replaced) {
                return self.look_for(list, name, options).await;
            }
            doubt.map_or_else(|| Ok(self.snapshot(list)), Err)
        })
    }

    /// Lists a server that may have `name`. During a reload it may still be on its way, and if it then
    /// fails to connect it has no tools. A borrowed catalogue cannot rule a name out, so that starts it.
    async fn ask(&self, client: &Client, list: List, name: &str, options: &CallOptions) -> Result<()> {
        let limits = [options.timeout, options.max_total_timeout];
        let limit = limits.into_iter().flatten().min().unwrap_or_else(|| client.options().request_timeout());
        let started = timeout(limit, async {
            client.arrived().await;
            let is_meant = !client.namespace().is_empty();
            if client.has_borrowed_catalog() && is_meant && self.snapshot(list).get(name).is_none() {
                let _ = client.connect().await;
            }
        });
        started
            .await
            .map_err(|_| Error::new(ErrorCode::Timeout, "it is still starting").on_server(client.name()))?;
        if client.was_ready() { client.survey(list, options).await.map(drop) } else { Ok(()) }
    }

    /// The catalog of what each server last listed. It is the same object for as long as nothing changes.
    fn snapshot(&self, list: List) -> Arc<Catalog> {
        let clients = self.clients();
        let Table { allowed, granted, reserved, catalogs } = &mut *self.0.routing.0.lock();
        let shelves: Vec<_> = clients.iter().map(|client| client.shelf(list)).collect();
        let catalog = &mut catalogs[list as usize];
        if !catalog.is_of(&shelves, &clients) {
            *catalog = Arc::new(match list {
                List::Tools => Catalog::new(shelves, clients, allowed.as_ref(), granted.as_ref(), reserved),
                _ => Catalog::new(shelves, clients, None, granted.as_ref(), &[]),
            });
        }
        catalog.clone()
    }
}

pub(super) fn not_found(name: &str, pool: &Pool) -> Error {
    let hint = match (pool.clients().is_empty(), pool.failures().first()) {
        (false, _) => String::new(),
        (true, None) => " (no server of this pool is connected)".into(),
        (true, Some((server, cause))) => format!(" (no server of this pool is connected; {server}: {cause})"),
    };
    Error::new(ErrorCode::ToolNotFound, format!("Tool not found: {name}{hint}"))
        .with_detail("toolName", name)
        .on_tool(name)
}
