//! The skills extension: instructions for a model that a server offers as files, each checked when it is read.

mod entry;

use std::pin::pin;
use std::sync::Arc;

use self::entry::Entry;
use super::Client;
use super::methods::missing_resource;
use crate::json::Object;
use crate::session::{Lists, Outbound, Session, complete};
use crate::wire::skill::EXTENSION;
use crate::{CallOptions, Error, ErrorCode, Json, Listing, Result};

impl Client {
    /// The entry of every skill that the server lists: `{uri, frontmatter, resources}`. No file is read.
    pub async fn list_skills(&self, options: &CallOptions) -> Result<Arc<Listing>> {
        let listed = async {
            let (session, call) = self.begin(options).await?;
            if has_skills(&session) { Lists(&session).skills(&call).await } else { Ok(Arc::default()) }
        };
        self.traced("skills/list", None, None, pin!(listed)).await
    }

    /// The current entry of the skill whose `SKILL.md` is at `uri`, listed or not.
    pub async fn get_skill(&self, uri: &str, options: &CallOptions) -> Result<Json> {
        let got = async {
            let (session, mut call) = self.begin(options).await?;
            if !has_skills(&session) {
                return Err(Error::new(ErrorCode::ResourceNotFound, "the server offers no skills"));
            }
            let params = Object::new().text("uri", uri).finish();
            let reply = complete(&session, &Outbound::new("skills/get", &params), &mut call).await;
            let skill = reply.map_err(missing_resource)?.body.get("skill");
            let is_it = |skill: &Json| skill.get("uri").is_some_and(|own| own.text().as_deref() == Some(uri));
            skill.filter(is_it).ok_or_else(|| {
                Error::new(
                    ErrorCode::ProtocolError,
                    format!("the result of skills/get is not the skill {uri:?}"),
                )
            })
        };
        self.traced("skills/get", None, None, pin!(got)).await
    }

    /// Reads a skill's `SKILL.md`, or the file at `path` in its folder: `{uri, mimeType?, text | blob}`.
    /// `skill` is an entry from this server. A file that differs from what the entry says is an error.
    pub async fn read_skill(&self, skill: &Json, path: Option<&str>, options: &CallOptions) -> Result<Json> {
        let entry = self.finish(Entry::read(skill))?;
        let file = self.finish(entry.file(path))?;
        self.finish(file.verify(&self.read_resource(&file.uri, options).await?))
    }
}

fn has_skills(session: &Session) -> bool {
    session
        .connection
        .terms()
        .handshake
        .capabilities
        .get("extensions")
        .and_then(|all| all.get(EXTENSION))
        .is_some()
}
