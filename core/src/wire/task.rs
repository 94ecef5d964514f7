//! What both sides need to know of tasks: which tools take them, and which task a message is about.

use serde::{Deserialize, Serialize};

use super::meta::RELATED_TASK;
use crate::json::{Json, Object};

/// The member of `extensions` with which a stateless client or server declares tasks.
pub(crate) const EXTENSION: Json = Json::from_static(r#"{"io.modelcontextprotocol/tasks":{}}"#);

/// Whether a stateless peer's capabilities have the extension.
pub(crate) fn is_declared_in(capabilities: &Json) -> bool {
    let declared = capabilities.get("extensions").and_then(|all| all.get("io.modelcontextprotocol/tasks"));
    declared.is_some_and(|settings| settings.is_object())
}

/// Whether a tool runs as a task.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum TaskSupport {
    #[default]
    Forbidden,
    Optional,
    Required,
}

impl TaskSupport {
    /// What a tool's definition says.
    pub(crate) fn of(tool: &Json) -> Self {
        let said = mentions(tool, "taskSupport").then(|| tool.get("execution")?.get("taskSupport"));
        said.flatten().and_then(|said| said.decode().ok()).unwrap_or_default()
    }

    /// The definition, saying this.
    pub(crate) fn put_in(self, tool: &Json) -> Json {
        let execution = Object::without(&tool.get("execution").unwrap_or_default(), &["taskSupport"]);
        let execution = execution.value("taskSupport", &self).finish();
        Object::without(tool, &["execution"]).raw("execution", &execution).finish()
    }
}

/// The task that these params, or this result, are about.
pub(crate) fn related(body: &Json) -> Option<String> {
    mentions(body, "related-task")
        .then(|| body.get("_meta")?.get(RELATED_TASK)?.get("taskId")?.decode().ok())?
}

/// The params or the result, as being about this task, or about none.
pub(crate) fn relate(body: Json, task: Option<&str>) -> Json {
    if task.is_none() && related(&body).is_none() {
        return body;
    }
    let task = task.map(|id| Object::new().text("taskId", id).finish());
    let meta = Object::without(&body.get("_meta").unwrap_or_default(), &[RELATED_TASK]);
    let meta = Some(meta.optional(RELATED_TASK, task.as_ref()).finish());
    Object::without(&body, &["_meta"])
        .optional("_meta", meta.filter(|meta| *meta != Json::empty_object()).as_ref())
        .finish()
}

/// Quicker than a scan, for what most messages lack.
fn mentions(json: &Json, word: &str) -> bool {
    memchr::memmem::find(json.as_str().as_bytes(), word.as_bytes()).is_some()
}
