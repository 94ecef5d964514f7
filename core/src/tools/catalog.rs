//! A pool's definitions at one moment, joined to the clients that can call them.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::draft::Draft;
use super::{AllowList, Format, framework};
use crate::catalog::names::prefixed;
use crate::catalog::parameters::Parameters;
use crate::catalog::{Definition, Definitions, Patterns, Shelf};
use crate::json::Object;
use crate::{Client, Json};

/// All of a pool's tools at one moment, in the config's order and then each server's.
#[derive(Debug, Default)]
pub struct Catalog {
    definitions: Arc<Definitions>,
    /// One for each shelf.
    clients: Vec<Client>,
    /// One for each definition.
    tools: Vec<Tool>,
    /// The names of the pool's own tools.
    pub(super) reserved: Vec<&'static str>,
}

/// One tool of a [`Catalog`].
pub struct Tool {
    definitions: Arc<Definitions>,
    position: usize,
    client: Client,
}

/// Tools in one provider's shape.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Offer {
    /// An array to send as the request's `tools`.
    pub tools: Json,
    /// All that the servers published and `tools` does not say.
    pub losses: Vec<Loss>,
}

/// Something that a provider could not be told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Loss {
    /// The server concerned, unless it is the whole list.
    pub server_name: Option<String>,
    /// The tool concerned, as the model knows it.
    pub name: Option<String>,
    /// A JSON Pointer into the tool's original input schema.
    pub path: String,
    /// What was lost, and why.
    pub message: String,
}

impl Catalog {
    pub(crate) fn new(
        shelves: Vec<Shelf>,
        clients: Vec<Client>,
        allowed: Option<&AllowList>,
        granted: Option<&Patterns>,
        reserved: &[&'static str],
    ) -> Self {
        let keeps = |names: [&str; 2]| {
            allowed.is_none_or(|allowed| names.iter().any(|name| allowed.allows(name)))
                && granted.is_none_or(|granted| names.iter().any(|name| granted.matches(name)))
        };
        let definitions = Arc::new(Definitions::for_models(shelves, keeps, reserved));
        let tool = |(position, entry): (usize, &Definition)| Tool {
            definitions: definitions.clone(),
            position,
            client: clients[entry.shelf].clone(),
        };
        let tools = definitions.entries.iter().enumerate().map(tool).collect();
        Self { tools, definitions, clients, reserved: reserved.into() }
    }

    /// Whether it was made from just these.
    pub(crate) fn is_of(&self, shelves: &[Shelf], clients: &[Client]) -> bool {
        self.definitions.shelves == shelves
            && self.clients.iter().map(Client::id).eq(clients.iter().map(Client::id))
    }

    /// The tools on offer.
    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.shelf().failure.is_none())
    }

    /// The tool that a model means by `name`, even if its server is down.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.definitions.position(name)?)
    }

    /// Every tool that is not hidden, even if its server is down.
    pub(super) fn all(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter()
    }

    /// A loss for each server whose tools are not on offer.
    pub(super) fn failures(&self) -> Vec<Loss> {
        let loss = |shelf: &Shelf| {
            let message = format!("its tools are left out: {}", shelf.failure.as_ref()?);
            Some(Loss { server_name: Some(shelf.server.clone()), ..Loss::new(message) })
        };
        self.definitions.shelves.iter().filter_map(loss).collect()
    }
}

impl Tool {
    /// Its name for a model.
    pub fn name(&self) -> &str {
        &self.entry().name
    }

    /// Its name on its server.
    pub fn original_name(&self) -> &str {
        &self.entry().original_name
    }

    /// Its server's client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Its definition, as the server sent it.
    pub fn definition(&self) -> &Json {
        &self.entry().json
    }

    /// Its definition under its name for a model.
    pub(crate) fn renamed(&self) -> Json {
        Object::new().text("name", self.name()).extend_without(self.definition(), &["name"]).finish()
    }

    pub(crate) fn parameters(&self) -> Option<&Parameters> {
        self.shelf().listing.as_ref()?.parameters(self.original_name())
    }

    /// Whether the MCP Apps extension reserves it for an app's own interface.
    pub(crate) fn is_for_apps_only(&self) -> bool {
        let audience =
            || self.definition().get("_meta")?.get("ui")?.get("visibility")?.decode::<Vec<String>>().ok();
        audience().is_some_and(|audience| !audience.iter().any(|who| who == "model"))
    }

    /// Whether the list names it.
    #[doc(hidden)]
    pub fn is_in(&self, list: &AllowList) -> bool {
        list.allows(self.name()) || list.allows(&prefixed(&self.shelf().namespace, self.original_name()))
    }

    fn entry(&self) -> &Definition {
        &self.definitions.entries[self.position]
    }

    fn shelf(&self) -> &Shelf {
        &self.definitions.shelves[self.entry().shelf]
    }

    pub(super) fn declare(&self, draft: &mut Draft) -> Option<Json> {
        let (format, server) = (draft.format, self.client.name());
        if format == Format::Mcp {
            return Some(self.renamed());
        }
        if format == Format::Framework && self.is_for_apps_only() {
            let loss = Loss::new("the tool is left out: it is for an app, not a model".into());
            draft.losses.push(Loss {
                server_name: Some(server.into()),
                name: Some(self.name().into()),
                ..loss
            });
            return None;
        }
        let mut texts = self.definition().pick(["description", "title"]).into_iter().flatten();
        let description = texts.find(|text| text.text().is_some_and(|text| !text.is_empty()));
        let declared = draft.declare(Some(server), self.name(), description.as_ref(), self.parameters()?)?;
        Some(match format {
            Format::Framework => framework::describe(&declared, self.definition()),
            _ => declared,
        })
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entry().fmt(f)
    }
}

impl Loss {
    pub(super) fn new(message: String) -> Self {
        Self { server_name: None, name: None, path: String::new(), message }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.server_name) {
            (Some(name), _) if !self.path.is_empty() => write!(f, "{name} at {}: ", self.path)?,
            (Some(name), _) => write!(f, "{name}: ")?,
            (None, Some(server)) => write!(f, "server {server:?}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}
