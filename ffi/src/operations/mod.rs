//! The one table of operations. A row reads its params, calls the core, and writes the result;
//! it holds no behaviour of its own. Rows carry the facade's method names.

mod agent;
mod client;
mod config;
mod interop;
mod mount;
mod options;
mod pool;
mod request;
mod schema;
mod server;
mod tasks;
mod tools;
mod trace;

use std::any::Any;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use indusagi_mcp::CallOptions;
use serde::Deserialize;

use crate::handles::Object;
use crate::router::{OWNER, Router};
use crate::task::Task;
use crate::{Json, Result, misuse};

/// The kind of target 0.
const PURE: &str = "function";

/// Rows by the kind of their target. A kind may have several entries.
const TABLE: &[(&str, &[Operation])] = &[
    (PURE, config::FUNCTIONS),
    (PURE, schema::FUNCTIONS),
    (PURE, agent::FUNCTIONS),
    (PURE, interop::FUNCTIONS),
    ("endpoint", interop::ENDPOINT),
    ("fleet", interop::FLEET),
    ("client", client::OPERATIONS),
    ("client", tasks::CLIENT),
    ("request", request::OPERATIONS),
    ("request", server::REQUEST),
    (PURE, server::FUNCTIONS),
    ("server", server::OPERATIONS),
    ("mount", mount::OPERATIONS),
    (PURE, trace::FUNCTIONS),
    ("connection", server::CONNECTION),
    ("pool", pool::OPERATIONS),
    ("pool", tools::OPERATIONS),
    ("pool", tasks::POOL),
    (PURE, tools::FUNCTIONS),
    (PURE, options::FUNCTIONS),
];

pub(crate) fn create(kind: &str, options: &Json) -> Result<Arc<dyn Object>> {
    match kind {
        "client" => Ok(client::create(options)),
        "pool" => pool::create(options),
        "server" => server::create(options),
        _ => Err(misuse(format!("there is no kind of object named {kind:?}"))),
    }
}

/// Where an object's events go, and its key there.
pub(crate) fn router(object: &dyn Object) -> Option<(&Router, u64)> {
    let object = object as &dyn Any;
    let client = object.downcast_ref::<client::ClientObject>().map(|it| (&it.router, it.client.id()));
    client
        .or_else(|| object.downcast_ref::<pool::PoolObject>().map(|it| (&it.router, OWNER)))
        .or_else(|| object.downcast_ref::<server::ServerObject>().map(|it| (&it.router, OWNER)))
}

/// A row of the table, for the manual.
#[derive(Debug, Clone, Copy)]
pub struct Description {
    /// The kind of its target; `function` for target 0.
    pub target: &'static str,
    /// Its name.
    pub name: &'static str,
    /// The shape of its params.
    pub takes: &'static str,
    /// The shape of its result.
    pub gives: &'static str,
}

/// Every operation.
pub fn descriptions() -> impl Iterator<Item = Description> {
    let describe =
        |target, row: &Operation| Description { target, name: row.name, takes: row.takes, gives: row.gives };
    TABLE.iter().flat_map(move |(target, rows)| rows.iter().map(move |row| describe(*target, row)))
}

pub(crate) fn find(object: Option<&dyn Object>, name: &str) -> Result<&'static Operation> {
    let kind = object.map_or(PURE, Object::kind);
    let mut rows = TABLE.iter().filter(|(target, _)| *target == kind).flat_map(|(_, rows)| *rows);
    rows.find(|row| row.name == name)
        .ok_or_else(|| misuse(format!("there is no {kind} operation named {name:?}")))
}

pub(crate) struct Operation {
    name: &'static str,
    takes: &'static str,
    gives: &'static str,
    run: fn(&Submission<'_>) -> Result<Started>,
}

pub(crate) enum Started {
    Done(Json),
    Running(BoxFuture<'static, Result<Json>>),
}

impl Operation {
    pub(crate) fn start(&self, call: &Submission<'_>) -> Result<Started> {
        match trace::named_in(&call.params)? {
            Some(span) => trace::cover(span, (self.run)(call)),
            None => (self.run)(call),
        }
    }
}

/// A row: its name, the shapes of its params and result, and its body, which ends in [`done`],
/// [`value`], [`later`] or [`finish`]. The body runs outside the runtime, and a future that it returns inside.
const fn row(
    name: &'static str,
    takes: &'static str,
    gives: &'static str,
    run: fn(&Submission<'_>) -> Result<Started>,
) -> Operation {
    Operation { name, takes, gives, run }
}

fn done(result: Json) -> Result<Started> {
    Ok(Started::Done(result))
}

fn value(result: &impl serde::Serialize) -> Result<Started> {
    done(Json::of(result))
}

fn later(future: impl Future<Output = Result<Json>> + Send + 'static) -> Result<Started> {
    Ok(Started::Running(Box::pin(future)))
}

/// For work that has no result.
fn finish(future: impl Future<Output = Result<()>> + Send + 'static) -> Result<Started> {
    later(future.map_ok(|()| Json::null()))
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> OneOrMore<T> {
    fn list(self) -> Vec<T> {
        match self {
            Self::One(one) => vec![one],
            Self::More(more) => more,
        }
    }
}

/// What a row is given.
pub(crate) struct Submission<'a> {
    pub object: Option<Arc<dyn Object>>,
    pub params: Json,
    /// Unset for a blocking call.
    pub task: Option<&'a Arc<Task>>,
}

impl Submission<'_> {
    fn target<T: Object>(&self) -> Result<&T> {
        let object = self.object.as_deref().map(|object| object as &dyn Any);
        object
            .and_then(<dyn Any>::downcast_ref)
            .ok_or_else(|| misuse("the operation does not suit its target"))
    }

    fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        self.params.decode()
    }

    /// One member of the params; `null` if it is absent.
    fn param<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.params.get(key).unwrap_or_default().decode().map_err(|error| error.context(key))
    }

    /// The call's options, which stand beside its other params.
    fn options(&self) -> Result<CallOptions> {
        self.params().map(|options| self.routed(options))
    }

    fn routed(&self, mut options: CallOptions) -> CallOptions {
        options.handler = self.task.map(|task| task.clone() as _);
        options
    }

    /// A tool's name, its arguments and the options, without reading large arguments twice.
    fn tool_call(&self) -> Result<(String, Json, CallOptions)> {
        let ([name, arguments], has_options) = self.params.sift(["name", "arguments"]);
        let name = name.unwrap_or_default().decode().map_err(|error| error.context("name"))?;
        let options = if has_options { self.params()? } else { CallOptions::default() };
        Ok((name, arguments.unwrap_or_default(), self.routed(options)))
    }
}
