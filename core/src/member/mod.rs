//! One server's lifecycle. `machine` decides, and one task here does what it says.
//! Callers only feed the machine and wait: none owns an attempt, and none runs a handler.
//! Depends on `session`.

mod keeper;
mod machine;
pub(crate) mod saved;
#[cfg(test)]
mod tests;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

pub use self::machine::State;
use self::machine::{Action, Restart};
use crate::error::Delivery;
use crate::json::Object;
use crate::options::Place;
use crate::session::{Session, Setup, open};
use crate::tasks::Tasks;
use crate::{ClientOptions, Error, ErrorCode, EventKind, Json, Level, Result};

type Caller = oneshot::Sender<Result<Option<Arc<Session>>>>;
type Machine = machine::Machine<Arc<Session>, Caller>;

pub(crate) struct Member {
    pub setup: Arc<Setup>,
    pub changed: Notify,
    shared: Mutex<Shared>,
    has_actions: Notify,
    /// A user's instance holds one while it runs.
    place: Mutex<Option<Place>>,
}

struct Shared {
    machine: Machine,
    is_driven: bool,
    /// Where the driver last ran, so that even a `Drop` can start it.
    runtime: Option<Handle>,
}

impl Member {
    pub(crate) fn new(options: ClientOptions) -> Arc<Self> {
        let restart = match (options.reconnect, options.persistent) {
            (Some(true), true) => Restart::Always,
            (Some(true), false) => Restart::OnceReady,
            _ => Restart::Never,
        };
        let shared = Shared { machine: Machine::new(restart), is_driven: false, runtime: None }.into();
        let (changed, has_actions, place) = Default::default();
        Arc::new(Self { setup: Arc::new(Setup::new(options)), changed, shared, has_actions, place })
    }

    /// Starts connecting at once, unless that is done or under way. With `lazily`, a saved catalogue will do.
    pub(crate) fn connect(self: &Arc<Self>, lazily: bool) -> Waiter {
        let (caller, outcome) = oneshot::channel();
        Waiter {
            member: self.clone(),
            ticket: self.apply(|machine| machine.connect(caller, lazily)),
            outcome,
        }
    }

    /// For a call that found no session: the next one, if one is on its way or can be started.
    pub(crate) fn demand(self: &Arc<Self>) -> Option<Waiter> {
        let (caller, outcome) = oneshot::channel();
        Some(Waiter { member: self.clone(), ticket: self.apply(|machine| machine.demand(caller))?, outcome })
    }

    /// Starts the shutdown without blocking. The future ends when the server has gone, and may be dropped.
    pub(crate) fn stop(self: &Arc<Self>) -> impl Future<Output = ()> + Send + use<> {
        let (caller, gone) = oneshot::channel();
        self.apply(|machine| machine.stop(Some(caller)));
        self.changed.notify_waiters();
        gone.map(drop)
    }

    pub(crate) fn session(self: &Arc<Self>) -> Option<Arc<Session>> {
        self.apply(|machine| machine.session().cloned())
    }

    pub(crate) fn state(self: &Arc<Self>) -> State {
        self.apply(|machine| machine.state())
    }

    pub(crate) fn failure(self: &Arc<Self>) -> Option<Error> {
        self.apply(|machine| machine.cause().cloned())
    }

    pub(crate) fn was_ready(&self) -> bool {
        self.shared.lock().machine.was_ready()
    }

    pub(crate) fn expect(&self) {
        self.shared.lock().machine.expect();
    }

    pub(crate) fn is_coming(&self) -> bool {
        self.shared.lock().machine.is_coming()
    }

    /// Whether the next request starts the server.
    pub(crate) fn is_on_demand(&self) -> bool {
        self.shared.lock().machine.is_on_demand()
    }

    /// Whether the server is ready, or would be started for a call.
    pub(crate) fn takes_calls(self: &Arc<Self>) -> bool {
        self.apply(|machine| machine.session().is_some() || machine.is_on_demand())
    }

    /// The error for a call that can have no session.
    pub(crate) fn unreachable(self: &Arc<Self>) -> Error {
        match self.apply(|machine| machine.cause().filter(|_| machine.was_ready()).cloned()) {
            Some(cause) => Delivery::NotSent.mark(cause.with_code(ErrorCode::NotConnected)),
            None => Error::new(ErrorCode::NotConnected, "Not connected to MCP server"),
        }
    }

    /// Stops the server once it has been idle for its `idleTimeout`. Without that option it never returns.
    async fn retire_when_idle(self: &Arc<Self>) {
        let setup = &self.setup;
        drop(setup.activity.in_use());
        while let Some(left) = setup.activity.time_left() {
            sleep(left).await;
            let _subscribed = (!setup.subscriptions.lock().is_empty()).then(|| setup.activity.in_use());
            // A call takes its hold before it asks the machine for a session. So either this sees
            // the hold, or the call finds no session and waits for the next.
            let is_idle = || setup.activity.time_left() == Some(Duration::ZERO);
            if self.apply(|machine| is_idle().then(|| machine.retire())).is_some() {
                return;
            }
        }
        pending().await
    }

    /// The only way to the machine. It wakes the driver, or starts one, if there is work for it.
    fn apply<T>(self: &Arc<Self>, event: impl FnOnce(&mut Machine) -> T) -> T {
        let mut shared = self.shared.lock();
        // A call can fail, and its caller look at the state, before the driver has seen the loss.
        if let Some(cause) = shared.machine.session().and_then(|session| session.connection.ended()) {
            shared.machine.lost(self.setup.fit_to_show(cause), Instant::now());
        }
        let value = event(&mut shared.machine);
        if !shared.machine.has_actions() {
            return value;
        }
        if std::mem::replace(&mut shared.is_driven, true) {
            self.has_actions.notify_one();
            return value;
        }
        let runtime = Handle::try_current().ok().or(shared.runtime.take());
        shared.runtime.clone_from(&runtime);
        drop(shared);
        let driver = Driver { member: self.clone(), tasks: None, has_finished: false };
        runtime.map(|runtime| runtime.spawn(driver.run()));
        value
    }
}

/// One caller's place among those who wait for an attempt.
pub(crate) struct Waiter {
    member: Arc<Member>,
    ticket: u64,
    outcome: oneshot::Receiver<Result<Option<Arc<Session>>>>,
}

impl Waiter {
    pub(crate) async fn session(mut self) -> Result<Option<Arc<Session>>> {
        let outcome = (&mut self.outcome).await.unwrap_or_else(|_| Err(self.member.unreachable()));
        outcome.map_err(|error| error.on_server(&self.member.setup.options.name))
    }

    pub(crate) async fn connected(self) -> Result<()> {
        self.session().await.map(drop)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.member.apply(|machine| machine.leave(self.ticket));
    }
}

/// Does a member's actions in order, with no lock held. It lives until the server is down.
struct Driver {
    member: Arc<Member>,
    /// All that the last attempt started.
    tasks: Option<Tasks>,
    has_finished: bool,
}

impl Driver {
    async fn run(mut self) {
        let member = self.member.clone();
        let mut work = pending().boxed();
        loop {
            let action = {
                let mut shared = member.shared.lock();
                let action = shared.machine.next_action();
                self.has_finished = action.is_none() && shared.machine.is_down();
                shared.is_driven = !self.has_finished;
                action
            };
            match action {
                Some(action) => work = self.act(action).unwrap_or(work),
                None if self.has_finished => return,
                None => tokio::select! {
                    biased;
                    () = member.has_actions.notified() => {}
                    () = &mut work => work = pending().boxed(),
                },
            }
        }
    }

    /// An action that takes time gives the work that ends in a report to the machine, in place of any other.
    fn act(&mut self, action: Action<Arc<Session>, Caller>) -> Option<BoxFuture<'static, ()>> {
        let (member, setup) = (self.member.clone(), self.member.setup.clone());
        match action {
            Action::Open | Action::Recall => {
                let lazily = matches!(action, Action::Recall);
                let tasks = self.tasks.insert(Tasks::new(CancellationToken::new())).clone();
                return Some(Box::pin(async move {
                    if lazily && saved::recall(&setup).await {
                        return member.apply(Machine::recalled);
                    }
                    saved::recall_revision(&setup).await;
                    let opening = async {
                        let place = setup.options.instance.as_ref().map(|instance| instance.places.take());
                        *member.place.lock() = place.transpose()?;
                        open(&setup, &tasks).await
                    };
                    let outcome = opening.await.map_err(|cause| setup.fit_to_show(cause));
                    if let Some(session) = outcome.as_ref().ok().filter(|_| setup.options.starts_on_demand())
                    {
                        keeper::start(session, &setup, &tasks, lazily && setup.options.lazy == Some(true))
                            .await;
                    }
                    member.apply(|machine| machine.opened(outcome, Instant::now()));
                }));
            }
            Action::Watch(session) => {
                setup.host.log(Level::Info, "Connected to MCP server");
                return Some(Box::pin(async move {
                    tokio::select! {
                        cause = session.connection.closed() => {
                            member.apply(|machine| machine.lost(setup.fit_to_show(cause), Instant::now()));
                        }
                        () = member.retire_when_idle() => {}
                    }
                }));
            }
            Action::Close(loss) => {
                loss.inspect(|cause| {
                    setup.host.log(Level::Warning, format_args!("Connection lost: {cause}"))
                });
                let tasks = self.tasks.take().inspect(|tasks| tasks.stop.cancel());
                return Some(Box::pin(async move {
                    if let Some(tasks) = tasks {
                        tasks.finished().await;
                    }
                    member.place.lock().take();
                    member.apply(Machine::gone);
                }));
            }
            Action::Pause(pause) => {
                return Some(sleep(pause).map(move |()| member.apply(Machine::rested)).boxed());
            }
            Action::Announce(state, cause) => {
                member.changed.notify_waiters();
                let cause = cause.map(|cause| Json::of(&cause));
                let params = Object::new().value("state", &state).optional("error", cause.as_ref());
                // A host that takes no events has no connection left to lose over it.
                let _ = setup.host.notify(EventKind::StateChanged, params.finish());
            }
            Action::Answer(callers, outcome) => {
                for caller in callers {
                    let _ = caller.send(outcome.clone());
                }
            }
        }
        None
    }
}

/// Cut short by the end of its runtime, or by a handler's panic.
impl Drop for Driver {
    fn drop(&mut self) {
        if !self.has_finished {
            self.tasks.take().inspect(|tasks| tasks.stop.cancel());
            let mut shared = self.member.shared.lock();
            shared.machine.abandoned();
            shared.is_driven = false;
        }
    }
}
