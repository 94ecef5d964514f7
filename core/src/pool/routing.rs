//! Keeps a pool's catalog, and sends a model's calls to the right server.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::Pool;
use crate::tools::{AllowList, Catalog, Shelf};
use crate::{CallOptions, Client, Error, ErrorCode, Json, Result, State};

/// What a pool remembers about its tools.
#[derive(Debug, Default)]
pub(super) struct Routing(Mutex<Table>);

#[derive(Debug, Default)]
struct Table {
    allowed: Option<AllowList>,
    catalogs: [Arc<Catalog>; 2],
}

/// What a catalog lists. A gateway's prompts need unique names as much as its tools do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Tools,
    Prompts,
}

impl Table {
    fn rebuild(&mut self, kind: Kind, shelves: Vec<Shelf>) {
        let allowed = self.allowed.as_ref().filter(|_| kind == Kind::Tools);
        self.catalogs[kind as usize] = Arc::new(Catalog::new(shelves, allowed));
    }
}

impl Pool {
    /// Hides every tool that `allowed` does not name from [`tools`](Self::tools) and
    /// [`call_tool`](Self::call_tool). The others keep their names.
    pub fn restrict_tools(&self, allowed: AllowList) {
        let mut table = self.0.routing.0.lock();
        table.allowed = Some(allowed);
        let shelves = table.catalogs[Kind::Tools as usize].shelves.clone();
        table.rebuild(Kind::Tools, shelves);
    }

    /// The tools of every connected server. Lists are fetched in parallel, when they are out of date.
    pub async fn tools(&self) -> Arc<Catalog> {
        self.catalog(Kind::Tools, &CallOptions::default()).await
    }

    /// Calls a tool by its name for a model, with the arguments that the model gave: an object, the text
    /// of one, or `null`. What was changed in the tool's schema is changed back in them.
    pub async fn call_tool(&self, name: &str, arguments: Json, options: &CallOptions) -> Result<Json> {
        let catalog = self.catalog_with(Kind::Tools, name, options).await;
        let tool = catalog.get(name).ok_or_else(|| not_found(name, self))?;
        tool.client().call_tool(tool.original_name(), tool.arguments(arguments)?, options).await
    }

    /// The last catalog if it leads from `name` to a current member, else a new one.
    pub(crate) async fn catalog_with(&self, kind: Kind, name: &str, options: &CallOptions) -> Arc<Catalog> {
        let catalog = self.0.routing.0.lock().catalogs[kind as usize].clone();
        let is_member =
            |client: &Client| self.client(client.name()).is_some_and(|now| now.id() == client.id());
        if catalog.get(name).is_some_and(|tool| is_member(tool.client())) {
            return catalog;
        }
        // A call's headers and metadata are meant for one server, so only its timeout applies to all.
        Box::pin(self.catalog(kind, &CallOptions { timeout: options.timeout, ..CallOptions::default() }))
            .await
    }

    pub(crate) async fn catalog(&self, kind: Kind, options: &CallOptions) -> Arc<Catalog> {
        let before = self.0.routing.0.lock().catalogs[kind as usize].clone();
        let known: HashMap<_, _> = before.shelves.iter().map(|shelf| (shelf.client.id(), shelf)).collect();
        let listing = self.clients().into_iter().map(|client| {
            let last = known.get(&client.id()).map(|shelf| shelf.listing.clone());
            async move {
                let listed = match (client.state(), &last) {
                    // Calls wait for a server that is on its way back, so its tools stay on offer.
                    (State::Reconnecting, Some(last)) => Ok(last.clone()),
                    _ if kind == Kind::Prompts => client.list_prompts(options).await,
                    _ => client.list_tools(options).await,
                };
                let failure = listed.as_ref().err().cloned();
                Shelf { client, listing: listed.ok().or(last).unwrap_or_default(), failure }
            }
        });
        let shelves = join_all(listing.collect::<Vec<_>>()).await;

        let mut table = self.0.routing.0.lock();
        let same = |(old, new): (&Shelf, &Shelf)| {
            Arc::ptr_eq(&old.listing, &new.listing) && old.failure == new.failure
        };
        let old = &table.catalogs[kind as usize].shelves;
        if old.len() != shelves.len() || !old.iter().zip(&shelves).all(same) {
            table.rebuild(kind, shelves);
        }
        table.catalogs[kind as usize].clone()
    }
}

fn not_found(name: &str, pool: &Pool) -> Error {
    let hint = match (pool.clients().is_empty(), pool.failures().first()) {
        (false, _) => String::new(),
        (true, None) => " (no server of this pool is connected)".into(),
        (true, Some((server, cause))) => format!(" (no server of this pool is connected; {server}: {cause})"),
    };
    Error::new(ErrorCode::ToolNotFound, format!("Tool not found: {name}{hint}"))
        .with_detail("toolName", name)
        .on_tool(name)
}
