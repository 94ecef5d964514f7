//! All of a pool's tools at one moment, under the names that a model sees.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::Format;
use super::adapt::adapt;
use super::mend::as_object;
use super::names::{AllowList, Claim, TOOL};
use super::parameters::Parameters;
use crate::json::Object;
use crate::{Client, Error, Json, Listing, Result};

/// All of a pool's tools at one moment, in the config's order and then each server's.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) shelves: Vec<Shelf>,
    tools: Vec<Tool>,
    by_name: HashMap<String, usize>,
}

/// One server's tools.
#[derive(Debug, Clone)]
pub(crate) struct Shelf {
    pub client: Client,
    /// The last list that it gave. While it is down these keep their names, so that no name changes hands.
    pub listing: Arc<Listing>,
    /// Why they are not on offer.
    pub failure: Option<Error>,
}

/// One tool of a [`Catalog`].
#[derive(Debug)]
pub struct Tool {
    name: String,
    original_name: String,
    client: Client,
    definition: Json,
    offered: bool,
    parameters: OnceLock<Parameters>,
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
    pub(crate) fn new(shelves: Vec<Shelf>, allowed: Option<&AllowList>) -> Self {
        let found: Vec<_> =
            shelves.iter().flat_map(|shelf| shelf.listing.iter().map(move |tool| (shelf, tool))).collect();
        let claims: Vec<_> = found.iter().map(|(shelf, (name, _))| claim(&shelf.client, name)).collect();
        let (mut tools, mut by_name) = (Vec::new(), HashMap::new());
        let named = found.into_iter().zip(&claims).zip(TOOL.assign(&claims));
        for (((shelf, (original_name, definition)), claim), name) in named {
            if allowed.is_some_and(|allowed| !allowed.allows(&name) && !allowed.allows(&claim.wanted)) {
                continue;
            }
            // A model may still hold the name from when a server that has since left contested this one.
            by_name.entry(TOOL.fallback(claim)).or_insert(tools.len());
            by_name.insert(name.clone(), tools.len());
            tools.push(Tool {
                name,
                original_name: original_name.to_owned(),
                client: shelf.client.clone(),
                definition: definition.clone(),
                offered: shelf.failure.is_none(),
                parameters: OnceLock::new(),
            });
        }
        Self { shelves, tools, by_name }
    }

    /// The tools on offer.
    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.offered)
    }

    /// The tool that a model means by `name`, even if its server is down.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(*self.by_name.get(name)?)
    }

    /// The tools for one provider. One whose schema cannot be adapted is left out, as a loss.
    pub fn offer(&self, format: Format) -> Offer {
        let mut losses = Vec::new();
        for shelf in &self.shelves {
            losses.extend(shelf.failure.as_ref().map(|failure| Loss {
                server_name: Some(shelf.client.name().to_owned()),
                ..Loss::new(format!("its tools are left out: {failure}"))
            }));
        }
        let declarations: Vec<_> = self.iter().filter_map(|tool| tool.declare(format, &mut losses)).collect();
        if let Some(most) = format.most_tools().filter(|most| declarations.len() > *most) {
            let count = declarations.len();
            losses.push(Loss::new(format!(
                "all {count} tools are listed, but this provider may refuse over {most}"
            )));
        }
        Offer { tools: format.list(&declarations), losses }
    }
}

impl Tool {
    /// Its name for a model.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name on its server.
    pub fn original_name(&self) -> &str {
        &self.original_name
    }

    /// Its server's client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Its definition, as the server sent it.
    pub fn definition(&self) -> &Json {
        &self.definition
    }

    /// Its definition under its name for a model.
    pub(crate) fn renamed(&self) -> Json {
        Object::new()
            .text("name", &self.name)
            .extend(&Object::without(&self.definition, &["name"]).finish())
            .finish()
    }

    /// What to send its server for the arguments that a model gave.
    pub(crate) fn arguments(&self, given: Json) -> Result<Json> {
        let given = as_object(given)
            .map_err(|error| error.on_server(self.client.name()).on_tool(&self.original_name))?;
        Ok(self.parameters().restore(given))
    }

    fn parameters(&self) -> &Parameters {
        self.parameters
            .get_or_init(|| Parameters::new(&self.definition.get("inputSchema").unwrap_or_default()))
    }

    fn declare(&self, format: Format, losses: &mut Vec<Loss>) -> Option<Json> {
        if format == Format::Mcp {
            return Some(self.renamed());
        }
        let loss = |(path, message)| Loss {
            server_name: Some(self.client.name().to_owned()),
            name: Some(self.name.clone()),
            path,
            message,
        };
        let adapted = adapt(self.parameters(), format)
            .map_err(|why| losses.push(loss((String::new(), format!("the tool is left out: {why}")))))
            .ok()?;
        losses.extend(adapted.losses.into_iter().map(loss));
        let mut texts = self.definition.pick(["description", "title"]).into_iter().flatten();
        let description = texts.find(|text| text.text().is_some_and(|text| !text.is_empty()));
        Some(format.declare(&self.name, description.as_ref(), &adapted.schema.into()))
    }
}

impl Loss {
    fn new(message: String) -> Self {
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

fn claim(client: &Client, name: &str) -> Claim {
    let wanted = match client.options().namespace.as_deref().unwrap_or(client.name()) {
        "" => name.to_owned(),
        namespace => format!("{namespace}_{name}"),
    };
    Claim { wanted, identity: Json::of(&[client.name(), name]).to_string() }
}
