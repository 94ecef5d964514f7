//! The functions behind agent tools and the error factories.

use indusagi_mcp::ToolOutput;
use indusagi_mcp::agent::{self, Description, Failure, StockError};

use super::schema::marked;
use super::{Operation, Submission, done, row, value};
use crate::{Error, Result};

fn tool_output(call: &Submission<'_>) -> Result<ToolOutput> {
    call.param("toolOutput").map(Option::unwrap_or_default)
}

pub(super) const FUNCTIONS: &[Operation] = &[
    row(
        "describeAgentTool",
        "{serverName, tool, namespace?, name?, toolOutput?}",
        "{name, label, category, description, parameters}",
        |call| {
            // A wrong `toolOutput` is refused now, not after a call has had its effect.
            tool_output(call)?;
            let (server, namespace): (String, Option<String>) =
                (call.param("serverName")?, call.param("namespace")?);
            let mut tool = Description::new(
                &server,
                namespace.as_deref(),
                &call.params.get("tool").unwrap_or_default(),
            )?;
            tool.name = call.param::<Option<String>>("name")?.unwrap_or(tool.name);
            tool.parameters = marked(call, tool.parameters);
            value(&tool)
        },
    ),
    row("agentToolResult", "{result, toolOutput?}", "{content, isError}", |call| {
        done(agent::show_result(&call.params.get("result").unwrap_or_default(), tool_output(call)?))
    }),
    row("agentToolUpdate", "{progress, total?, message?}", "{content, details, isError}", |call| {
        done(agent::progress_update(&call.params))
    }),
    row(
        "agentToolFailure",
        "{reason: mcpError | notConnected | alreadyAborted | aborted | exception, message?, code?, serverName?, toolName?}",
        "{content, details, isError}",
        |call| done(call.params::<Failure>()?.show()),
    ),
    row("createError", "{factory, subject?, serverName?}", "error", |call| {
        value(&Error::from(call.params::<StockError>()?))
    }),
];
