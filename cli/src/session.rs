//! The servers of one command, from their start until the last has gone, whatever ends the command.

use std::sync::Arc;

use futures_util::future::join_all;
use indusagi_mcp::tools::AllowList;
use indusagi_mcp::{
    CallOptions, Client, ClientOptions, Error, Listing, Pool, PoolOptions, RequestKind, Result,
};

use crate::failure::{Done, Failure, suggest};
use crate::options::{Options, Target};
use crate::output;
use crate::screen::Screen;
use crate::selection::Selection;
use crate::signals::until_signal;

pub(crate) struct Session<'a> {
    pub(crate) options: &'a Options,
    pub(crate) selection: Selection,
    pub(crate) pool: Pool,
    pub(crate) screen: Arc<Screen>,
}

/// What each server answered, and the errors of those that did not.
pub(crate) struct Survey<T> {
    pub(crate) answers: Vec<(Client, T)>,
    pub(crate) errors: Vec<Error>,
}

/// Runs `command`, which starts the servers that it needs, and then stops them.
/// A signal drops the command, which cancels its call; a second one does not wait for the servers.
pub(crate) async fn run(
    options: &Options,
    target: &Target,
    command: impl AsyncFnOnce(&Session<'_>) -> Done,
) -> Done {
    let selection = Selection::usable(options, target)?;
    let mut defaults = PoolOptions::default();
    defaults.handles = vec![RequestKind::Elicitation, RequestKind::UrlElicitation];
    defaults.handles.extend(options.verbose.then_some(RequestKind::Log));
    let (pool, screen) = (Pool::new(defaults), Arc::new(Screen::new(options.verbose)));
    pool.set_handler(screen.clone());
    if !options.tools.is_empty() {
        pool.restrict_tools(AllowList::new(&options.tools));
    }
    let session = Session { options, selection, pool, screen };
    let outcome = until_signal(command(&session)).await;
    session.screen.clear();
    let stopped = until_signal(async {
        session.pool.disconnect_all().await;
        Ok(())
    });
    outcome.and(stopped.await)
}

pub(crate) fn namespace(server: &ClientOptions) -> &str {
    server.namespace.as_ref().unwrap_or(&server.name)
}

/// Tells of each name in `--tools` that no tool has. Every server must have been tried.
pub(crate) async fn warn_of_unmatched(pool: &Pool, options: &Options) {
    // A `perUser` server has no tools until a user comes.
    if options.tools.is_empty() || pool.members().iter().any(|client| client.options().per_user == Some(true))
    {
        return;
    }
    let (catalog, mut all) = (pool.tools().await, Vec::new());
    for client in pool.clients().iter().filter(|client| !pool.failures().contains_key(client.name())) {
        let Ok(tools) = client.list_tools(&CallOptions::default()).await else { continue };
        let prefix = Some(namespace(client.options())).filter(|prefix| !prefix.is_empty());
        all.extend(tools.iter().map(|(name, _)| prefix.map_or(name.to_owned(), |it| format!("{it}_{name}"))));
    }
    let names = options.tools.iter().flat_map(|names| names.split(',')).map(str::trim);
    for name in names.filter(|name| !name.is_empty()) {
        let list = AllowList::new([name]);
        if !catalog.iter().any(|tool| tool.is_in(&list)) {
            let near = suggest(name, all.iter().map(String::as_str));
            output::warning(format_args!("--tools names {name:?}, which matches no tool.{near}"));
        }
    }
}

impl Session<'_> {
    pub(crate) async fn start_all(&self) {
        self.start(|_| true).await;
    }

    /// Starts those of the chosen servers that have not been tried yet.
    pub(crate) async fn start(&self, chosen: impl Fn(&ClientOptions) -> bool) {
        let tried = self.pool.members();
        let new = self.selection.servers.iter().filter(|server| chosen(server));
        let new = new.filter(|server| tried.iter().all(|client| client.name() != server.name));
        join_all(new.map(|server| self.pool.add_server(server.clone()))).await;
    }

    pub(crate) async fn tools(&self) -> Survey<Arc<Listing>> {
        self.survey(async |client| client.list_tools(&CallOptions::default()).await).await
    }

    pub(crate) async fn prompts(&self) -> Survey<Arc<Listing>> {
        self.survey(async |client| client.list_prompts(&CallOptions::default()).await).await
    }

    /// Each server's resources and templates.
    pub(crate) async fn resources(&self) -> Survey<(Arc<Listing>, Arc<Listing>)> {
        let call = CallOptions::default();
        let ask = async |client: &Client| {
            tokio::try_join!(client.list_resources(&call), client.list_resource_templates(&call))
        };
        self.survey(ask).await
    }

    /// Asks every server that was started, all at once.
    async fn survey<T>(&self, ask: impl AsyncFn(&Client) -> Result<T>) -> Survey<T> {
        let clients = self.pool.clients();
        let answers = join_all(clients.iter().map(|client| ask(client))).await;
        let mut survey = Survey { answers: Vec::new(), errors: self.pool.failures().into_values().collect() };
        for (client, answer) in clients.into_iter().zip(answers) {
            match answer {
                Ok(answer) => survey.answers.push((client, answer)),
                Err(error) => survey.errors.push(error.context(format_args!("server {:?}", client.name()))),
            }
        }
        survey
    }

    /// Reports the errors, and fails if there were any, or if a config file could not be read.
    pub(crate) fn verdict(&self, errors: &[Error]) -> Done {
        errors.iter().for_each(|error| output::failure(error, self.options.json));
        if errors.is_empty() && self.selection.unread().next().is_none() {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}
