//! A pool's tools as a model needs them: safe names, schemas that its provider accepts, arguments put
//! right, and results as messages. Depends on `catalog`, `client` and `schema`.
//!
//! ```no_run
//! use indusagi_mcp::tools::{Format, Outcome, render};
//! use indusagi_mcp::{CallOptions, Json, Pool};
//!
//! # async fn turn(pool: Pool, id: String, name: String, arguments: Json) -> indusagi_mcp::Result<()> {
//! let tools = pool.tools().await.offer(Format::Anthropic).tools;
//! // The model is sent `tools`, and answers with an id, a name and arguments.
//! let result = pool.call_tool(&name, arguments, &CallOptions::default()).await;
//! let outcome = Outcome::new(Some(id), Some(name), result.map_err(|error| error.to_string()));
//! let messages = render(Format::Anthropic, &[outcome])?;
//! # Ok(()) }
//! ```

mod adapt;
mod budget;
mod builtin;
mod catalog;
mod content;
mod draft;
mod fold;
mod format;
mod framework;
mod ledger;
mod media;
mod offer;
mod pattern;
mod render;
mod respell;
mod strict;
#[cfg(test)]
mod tests;

pub(crate) use self::budget::{Budget, cut};
pub(crate) use self::builtin::Builtin;
pub use self::builtin::Disclosure;
pub use self::catalog::{Catalog, Loss, Offer, Tool};
pub use self::format::Format;
#[doc(hidden)]
pub use self::framework::shows_itself;
pub(crate) use self::media::Media;
pub use self::render::{Outcome, render};
pub use crate::catalog::names::AllowList;
