//! The operations that put a pool's tools in front of a model.

use std::sync::Arc;

use indusagi_mcp::Pool;
use indusagi_mcp::json::Object;
use indusagi_mcp::tools::{
    AllowList, Catalog, Disclosure, Format, Offer, Outcome, Tool, render, shows_itself,
};
use serde::Deserialize;

use super::config::{loader, paths};
use super::pool::pool;
use super::{OneOrMore, Operation, Submission, done, later, row};
use crate::{Json, Result};

#[derive(Deserialize)]
#[serde(expecting = "an object with an id, and a result or an error")]
struct Finished {
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    result: Json,
    error: Option<String>,
}

fn format(call: &Submission<'_>) -> Result<Format> {
    Ok(call.param::<Option<Format>>("format")?.unwrap_or_default())
}

/// The tools that a call asks for, and the catalogue that they are from.
fn offer(call: &Submission<'_>) -> Result<impl Future<Output = Result<(Arc<Catalog>, Offer)>> + use<>> {
    let (pool, format, disclosure) = (pool(call)?, format(call)?, Disclosure::from_json(&call.params)?);
    let strict = call.param::<Option<bool>>("strict")?.unwrap_or_default();
    Ok(async move {
        let catalog = pool.catalog_for(format, &disclosure).await?;
        let offer = catalog.offer_as(format, &disclosure, strict)?;
        Ok((catalog, offer))
    })
}

fn route(tool: &Tool) -> Json {
    let options = tool.client().options();
    Object::new()
        .text("name", tool.name())
        .text("serverName", &options.name)
        .text("displayName", options.display_name.as_ref().unwrap_or(&options.name))
        .text("toolName", tool.original_name())
        .finish()
}

pub(super) const OPERATIONS: &[Operation] = &[
    row(
        "callTool",
        "{name, arguments?, ...call options}",
        "{content, isError?, structuredContent?}",
        |call| {
            let (pool, (name, arguments, options)) = (pool(call)?, call.tool_call()?);
            later(async move { pool.call_tool(&name, arguments, &options).await })
        },
    ),
    row(
        "getTools",
        "{format?, strict?, search?, defer?: boolean or {always?: [name]}}",
        "[tool, as that provider takes it]",
        |call| {
            let offered = offer(call)?;
            later(async move { Ok(offered.await?.1.tools) })
        },
    ),
    row("searchTools", "{query, limit?, format?}", "[tool, as that provider takes it]", |call| {
        let (pool, format, options) = (pool(call)?, format(call)?, call.options()?);
        let query = call.param::<String>("query")?;
        let limit = call.param::<Option<usize>>("limit")?.unwrap_or(Pool::SEARCH_LIMIT);
        later(async move { Ok(pool.search_tools(&query, limit, format, &options).await?.tools) })
    }),
    row(
        "inspectTools",
        "as for getTools",
        "{tools, routes: [{name, serverName, displayName, toolName}], losses: [{serverName, name, path, message}]}",
        |call| {
            let offered = offer(call)?;
            later(async move {
                let (catalog, offer) = offered.await?;
                let routes = catalog.iter().map(route);
                let report = Object::new().raw("tools", &offer.tools).raw("routes", &Json::array(routes));
                Ok(report.value("losses", &offer.losses).finish())
            })
        },
    ),
    row("getInstructions", "{}", "text", |call| done(Json::of(&pool(call)?.instructions()))),
    row("ready", "{}", "null", |call| {
        let pool = pool(call)?;
        later(async move {
            pool.ready().await;
            Ok(Json::null())
        })
    }),
    row(
        "callAndShow",
        "as for callTool",
        "{result, shown: its message for a framework, unless it is its own}",
        |call| {
            let (pool, (name, arguments, options)) = (pool(call)?, call.tool_call()?);
            later(async move {
                let result = pool.call_tool(&name, arguments, &options).await?;
                let reply = Object::new().raw("result", &result);
                if shows_itself(&result) {
                    return Ok(reply.finish());
                }
                let shown = render(Format::Framework, &[Outcome::new(None, None, Ok(result))])?;
                Ok(reply.optional("shown", shown.elements().first()).finish())
            })
        },
    ),
    row("listNamedPrompts", "{}", "[prompt, under a unique name]", |call| {
        let pool = pool(call)?;
        later(async move { Ok(Json::array(pool.prompts().await)) })
    }),
    row("getNamedPrompt", "{name, arguments?, ...call options}", "{messages, description?}", |call| {
        let (pool, (name, arguments, options)) = (pool(call)?, call.tool_call()?);
        later(async move { pool.get_prompt(&name, arguments, &options).await })
    }),
    row("checkApproval", "{rule: as for needsApproval}", "null", |call| {
        pool(call)?.check_approval(&call.params.get("rule").unwrap_or_default())?;
        done(Json::null())
    }),
    row("needsApproval", r#"{rule: true, "writes" or [name], name, arguments?}"#, "boolean", |call| {
        let (pool, rule, (name, arguments, _)) = (pool(call)?, call.param("rule")?, call.tool_call()?);
        later(async move { Ok(Json::of(&pool.needs_approval(&rule, &name, arguments).await)) })
    }),
    row("restrictTools", "{tools: name or [name]}", "null", |call| {
        pool(call)?.restrict_tools(AllowList::new(call.param::<OneOrMore<String>>("tools")?.list()));
        done(Json::null())
    }),
];

pub(super) const FUNCTIONS: &[Operation] = &[
    row(
        "loadServers",
        "{paths?: path or [path], processEnv?}",
        "{servers: [client options], errors: [text]}",
        |call| {
            let report = loader(call)?.load_all(paths(call)?.unwrap_or_default());
            let errors: Vec<_> = report.errors().map(ToString::to_string).collect();
            done(Object::new().value("servers", &report.servers()).value("errors", &errors).finish())
        },
    ),
    row("renderToolResults", "{format, calls: [{id, name?, result?, error?}]}", "[message]", |call| {
        let outcome =
            |Finished { id, name, result, error }| Outcome::new(id, name, error.map_or(Ok(result), Err));
        let outcomes: Vec<_> = call.param::<Vec<Finished>>("calls")?.into_iter().map(outcome).collect();
        done(render(format(call)?, &outcomes)?)
    }),
];
