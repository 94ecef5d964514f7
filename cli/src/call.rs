//! `call`, `read` and `prompt`: find the one server that has the thing, ask it, and print the answer.

use indusagi_mcp::tools::{Catalog, Tool};
use indusagi_mcp::{CallOptions, Client, ClientOptions, Error, ErrorCode, Json};

use crate::arguments::Arguments;
use crate::content;
use crate::failure::{Done, Failure, suggest};
use crate::list::prompt_schema;
use crate::output;
use crate::session::{Session, namespace, warn_of_unmatched};

pub(crate) async fn tool(session: &Session<'_>, name: &str, words: &[String]) -> Done {
    let arguments = Arguments::read(words).await?;
    let tool = find(session, name).await?;
    let arguments = arguments.for_schema(&tool.definition.get("inputSchema").unwrap_or_default()).await?;
    let options = with_progress();
    let result = session
        .screen
        .waiting_for(&tool.name, session.pool.call_tool(&tool.name, arguments, &options))
        .await?;
    let failed = result.get("isError").is_some_and(|flag| flag.is_true());
    match (session.options.json, failed) {
        (true, _) => output::print_json(&result)?,
        (false, true) => {
            output::error(format_args!("{} failed: {}", tool.name, content::tool_result(&result)))
        }
        (false, false) => output::print(content::tool_result(&result))?,
    }
    if failed { Err(Failure::Reported) } else { Ok(()) }
}

/// A tool, under its full name.
pub(crate) struct Found {
    pub(crate) name: String,
    pub(crate) server: String,
    pub(crate) definition: Json,
}

/// Starts the servers that may have the tool, and finds it.
pub(crate) async fn find(session: &Session<'_>, name: &str) -> Done<Found> {
    // A full name says which servers can have the tool, and the rest need not be waited for.
    session.start(|server| could_name(server, name)).await;
    let mut catalog = session.pool.tools().await;
    let mut errors = Vec::new();
    if catalog.get(name).is_none() {
        session.start_all().await;
        errors = session.tools().await.errors;
        warn_of_unmatched(&session.pool, session.options).await;
        catalog = session.pool.tools().await;
    }
    let found =
        only(matching(&catalog, name), name, |tool| tool.name().to_owned(), "Use one of these names")?;
    let tool = found.ok_or_else(|| {
        let near = suggest(name, catalog.iter().map(Tool::name));
        not_found(session, ErrorCode::ToolNotFound, format!("no tool is named {name:?}.{near}"), &errors)
    })?;
    let (name, server) = (tool.name().to_owned(), tool.client().name().to_owned());
    Ok(Found { name, server, definition: tool.definition().clone() })
}

pub(crate) async fn read(session: &Session<'_>, uri: &str, raw: bool) -> Done {
    session.start_all().await;
    let options = with_progress();
    let client = match &*session.pool.clients() {
        // A server may have resources that it does not list.
        [client] if session.selection.servers.len() == 1 => client.clone(),
        _ => holder(session, uri).await?,
    };
    let result = session.screen.waiting_for(uri, client.read_resource(uri, &options)).await?;
    let contents = result.get("contents").unwrap_or_default().elements();
    if session.options.json {
        output::print_json(&result)
    } else if raw {
        contents.iter().try_for_each(|one| output::write(&content::bytes(one)?))
    } else {
        contents.iter().try_for_each(|one| output::print(content::resource(one)))
    }
}

pub(crate) async fn prompt(session: &Session<'_>, name: &str, words: &[String]) -> Done {
    let arguments = Arguments::read(words).await?;
    session.start_all().await;
    let survey = session.prompts().await;
    let all =
        || survey.answers.iter().flat_map(|(client, list)| list.iter().map(move |prompt| (client, prompt)));
    let is_named =
        |client: &Client, own: &str| own == name || format!("{}_{own}", namespace(client.options())) == name;
    let found = all().filter(|(client, (own, _))| is_named(client, own)).collect();
    let Some((client, (name, prompt))) = only(found, name, |(client, _)| client.name().to_owned(), CHOOSE)?
    else {
        let message =
            format!("no prompt is named {name:?}.{}", suggest(name, all().map(|(_, (name, _))| name)));
        return Err(not_found(session, ErrorCode::PromptNotFound, message, &survey.errors));
    };
    let arguments = arguments.for_schema(&prompt_schema(prompt)).await?;
    let result =
        session.screen.waiting_for(name, client.get_prompt(name, arguments, &with_progress())).await?;
    if session.options.json { output::print_json(&result) } else { output::print(content::messages(&result)) }
}

const CHOOSE: &str = "Choose one with --server";

/// The server that lists the resource, or else the one with a template for it.
async fn holder(session: &Session<'_>, uri: &str) -> Done<Client> {
    let survey = session.resources().await;
    let mut found: Vec<_> =
        survey.answers.iter().filter(|(_, (listed, _))| listed.get(uri).is_some()).collect();
    if found.is_empty() {
        let fits = |(template, _): (&str, _)| uri.starts_with(template.split('{').next().unwrap_or(template));
        found.extend(survey.answers.iter().filter(|(_, (_, templates))| templates.iter().any(fits)));
    }
    if let Some((client, _)) = only(found, uri, |(client, _)| client.name().to_owned(), CHOOSE)? {
        return Ok(client.clone());
    }
    let near =
        suggest(uri, survey.answers.iter().flat_map(|(_, (listed, _))| listed.iter().map(|(uri, _)| uri)));
    let message = format!("no server lists {uri:?}; to ask one anyway, use --server.{near}");
    Err(not_found(session, ErrorCode::ResourceNotFound, message, &survey.errors))
}

/// Compares letters and digits only, since the rest may have been cleaned out of a tool's name.
fn could_name(server: &ClientOptions, tool: &str) -> bool {
    let letters = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    letters(tool).starts_with(&letters(namespace(server)))
}

/// The tool with that full name, or else all that their servers call so.
fn matching<'a>(catalog: &'a Catalog, name: &str) -> Vec<&'a Tool> {
    let by_own_name = || catalog.iter().filter(|tool| tool.original_name() == name).collect();
    catalog.get(name).map_or_else(by_own_name, |tool| vec![tool])
}

fn only<T>(mut found: Vec<T>, name: &str, label: impl Fn(&T) -> String, remedy: &str) -> Done<Option<T>> {
    if found.len() > 1 {
        let labels = found.iter().map(label).collect::<Vec<_>>().join(", ");
        return Err(Failure::misuse(format_args!("several servers have {name:?}. {remedy}: {labels}")));
    }
    Ok(found.pop())
}

/// If a server failed, the name may well be right, so that is no misuse.
fn not_found(session: &Session<'_>, code: ErrorCode, message: String, errors: &[Error]) -> Failure {
    let error = Error::new(code, message);
    match session.verdict(errors) {
        Ok(()) => Failure::Misuse(error),
        Err(_) => Failure::Error(error.context("among the servers that answered")),
    }
}

fn with_progress() -> CallOptions {
    let mut options = CallOptions::default();
    options.progress = true;
    options
}
