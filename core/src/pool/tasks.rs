//! A pool's tasks. The id of one is `server/tool/id`, so any pool with that server can find it again.

use std::time::Duration;

use futures_util::future::BoxFuture;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::Pool;
use super::routing::not_found;
use crate::catalog::List;
use crate::json::Object;
use crate::{CallOptions, Client, Error, ErrorCode, Json, Result};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// What the id of a pool's task stands for.
struct Address<'a> {
    client: Client,
    tool: String,
    /// The server's own.
    id: &'a str,
}

impl Pool {
    /// As [`Client::start_task`], with a name and arguments as for [`call_tool`](Self::call_tool).
    /// The `taskId` names the server too, and is for a pool's methods only.
    pub fn start_task<'a>(
        &'a self,
        name: &'a str,
        arguments: Json,
        ttl: Option<Duration>,
        options: &'a CallOptions,
    ) -> BoxFuture<'a, Result<Json>> {
        Box::pin(async move {
            let catalog =
                self.catalog_with(List::Tools, name, options).await.map_err(|error| error.on_tool(name))?;
            let tool = catalog.get(name).ok_or_else(|| not_found(name, self))?;
            let options = CallOptions { repair_arguments: true, ..options.clone() };
            let task = tool.client().start_task(tool.original_name(), arguments, ttl, &options).await?;
            let Some(id) = task.get("taskId") else {
                let result = self.mark_if_long(task.get("result").unwrap_or_default(), None)?;
                return Ok(Object::without(&task, &["result"]).raw("result", &result).finish());
            };
            let [server, tool] =
                [tool.client().name(), tool.original_name()].map(|name| utf8_percent_encode(name, ESCAPED));
            Ok(under(&format!("{server}/{tool}/{}", id.text().unwrap_or_default()), &task))
        })
    }

    /// As [`Client::get_task`], for an id from [`start_task`](Self::start_task).
    pub async fn get_task(&self, id: &str, options: &CallOptions) -> Result<Json> {
        let address = self.address(id)?;
        Ok(under(id, &address.client.get_task(address.id, options).await?))
    }

    /// As [`Client::get_task_result`], for an id from [`start_task`](Self::start_task).
    pub async fn get_task_result(&self, id: &str, options: &CallOptions) -> Result<Json> {
        let Address { client, tool, id } = self.address(id)?;
        self.mark_if_long(client.get_task_result(id, Some(&tool), options).await?, None)
    }

    /// As [`Client::cancel_task`], for an id from [`start_task`](Self::start_task).
    pub async fn cancel_task(&self, id: &str, options: &CallOptions) -> Result<()> {
        let address = self.address(id)?;
        address.client.cancel_task(address.id, options).await
    }

    fn address<'a>(&self, id: &'a str) -> Result<Address<'a>> {
        let [server, tool, id] = id.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return Err(Error::new(
                ErrorCode::InvalidParameters,
                "this taskId did not come from a pool's startTask",
            ));
        };
        let [server, tool] =
            [server, tool].map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned());
        let client = self.client(&server).ok_or_else(|| {
            let why = self.failures().get(&server).map(|cause| format!(": {cause}")).unwrap_or_default();
            let message = format!("the task is on server {server:?}, which this pool has not connected{why}");
            Error::new(ErrorCode::NotConnected, message).on_server(&server)
        })?;
        Ok(Address { client, tool, id })
    }
}

fn under(id: &str, task: &Json) -> Json {
    Object::new().text("taskId", id).extend_without(task, &["taskId"]).finish()
}
