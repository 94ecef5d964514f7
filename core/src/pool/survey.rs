//! Questions put to every server of a pool at once.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde::Serialize;

use super::Pool;
use crate::{CallOptions, Client, Level, Listing, Result};

/// One server in [`Pool::status`]. A count is `None` if it is not connected or that listing failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name.
    pub name: String,
    /// Whether calls can be made.
    pub connected: bool,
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
                let lists = tokio::join!(
                    client.list_tools(options),
                    client.list_resources(options),
                    client.list_prompts(options)
                );
                counts = [lists.0, lists.1, lists.2].map(|list| list.ok().map(|list| list.len()));
            }
            let [tool_count, resource_count, prompt_count] = counts;
            ServerStatus {
                name: client.name().to_owned(),
                connected,
                tool_count,
                resource_count,
                prompt_count,
            }
        }))
        .await
    }

    /// Each connected server's tools. A listing that fails is logged and counts as empty.
    pub async fn list_all_tools(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(|client| async move { client.list_tools(options).await }).await
    }

    /// Each connected server's resources.
    pub async fn list_all_resources(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(|client| async move { client.list_resources(options).await }).await
    }

    /// Each connected server's prompts.
    pub async fn list_all_prompts(&self, options: &CallOptions) -> IndexMap<String, Arc<Listing>> {
        self.list_all(|client| async move { client.list_prompts(options).await }).await
    }

    pub(crate) async fn list_all<F>(&self, list: impl Fn(Client) -> F) -> IndexMap<String, Arc<Listing>>
    where
        F: Future<Output = Result<Arc<Listing>>>,
    {
        let mut clients = self.clients();
        clients.retain(Client::connected);
        let listings = join_all(clients.iter().cloned().map(list).collect::<Vec<_>>()).await;
        let named = clients.iter().zip(listings).map(|(client, listing)| {
            let logged = listing.inspect_err(|error| {
                client.host().log(Level::Error, format_args!("Listing failed: {error}"))
            });
            (client.name().to_owned(), logged.unwrap_or_default())
        });
        named.collect()
    }
}
