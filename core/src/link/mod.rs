//! A client's link to its host, the program that embeds the engine: events and requests out, answers in.
//! Depends on `handler` and `options`.

mod clock;
mod quote;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::RwLock;

pub(crate) use self::clock::{Clock, Pause};
pub(crate) use self::quote::{excerpt, printable};
use crate::json::Object;
use crate::secrets::Secrets;
use crate::{
    ClientOptions, Event, EventKind, Handler, Json, Level, Limits, Request, RequestKind, Result, Source,
};

/// One client's link to the host. Clones share everything but a call's own handler.
#[derive(Clone)]
pub(crate) struct Host {
    link: Arc<Link>,
    call_handler: Option<Arc<dyn Handler>>,
}

struct Link {
    source: Source,
    handler: RwLock<Option<Arc<dyn Handler>>>,
    /// One bit per [`RequestKind`].
    handles: AtomicU32,
    /// `INDUSAGI_DEBUG` was set when the client was made.
    debug: bool,
    quiet: bool,
    clock: Clock,
    secrets: Secrets,
}

impl Host {
    pub(crate) fn new(options: &ClientOptions) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let link = Link {
            source: Source {
                id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
                name: options.name.clone(),
                limits: options.limits,
                user: options.instance.as_ref().map(|instance| instance.user.clone()),
                namespace: options.prefix().to_owned(),
            },
            handler: RwLock::default(),
            handles: AtomicU32::new(bits(&options.handles)),
            debug: std::env::var_os("INDUSAGI_DEBUG").is_some_and(|value| !value.is_empty()),
            quiet: options.quiet == Some(true),
            clock: Clock::new(),
            secrets: Secrets::of(&options.config).and(&options.mask.0),
        };
        Self { link: Arc::new(link), call_handler: None }
    }

    /// The same link, for what one call causes.
    pub(crate) fn for_call(&self, handler: Option<Arc<dyn Handler>>) -> Self {
        Self { link: self.link.clone(), call_handler: handler }
    }

    pub(crate) fn source(&self) -> &Source {
        &self.link.source
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.link.source.limits
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.link.clock
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.link.secrets
    }

    pub(crate) fn set_handler(&self, handler: Arc<dyn Handler>) {
        let _previous = self.link.handler.write().replace(handler);
    }

    pub(crate) fn add_handles(&self, kinds: &[RequestKind]) {
        self.link.handles.fetch_or(bits(kinds), Ordering::Relaxed);
    }

    pub(crate) fn handles(&self, kind: RequestKind) -> bool {
        self.link.handles.load(Ordering::Relaxed) & bits(&[kind]) != 0
    }

    pub(crate) fn serves_several(&self) -> bool {
        self.handler().is_some_and(|handler| handler.serves_several())
    }

    /// Whether anyone reads `debug` messages, which would otherwise cost an event per call.
    pub(crate) fn is_verbose(&self) -> bool {
        self.link.debug || self.handles(RequestKind::Log)
    }

    /// Fails when the host has let too many events pile up.
    pub(crate) fn notify(&self, kind: EventKind, params: Json) -> Result<()> {
        self.handler().map_or(Ok(()), |handler| handler.notify(self.source(), Event { kind, params }))
    }

    pub(crate) fn log(&self, level: Level, text: impl Display) {
        self.log_with(level, text, None);
    }

    pub(crate) fn log_with(&self, level: Level, text: impl Display, details: Option<&Json>) {
        if (level == Level::Debug || self.link.quiet) && !self.is_verbose() {
            return;
        }
        let message = printable(&self.secrets().mask(&format!("[{}] {text}", self.source().name)));
        let details = details.map(|details| self.secrets().mask_json(details));
        let params = Object::new()
            .value("level", &level)
            .text("message", &message)
            .optional("details", details.as_ref());
        // A log that finds no room is dropped, which is no failure.
        let _ = self.notify(EventKind::Log, params.finish());
    }

    /// Stops this client's timeouts until the guard is dropped.
    pub(crate) fn pause(&self) -> Pause {
        self.clock().pause()
    }

    /// Asks the host, with this client's timeouts stopped meanwhile.
    pub(crate) async fn ask(&self, request: Request) -> Result<Json> {
        let _pause = self.pause();
        self.ask_between_requests(request).await
    }

    /// Asks the host when no server is waiting for the answer, so other calls' timeouts run on.
    pub(crate) async fn ask_between_requests(&self, request: Request) -> Result<Json> {
        match self.handler() {
            Some(handler) => handler.answer(self.source(), request).await,
            None => Err(request.unhandled()),
        }
    }

    fn handler(&self) -> Option<Arc<dyn Handler>> {
        self.call_handler.clone().or_else(|| self.link.handler.read().clone())
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.source().name).finish()
    }
}

fn bits(kinds: &[RequestKind]) -> u32 {
    kinds.iter().fold(0, |bits, kind| bits | 1 << *kind as u32)
}
