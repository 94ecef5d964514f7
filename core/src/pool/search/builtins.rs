//! Answers `search_tools`, `call_tool` and `read_result`. A model's mistake is a result that says how to
//! try again, since a model never sees an error that its program does not pass on.

use indexmap::IndexSet;

use crate::catalog::{List, as_object};
use crate::json::Object;
use crate::schema::Validator;
use crate::search::start_of;
use crate::tools::{Builtin, Catalog, Tool};
use crate::wire::content::{ToolResult, text_block, text_result};
use crate::{CallOptions, ErrorCode, Json, Pool, Result};

/// How many servers are named when a search finds nothing.
const MOST_SERVERS: usize = 50;

/// What is left to do about a call to one of the pool's own tools.
pub(crate) enum Step {
    Answered(Json),
    /// Call this tool in the usual way, and pass the outcome through [`Pool::advise`].
    Call {
        name: String,
        arguments: Json,
    },
}

impl Pool {
    /// Which of the pool's own tools a model means by `name`. Until it has been offered, a server's tool
    /// of the same name goes first.
    pub(crate) async fn builtin(&self, name: &str, options: &CallOptions) -> Result<Option<Builtin>> {
        let Some(builtin) = Builtin::named(name) else { return Ok(None) };
        let is_ours = self.is_reserved(name)
            || builtin != Builtin::ReadResult
                && Box::pin(self.catalog_with(List::Tools, name, options)).await?.get(name).is_none();
        Ok(is_ours.then_some(builtin))
    }

    /// `owner` is the user whose kept results may be read.
    pub(crate) async fn begin(
        &self,
        builtin: Builtin,
        arguments: Json,
        options: &CallOptions,
        owner: Option<&str>,
    ) -> Result<Step> {
        let misused = |why: &str| {
            Ok(Step::Answered(text_result(&bad_arguments(builtin.name(), why, &builtin.schema()), true)))
        };
        let arguments = match as_object(arguments) {
            Ok(arguments) => arguments,
            Err(error) => return misused(error.message()),
        };
        let text = |key| arguments.get(key)?.decode::<String>().ok();
        match builtin {
            Builtin::SearchTools => match text("query") {
                Some(query) => self.show_matches(&query, options).await.map(Step::Answered),
                None => misused("query must be a string"),
            },
            Builtin::CallTool => {
                let Some(name) = text("name") else { return misused("name must be a string") };
                let inner = arguments.get("arguments").filter(|inner| !inner.is_null());
                // Run without them, a tool might do much more than it was asked to.
                if inner.is_none()
                    && arguments.members().iter().any(|(key, _)| key != "name" && key != "arguments")
                {
                    return misused("the tool's own arguments belong inside \"arguments\"");
                }
                let arguments = inner.unwrap_or_default();
                match self.builtin(&name, options).await? {
                    Some(Builtin::CallTool) => misused("name must be that of the tool to call"),
                    Some(builtin) => Box::pin(self.begin(builtin, arguments, options, owner)).await,
                    None => Ok(Step::Call { name, arguments }),
                }
            }
            Builtin::ReadResult => {
                let Some(id) = text("id") else { return misused("id must be a string") };
                let Some(offset) = count(&arguments.get("offset").unwrap_or_default()) else {
                    return misused("offset must be a whole number, from 0 up");
                };
                let part = self
                    .0
                    .budget
                    .as_ref()
                    .ok_or_else(String::new)
                    .and_then(|kept| kept.read(&id, offset, owner));
                Ok(Step::Answered(part.unwrap_or_else(|why| text_result(&why, true))))
            }
        }
    }

    /// Adds the nearest names, or the schema, to the outcome of a call that the model got wrong.
    ///
    /// Arguments are judged only once the call has failed. The server may take more than its schema
    /// says, and a hook may add what is missing.
    pub(crate) async fn advise(&self, name: &str, arguments: Json, outcome: Result<Json>) -> Result<Json> {
        let result = match &outcome {
            Ok(result) if ToolResult::read(result).is_error => result.clone(),
            Err(error) if error.code() == ErrorCode::ToolNotFound => return self.show_nearest(name).await,
            Err(error) if matches!(error.code(), ErrorCode::InvalidParameters | ErrorCode::ServerError) => {
                text_result(error.message(), true)
            }
            _ => return outcome,
        };
        let catalog = self.tools().await;
        let Some(tool) = catalog.get(name) else { return outcome };
        let schema = tool.definition().get("inputSchema").unwrap_or_default();
        let sent =
            as_object(arguments).ok().zip(tool.parameters()).map(|(given, known)| known.restore(given));
        let fault = sent.and_then(|sent| Validator::new(&schema).ok()?.check(&sent).err());
        let advice = match (fault, &outcome) {
            (Some(why), _) => bad_arguments(name, &why, &schema),
            (None, Err(error)) if error.code() == ErrorCode::InvalidParameters => schema_of(name, &schema),
            (None, _) => return outcome,
        };
        let blocks = ToolResult::read(&result).blocks.into_iter().flatten().chain([text_block(&advice)]);
        Ok(Object::without(&result, &["content"]).raw("content", &Json::array(blocks)).finish())
    }

    async fn show_matches(&self, query: &str, options: &CallOptions) -> Result<Json> {
        let catalog = self.tools().await;
        let found = self.find(&catalog, query, Self::SEARCH_LIMIT, options).await?;
        if found.is_empty() {
            return Ok(text_result(&format!("No tool matches. {}", where_to_look(&catalog)), false));
        }
        Ok(text_result(Json::array(found.into_iter().map(brief)).as_str(), false))
    }

    async fn show_nearest(&self, name: &str) -> Result<Json> {
        let catalog = self.tools().await;
        let indexed = self.0.finder.index(&catalog).await?;
        let nearest = indexed.tools(indexed.index.nearest(name, Self::SEARCH_LIMIT), &catalog);
        let names: Vec<_> = nearest.into_iter().map(Tool::name).collect();
        let nearest = match names.is_empty() {
            true => String::new(),
            false => format!(" The nearest names are: {}.", names.join(", ")),
        };
        let name = Json::of(start_of(name, 200));
        Ok(text_result(
            &format!(
                "There is no tool named {name}.{nearest} search_tools finds tools, with their arguments."
            ),
            true,
        ))
    }
}

/// Only what a model needs to make the call.
fn brief(tool: &Tool) -> Json {
    let [description, title, schema] = tool.definition().pick(["description", "title", "inputSchema"]);
    let schema = Object::without(&schema.unwrap_or_default(), &["$schema"]).finish();
    let named = Object::new().text("name", tool.name());
    named.optional("description", description.or(title).as_ref()).raw("inputSchema", &schema).finish()
}

fn where_to_look(catalog: &Catalog) -> String {
    let servers: IndexSet<_> = catalog.iter().map(|tool| tool.client().name()).collect();
    if servers.is_empty() {
        return "There are no tools at present.".into();
    }
    let more = if servers.len() > MOST_SERVERS { " and others" } else { "" };
    let servers: Vec<_> = servers.into_iter().take(MOST_SERVERS).collect();
    format!("Try other words, or the name of a server: {}{more}.", servers.join(", "))
}

fn bad_arguments(name: &str, why: &str, schema: &Json) -> String {
    format!("The arguments are wrong: {why}. {}", schema_of(name, schema))
}

fn schema_of(name: &str, schema: &Json) -> String {
    format!("The inputSchema of {name} is {schema}")
}

/// Models also write a number as `"40"` or `40.0`, and leave out a zero.
fn count(number: &Json) -> Option<usize> {
    let number: f64 = if number.is_null() { 0.0 } else { number.as_str().trim_matches('"').parse().ok()? };
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}
