//! A server's notifications: what each one changes in the connection, and the event that it becomes.

use super::connection::Connection;
use super::lists::List;
use super::pending::Ending;
use crate::json::Object;
use crate::link::{Host, excerpt};
use crate::wire::{Id, Reply, meta};
use crate::{EventKind, Json, Level, RequestKind};

impl Connection {
    pub(super) fn on_notification(&self, method: &str, params: Json, origin: Option<u64>) {
        let number = |id: Option<Json>| id.and_then(Id::new)?.number();
        let subscription = || number(params.get("_meta")?.get(meta::SUBSCRIPTION_ID));
        let changed = |lists: &[List], kind| {
            lists.iter().for_each(|list| self.lists.invalidate(*list));
            self.emit(self.host(), kind, Json::empty_object());
        };
        match method {
            "notifications/progress" => {
                let Some((host, asked)) =
                    number(params.get(meta::PROGRESS_TOKEN)).and_then(|id| self.pending.progressed(id))
                else {
                    return;
                };
                if asked
                    || host.handles(RequestKind::Progress)
                    || self.setup.options.enable_progress_tracking == Some(true)
                {
                    self.emit(&host, EventKind::Progress, params);
                }
            }
            "notifications/message" => self.on_log(&params, origin),
            "notifications/tools/list_changed" => changed(&[List::Tools], EventKind::ToolListChanged),
            "notifications/prompts/list_changed" => changed(&[List::Prompts], EventKind::PromptListChanged),
            "notifications/resources/list_changed" => {
                changed(&[List::Resources, List::Templates], EventKind::ResourceListChanged)
            }
            // It was on its way when its subscription ended.
            "notifications/resources/updated"
                if subscription().is_some_and(|id| self.pending.listen(id).is_none()) => {}
            "notifications/resources/updated" => {
                self.emit(
                    self.host(),
                    EventKind::ResourceUpdated,
                    Object::without(&params, &["_meta"]).finish(),
                );
            }
            "notifications/subscriptions/acknowledged" => {
                let id = origin.or_else(subscription);
                if let Some(listen) = id.and_then(|id| self.pending.listen(id)) {
                    let granted = params.get("notifications").unwrap_or_default();
                    // A change made while the stream was down went unannounced.
                    if listen.send_replace(Some(Ok(granted))).is_some() {
                        self.lists.invalidate_all();
                    }
                }
            }
            "notifications/cancelled" => self.on_cancelled(params.get("requestId").and_then(Id::new)),
            _ => {
                let event = Object::new().text("method", method).raw("params", &params);
                self.emit(self.host(), EventKind::Notification, event.finish());
            }
        }
    }

    fn on_log(&self, params: &Json, origin: Option<u64>) {
        let options = &self.setup.options;
        let [level, data] = params.pick(["level", "data"]);
        let level = level.and_then(|level| level.decode().ok()).unwrap_or(Level::Info);
        if options.enable_server_logs == Some(false) || options.log_level.is_some_and(|least| level < least) {
            return;
        }
        let data = data.unwrap_or_default();
        let text = excerpt(data.text().as_deref().unwrap_or(data.as_str()).as_bytes(), self.host().secrets());
        let caller = origin.or_else(|| self.pending.sole_call()).and_then(|id| self.pending.host_of(id));
        caller.as_ref().unwrap_or(self.host()).log_with(level, format_args!("[SERVER] {text}"), Some(params));
    }

    fn on_cancelled(&self, id: Option<Id>) {
        let Some(id) = id else { return };
        if self.questions.lock().withdraw(&id) {
            return;
        }
        if let Some(id) = id.number().filter(|id| self.pending.listen(*id).is_some()) {
            let ended = Reply { body: Json::empty_object(), result_type: None, is_error: false };
            self.pending.end(id, Ending::Answered(Ok(ended)));
        }
    }

    pub(super) fn emit(&self, host: &Host, kind: EventKind, params: Json) {
        if let Err(overflow) = host.notify(kind, params) {
            self.fail(overflow);
        }
    }
}
