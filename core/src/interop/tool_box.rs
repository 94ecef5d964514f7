//! A fleet's tools under qualified names, and their results as outcomes: `{output, isError}`.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Fleet;
use super::endpoint::describe;
use crate::catalog::{Definitions, Shelf};
use crate::json::Object;
use crate::wire::content::{ToolResult, text_result};
use crate::{Json, Result, schema};

impl Fleet {
    /// Describes the tools of every ready endpoint. One whose tools cannot be listed is faulted.
    pub async fn mount(&self) -> Json {
        let endpoints = self.endpoints();
        let listings = join_all(endpoints.iter().map(|(_, endpoint)| endpoint.listing())).await;
        let shelves = endpoints.iter().zip(listings).map(|((_, endpoint), listing)| Shelf {
            server: endpoint.id().to_owned(),
            listing: listing.map_err(|fault| endpoint.give_up(fault)).ok(),
            ..Shelf::default()
        });
        let mounted = Arc::new(Definitions::qualified(shelves.collect()));
        *self.mounted.lock() = mounted.clone();
        let adapt = |schema: &Json| schema::as_parameters(&schema::normalize(schema));
        Json::array(mounted.entries.iter().map(|tool| describe(&tool.name, &tool.json, adapt)))
    }

    /// Runs a mounted tool. `input` is an object, its JSON text, or `null`.
    pub async fn run_tool(&self, name: &str, input: Json) -> Json {
        let mounted = self.mounted.lock().clone();
        let tool = mounted.position(name).map(|at| &mounted.entries[at]);
        let Some((tool, endpoint)) =
            tool.and_then(|tool| Some((tool, self.endpoint(&mounted.shelves[tool.shelf].server)?)))
        else {
            return failed(&format!("This session exposes no tool called \"{name}\"."));
        };
        let arguments = match arguments(input) {
            Ok(arguments) => arguments,
            Err(error) => return unfinished(name, Some(error.context("its input is not JSON").message())),
        };
        match endpoint.call(&tool.original_name, arguments, true).await {
            Ok(result) => outcome(&result),
            Err(fault) => unfinished(name, Some(&fault.message)),
        }
    }
}

/// The outcome of a call that ended for `reason`, or with none, was cancelled before it began.
pub fn unfinished(name: &str, reason: Option<&str>) -> Json {
    failed(&match reason {
        Some(reason) => format!("{name} did not finish: {reason}"),
        None => format!("Cancelled before {name} could begin."),
    })
}

/// A tool box's outcome as a tool result of one text block: a string as it is, `null` as
/// nothing, and anything else as JSON.
pub fn project(output: &Json, is_error: bool) -> Json {
    let text = if output.is_null() { "".into() } else { output.text().unwrap_or(output.as_str().into()) };
    text_result(&text, is_error)
}

fn failed(text: &str) -> Json {
    Object::new().text("output", text).value("isError", &true).finish()
}

fn arguments(input: Json) -> Result<Json> {
    match input.text() {
        Some(text) if !text.trim().is_empty() => Json::parse(text.into_owned()),
        _ => Ok(input.clone()),
    }
}

fn outcome(result: &Json) -> Json {
    let ToolResult { blocks, structured, is_error } = ToolResult::read(result);
    let blocks = blocks.filter(|blocks| !blocks.is_empty()).unwrap_or_else(|| Vec::from_iter(structured));
    let output = match &blocks[..] {
        [only] => text(only).unwrap_or_else(|| tagged(only)),
        _ => Json::array(blocks.iter().map(tagged)),
    };
    Object::new().raw("output", &output).value("isError", &is_error).finish()
}

/// A text block's string.
fn text(block: &Json) -> Option<Json> {
    let [kind, text] = block.pick(["type", "text"]);
    text.filter(|text| text.is_string() && kind.is_some_and(|kind| kind.text().as_deref() == Some("text")))
}

fn tagged(block: &Json) -> Json {
    match text(block) {
        Some(text) => Object::new().text("kind", "text").raw("text", &text).finish(),
        None => Object::new().text("kind", "json").raw("value", block).finish(),
    }
}
