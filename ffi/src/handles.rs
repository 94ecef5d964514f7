//! Numbers that stand for objects. Each is one owned reference, checked on every use and never reused.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use indusagi_mcp::PerProcess;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::{Result, misuse};

/// An owned reference to a client, pool, server, queue or request. Never 0, and below 2^53.
pub type Handle = u64;

/// Counts on through a fork, so that an inherited handle names nothing in the child.
static NEXT: AtomicU64 = AtomicU64::new(1);
static TABLE: PerProcess<Table> = PerProcess::new();

/// What a handle can stand for.
pub(crate) trait Object: Any + Send + Sync {
    /// Its name in the operations table.
    fn kind(&self) -> &'static str;

    /// Its handle was closed, though something may still be using it.
    fn closed(&self) {}
}

struct Table {
    objects: RwLock<FxHashMap<Handle, Arc<dyn Object>>>,
    /// Lower handles were made by an ancestor of this process.
    first: Handle,
}

impl Default for Table {
    fn default() -> Self {
        Self { objects: RwLock::default(), first: NEXT.load(Ordering::Relaxed) }
    }
}

pub(crate) fn insert(object: Arc<dyn Object>) -> Handle {
    let table = TABLE.get();
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    table.objects.write().insert(handle, object);
    handle
}

pub(crate) fn get(handle: Handle) -> Result<Arc<dyn Object>> {
    let table = TABLE.get();
    table.objects.read().get(&handle).cloned().ok_or_else(|| {
        misuse(if (1..table.first).contains(&handle) {
            "this object belongs to the parent process; after a fork, make a new one".to_owned()
        } else {
            format!("handle {handle} is closed, or was never made")
        })
    })
}

pub(crate) fn get_as<T: Object>(handle: Handle) -> Result<Arc<T>> {
    let object = get(handle)?;
    let kind = object.kind();
    (object as Arc<dyn Any + Send + Sync>)
        .downcast()
        .map_err(|_| misuse(format!("handle {handle} is a {kind}, which cannot be used here")))
}

/// Gives the object that the handle stood for, if it was open.
pub(crate) fn close(handle: Handle) -> Option<Arc<dyn Object>> {
    let object = TABLE.get().objects.write().remove(&handle)?;
    object.closed();
    Some(object)
}
