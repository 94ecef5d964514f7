//! Where one object's or one call's events go.

use std::sync::Arc;

use indusagi_mcp::Source;
use indusagi_mcp::json::Object;

use crate::queue::Queue;
use crate::{Event, EventKind, Handle, Json, Result, Status};

/// A queue, and how events are labelled there.
#[derive(Clone)]
pub(crate) struct Route {
    pub queue: Arc<Queue>,
    pub source: Handle,
    pub call: u64,
}

impl Route {
    pub(crate) fn event(&self, kind: EventKind, json: Json) -> Event {
        Event { kind, status: Status::Ok, source: self.source, call: self.call, request: 0, json }
    }

    pub(crate) fn notify(&self, from: &Source, event: &indusagi_mcp::Event) -> Result<()> {
        let json = envelope(&Json::of(&event.kind), &from.name, &event.params);
        self.queue.notify(self.event(EventKind::Notification, json), from, event.kind)
    }
}

/// `kind` is a JSON string.
pub(crate) fn envelope(kind: &Json, server_name: &str, params: &Json) -> Json {
    Object::new().raw("type", kind).text("serverName", server_name).raw("params", params).finish()
}
