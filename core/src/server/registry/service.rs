//! A registry at work: finds the handler that a request names, and runs it on checked arguments.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{Entry, Registry, Shelf, definition, definitions, results};
use crate::json::Object;
use crate::server::{Announcer, Context, Service, unknown};
use crate::wire::task::TaskSupport;
use crate::{Error, ErrorCode, Json, Result};

impl Service for Registry {
    fn attach(&self, announcer: Announcer) {
        self.0.announcers.write().push(announcer);
    }

    async fn tools(&self) -> Result<Vec<Json>> {
        Ok(self.list_tools())
    }

    async fn input_schema(&self, name: &str) -> Option<Json> {
        self.0.tools.read().get(name).map(|tool| tool.parsed.input_schema.clone())
    }

    async fn call_tool(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let tool = find(&self.0.tools, name, ErrorCode::ToolNotFound)?;
        context.follow(tool.parsed.task, name)?;
        if let Some(Err(problem)) = tool.parsed.input.as_ref().map(|input| input.check(&arguments)) {
            return Ok(results::failure(&format!("Invalid arguments for tool {name}: {problem}")));
        }
        match AssertUnwindSafe(async { (tool.handler)(arguments, context.clone()).await })
            .catch_unwind()
            .await
        {
            Ok(Ok(returned)) => Ok(results::tool(&returned, tool.parsed.output.as_ref())),
            // The protocol has an error of its own for a capability that the client lacks.
            Ok(Err(error)) if context.0.lack_behind(&error).is_some() => Err(error),
            Ok(Err(error)) => Ok(results::failure(&format!("Error: {error}"))),
            Err(_) => Ok(results::failure("Error: the tool panicked")),
        }
    }

    fn has_tasks(&self) -> bool {
        self.0.tools.read().values().any(|tool| tool.parsed.task != TaskSupport::Forbidden)
    }

    fn skill_entries(&self) -> Option<Vec<Json>> {
        Some(self.0.skills.read().values().map(|skill| skill.entry.clone()).collect())
    }

    async fn resources(&self) -> Result<Vec<Json>> {
        let (mut all, skills) = (definitions(&self.0.resources), self.0.skills.read());
        all.extend(
            skills.values().flat_map(|skill| skill.files.values()).map(|file| file.definition.clone()),
        );
        Ok(all)
    }

    async fn resource_templates(&self) -> Result<Vec<Json>> {
        Ok(definitions(&self.0.templates))
    }

    async fn read_resource(&self, uri: &str, context: &Context) -> Result<Json> {
        let of_skill =
            self.0.skills.read().values().find_map(|skill| Some(skill.files.get(uri)?.result.clone()));
        if let Some(result) = of_skill {
            return Ok(result);
        }
        let missing = || unknown(ErrorCode::ResourceNotFound, uri);
        let params = |variables: &Json| Object::new().text("uri", uri).raw("variables", variables).finish();
        let (reading, definition) =
            if let Ok(found) = find(&self.0.resources, uri, ErrorCode::ResourceNotFound) {
                ((found.handler)(params(&Json::empty_object()), context.clone()), found.definition.clone())
            } else {
                let found = self
                    .0
                    .templates
                    .read()
                    .values()
                    .find_map(|entry| Some((entry.parsed.matches(uri)?, entry.clone())));
                let (variables, found) = found.ok_or_else(missing)?;
                ((found.handler)(params(&variables), context.clone()), found.definition.clone())
            };
        results::resource(&reading.await?, uri, definition.get("mimeType")).ok_or_else(missing)
    }

    async fn prompts(&self) -> Result<Vec<Json>> {
        Ok(definitions(&self.0.prompts))
    }

    async fn get_prompt(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let prompt = find(&self.0.prompts, name, ErrorCode::PromptNotFound)?;
        definition::check_prompt_arguments(&prompt.definition, &arguments).map_err(|problem| {
            Error::new(ErrorCode::InvalidParameters, format!("prompt {name}: {problem}"))
        })?;
        results::prompt(&(prompt.handler)(arguments, context.clone()).await?)
    }

    async fn complete(&self, params: Json, context: &Context) -> Result<Json> {
        if let Some(name) = params.get("ref").and_then(|target| target.get("name")) {
            find(&self.0.prompts, &name.text().unwrap_or_default(), ErrorCode::PromptNotFound)?;
        }
        let completer = self.0.completer.read().clone();
        let values = match completer {
            Some(completer) => completer(params, context.clone()).await?,
            None => Json::null(),
        };
        Ok(results::completion(&values))
    }
}

fn find<T>(shelf: &Shelf<T>, name: &str, missing: ErrorCode) -> Result<Arc<Entry<T>>> {
    shelf.read().get(name).cloned().ok_or_else(|| unknown(missing, name))
}
