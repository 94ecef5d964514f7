//! `tools`, `search`, `resources` and `prompts`: what the servers offer. A failed server does not hide the others.

use indusagi_mcp::json::Object;
use indusagi_mcp::tools::{Format, Offer};
use indusagi_mcp::{CallOptions, Client, Json};

use crate::failure::Done;
use crate::output::{self, line, plain};
use crate::session::{Session, warn_of_unmatched};
use crate::table::described_table;
use crate::typing::required;

pub(crate) async fn tools(session: &Session<'_>, format: Option<Format>) -> Done {
    session.start_all().await;
    let survey = session.tools().await;
    show_tools(session, "tools", &session.pool.tools().await.offer(format.unwrap_or_default()), format)
        .await?;
    session.verdict(&survey.errors)
}

pub(crate) async fn search(session: &Session<'_>, query: &str, limit: usize, format: Option<Format>) -> Done {
    session.start_all().await;
    let (survey, options) = (session.tools().await, CallOptions::default());
    let found = session.pool.search_tools(query, limit, format.unwrap_or_default(), &options).await?;
    show_tools(session, "tools that match", &found, format).await?;
    session.verdict(&survey.errors)
}

async fn show_tools(session: &Session<'_>, what: &str, offer: &Offer, format: Option<Format>) -> Done {
    warn_of_unmatched(&session.pool, session.options).await;
    if format.is_none() && !session.options.json {
        let rows = offer.tools.elements().into_iter().map(|tool| {
            let [name, schema] = tool.pick(["name", "inputSchema"]);
            [line(&plain(name)), signature(&schema.unwrap_or_default()), summary(&tool)]
        });
        return show(what, ["TOOL", "ARGUMENTS", "DESCRIPTION"], &rows.collect::<Vec<_>>());
    }
    output::print_json(&offer.tools)?;
    match offer.losses.len() {
        0 => {}
        _ if session.options.verbose => offer.losses.iter().for_each(output::warning),
        count => {
            output::warning(format_args!("changes made to fit this format: {count}; --verbose lists them"))
        }
    }
    Ok(())
}

pub(crate) async fn resources(session: &Session<'_>) -> Done {
    session.start_all().await;
    let survey = session.resources().await;
    let items = survey.answers.iter().flat_map(|(client, (resources, templates))| {
        resources.iter().chain(templates.iter()).map(move |(uri, item)| (client, uri, item))
    });
    if session.options.json {
        output::print_json(&Json::array(items.map(|(client, _, item)| with_server(item, client))))?;
    } else {
        let rows = items.map(|(client, uri, item)| {
            [line(uri), line(client.name()), line(&plain(item.get("mimeType"))), summary(item)]
        });
        show("resources", ["URI", "SERVER", "TYPE", "DESCRIPTION"], &rows.collect::<Vec<_>>())?;
    }
    session.verdict(&survey.errors)
}

pub(crate) async fn prompts(session: &Session<'_>) -> Done {
    session.start_all().await;
    let survey = session.prompts().await;
    let items = (survey.answers.iter())
        .flat_map(|(client, prompts)| prompts.iter().map(move |(name, item)| (client, name, item)));
    if session.options.json {
        output::print_json(&Json::array(items.map(|(client, _, item)| with_server(item, client))))?;
    } else {
        let rows = items.map(|(client, name, item)| {
            [line(name), line(client.name()), signature(&prompt_schema(item)), summary(item)]
        });
        show("prompts", ["PROMPT", "SERVER", "ARGUMENTS", "DESCRIPTION"], &rows.collect::<Vec<_>>())?;
    }
    session.verdict(&survey.errors)
}

/// A prompt's arguments as a schema, so that they are shown and read as a tool's are.
pub(crate) fn prompt_schema(prompt: &Json) -> Json {
    let (mut properties, mut required) = (Object::new(), Vec::new());
    for argument in prompt.get("arguments").unwrap_or_default().elements() {
        let name = plain(argument.get("name"));
        properties = properties.raw(&name, &Json::from_static(r#"{"type":"string"}"#));
        required.extend(argument.get("required").is_some_and(|flag| flag.is_true()).then_some(name));
    }
    Object::new()
        .text("type", "object")
        .raw("properties", &properties.finish())
        .value("required", &required)
        .finish()
}

fn show<const N: usize>(what: &str, headings: [&str; N], rows: &[[String; N]]) -> Done {
    if rows.is_empty() {
        output::say(format_args!("There are no {what}."));
        return Ok(());
    }
    output::print(described_table(headings, rows))
}

fn with_server(item: &Json, client: &Client) -> Json {
    Object::new().text("server", client.name()).extend(&Object::without(item, &["server"]).finish()).finish()
}

/// As in `path [head] [tail]`.
fn signature(schema: &Json) -> String {
    let required = required(schema);
    let names = schema.get("properties").unwrap_or_default().members().into_iter();
    let names = names.map(|(name, _)| if required.contains(&name) { name } else { format!("[{name}]") });
    line(&names.collect::<Vec<_>>().join(" "))
}

/// The first sentence of the description; `--json` has all of it.
fn summary(item: &Json) -> String {
    let text = item.pick(["description", "title"]).map(plain).into_iter().find(|text| !text.is_empty());
    let text = text.unwrap_or_default();
    let first_line = text.trim().lines().next().unwrap_or_default();
    line(first_line.split_inclusive(". ").next().unwrap_or_default().trim_end())
}
