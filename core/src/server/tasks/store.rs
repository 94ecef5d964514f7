//! A server's tasks: each one user's, and bounded in number, in bytes and in time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{Ending, Task};
use crate::Json;
use crate::hex::unguessable;
use crate::server::call::Incoming;
use crate::server::callers::{Pass, REVOKED};
use crate::server::dispatch::UNAVAILABLE;
use crate::server::peer::STOPPED;
use crate::server::request::invalid;
use crate::server::user::TOO_MANY;
use crate::server::{ServerLimits, User};
use crate::wire::{RpcError, code};

/// One user's results may fill this part of `maxTaskBytes`.
const USERS_PART: usize = 4;

pub(in crate::server) struct TaskStore {
    /// By id, the oldest first.
    kept: Mutex<IndexMap<String, Kept>>,
    limits: ServerLimits,
}

struct Kept {
    task: Arc<Task>,
    /// Of its result or its error.
    bytes: usize,
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.task.forgotten.cancel();
    }
}

impl TaskStore {
    pub(in crate::server) fn new(limits: ServerLimits) -> Self {
        Self { kept: Mutex::default(), limits }
    }

    /// A task for this call, which lasts no longer than the `pass` that the call came with.
    pub(super) fn create(
        &self,
        call: &Arc<Incoming>,
        ttl: Option<Duration>,
        pass: Option<Arc<Pass>>,
    ) -> Result<Arc<Task>, RpcError> {
        let ServerLimits { max_tasks, max_tasks_per_user, task_ttl, .. } = self.limits;
        let id = unguessable().map_err(|error| RpcError::new(code::INTERNAL_ERROR, error.message()))?;
        let (user, mut kept) = (call.user.as_ref(), self.kept.lock());
        let own = |kept: &Kept| usize::from(kept.task.is_owned_by(user));
        if user.is_some() && !make_room(&mut kept, own, 1, max_tasks_per_user) {
            let why =
                format!("this user has {max_tasks_per_user} tasks running or unfetched (maxTasksPerUser)");
            return Err(RpcError::new(TOO_MANY, why));
        }
        if !make_room(&mut kept, |_| 1, 1, max_tasks) {
            let why = format!("the server has {max_tasks} tasks running or unfetched (maxTasks)");
            return Err(RpcError::new(UNAVAILABLE, why));
        }
        let task = Arc::new(Task::new(id.clone(), ttl.map_or(task_ttl, |ttl| ttl.min(task_ttl)), call));
        kept.insert(id, Kept { task: task.clone(), bytes: 0 });
        drop(kept);

        let (engine, watched) = (call.peer.engine.clone(), task.clone());
        let forgetting = async move {
            let why = until_over(&watched, pass.as_deref()).await;
            if let Some(call) = watched.call.upgrade() {
                call.finish(Err(RpcError::new(code::INTERNAL_ERROR, why)));
            }
            engine.tasks.kept.lock().shift_remove(&watched.id);
        };
        call.peer.run.transports.spawn_on(forgetting, &call.life.runtime);
        Ok(task)
    }

    /// Another user's task is not found.
    pub(super) fn find(&self, id: &str, user: Option<&User>) -> Result<Arc<Task>, RpcError> {
        let found = self.kept.lock().get(id).map(|kept| kept.task.clone());
        found
            .filter(|task| task.is_owned_by(user))
            .ok_or_else(|| invalid("unknown task: it has expired, or was not made here or by this user"))
    }

    pub(super) fn all_of(&self, user: Option<&User>) -> Vec<Arc<Task>> {
        let kept = self.kept.lock();
        kept.values().filter(|kept| kept.task.is_owned_by(user)).map(|kept| kept.task.clone()).collect()
    }

    /// Keeps how a task's call ended. A cancelled one has no `outcome`.
    pub(in crate::server) fn settle(&self, task: &Task, outcome: Option<&Result<Json, RpcError>>) {
        let size = |json: &Json| json.as_str().len();
        // Copies, or each would keep the whole buffer that it arrived in.
        let (bytes, ending) = match outcome {
            Some(Ok(result)) => {
                let is_error = result.get("isError").is_some_and(|flag| flag.is_true());
                (size(result), Ending::Completed { result: result.detached(), is_error })
            }
            Some(Err(error)) => {
                let data = error.data.as_ref().map(Json::detached);
                let bytes = error.message.len() + data.as_ref().map_or(0, size);
                (bytes, Ending::Failed(RpcError { data, ..error.clone() }))
            }
            None => (0, Ending::Cancelled),
        };
        task.end(if self.reserve(task, bytes) {
            ending
        } else {
            let why =
                format!("the task ran, but there is no room for its {bytes} bytes of result (maxTaskBytes)");
            Ending::Failed(RpcError::new(code::INTERNAL_ERROR, why))
        });
    }

    fn reserve(&self, task: &Task, bytes: usize) -> bool {
        let (most, mut kept) = (self.limits.max_task_bytes, self.kept.lock());
        let own = |kept: &Kept| if kept.task.owner == task.owner { kept.bytes } else { 0 };
        let fits = (task.owner.is_none() || make_room(&mut kept, own, bytes, most / USERS_PART))
            && make_room(&mut kept, |kept| kept.bytes, bytes, most);
        if let Some(kept) = kept.get_mut(&task.id).filter(|_| fits) {
            kept.bytes = bytes;
        }
        fits
    }
}

/// Forgets the oldest collected tasks until `wanted` more fits under `most`. If it cannot fit, all are kept.
fn make_room(
    kept: &mut IndexMap<String, Kept>,
    weight: impl Fn(&Kept) -> usize,
    wanted: usize,
    most: usize,
) -> bool {
    let spare = |kept: &Kept| if kept.task.is_collected.load(Ordering::Relaxed) { weight(kept) } else { 0 };
    let mut excess = (kept.values().map(&weight).sum::<usize>() + wanted).saturating_sub(most);
    if excess == 0 {
        return true;
    }
    if kept.values().map(spare).sum::<usize>() < excess {
        return false;
    }
    kept.retain(|_, kept| {
        let freed = if excess > 0 { spare(kept) } else { 0 };
        excess = excess.saturating_sub(freed);
        freed == 0
    });
    true
}

/// Returns when a task is to be forgotten, with what to tell anyone who still waits for it.
async fn until_over(task: &Task, pass: Option<&Pass>) -> String {
    let revoked = async {
        match pass {
            Some(pass) => pass.revoked.cancelled().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = task.forgotten.cancelled() => STOPPED.to_owned(),
        () = revoked => REVOKED.to_owned(),
        () = sleep(task.ttl) => format!("the task did not finish within its ttl of {} ms", task.ttl.as_millis()),
    }
}
