//! Questions put to every server of a pool at once.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde::Serialize;

use super::Pool;
use crate::catalog::List;
use crate::options::field::is_default;
use crate::{CallOptions, Client, Level, Listing, State};

/// One server in [`Pool::status`]. A count is `None` if it is not connected or that listing failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name.
    pub name: String,
    /// Whether calls can be made.
    pub connected: bool,
    /// Whether it is waiting for a request to start it. The counts then come from its catalogue.
    #[serde(skip_serializing_if = "is_default")]
    pub dormant: bool,
    /// Its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_count: Option<usize>,
    /// Its resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_count: Option<usize>,
    /// Its prompts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_count: Option<usize>,
}

impl Pool {
    /// The state and counts of each of [`Pool::clients`].
    pub async fn status(&self, options: &CallOptions) -> Vec<ServerStatus> {
        join_all(self.clients().into_iter().map(|client| async move {
            let (connected, mut counts) = (client.connected(), [None; 3]);
            if connected {
                let survey = |list| client.survey(list, options);
                let lists = tokio::join!(survey(List::Tools), survey(List::Resources), survey(List::Prompts));
                counts = [lists.0, lists.1, lists.2].map(|list| list.ok().map(|list| list.len()));
            }
            let [tool_count, resource_count, prompt_count] = counts;
            ServerStatus {
                name: client.name().to_owned(),
                connected,
                dormant: client.state() == State::Dormant,
                tool_count,
                resource_count,
                prompt_count,
            }
        }))
        .await
    }

    /// Each connected server's tools. A listing that fails is logged and counts as empty.
    pub async fn list_all_tools(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(List::Tools, options).await
    }

    /// Each connected server's resources.
    pub async fn list_all_resources(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(List::Resources, options).await
    }

    /// Each connected server's prompts.
    pub async fn list_all_prompts(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(List::Prompts, options).await
    }

    pub(crate) async fn list_all(&self, list: List, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        let mut clients = self.clients();
        clients.retain(Client::connected);
        let listings = join_all(clients.iter().map(|client| client.survey(list, options))).await;
        let named = clients.iter().zip(listings).map(|(client, listing)| {
            let logged = listing.inspect_err(|error| {
                client.host().log(Level::Error, format_args!("Listing failed: {error}"))
            });
            (client.name().to_owned(), logged.unwrap_or_default())
        });
        named.collect()
    }
}
