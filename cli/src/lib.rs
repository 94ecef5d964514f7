//! The `indusagi-mcp` command: a terminal in front of the core's config, pool and gateway.
//! It is a library so that the Python and Node packages can run it on the engine that they already hold.

mod arguments;
mod call;
mod command_line;
mod config;
mod content;
mod describe;
mod edit;
mod elicit;
mod failure;
mod list;
mod login;
mod options;
mod output;
mod screen;
mod selection;
mod serve;
mod session;
mod signals;
mod status;
mod table;
mod typing;

use std::ffi::OsString;
use std::io::Write;

use crate::command_line::Command;
use crate::failure::{Done, Failure};
use crate::options::{Options, Target};

/// Twice what Linux gives a main thread. Windows gives it 1 MB.
const STACK_BYTES: usize = 16 << 20;

/// Runs the command on the words that follow its name, and gives its exit status. It takes over the
/// process's signals and standard streams, and on misuse, `--help` or `--version` it exits.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = std::iter::once("indusagi-mcp".into()).chain(words).collect();
    let status = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| execute(words)) {
        // A panic has printed its message, and this is the status that Rust gives it.
        Ok(thread) => thread.join().unwrap_or(101),
        Err(error) => output::report(&Failure::from(error), false),
    };
    let _ = std::io::stdout().flush();
    status
}

fn execute(words: Vec<OsString>) -> u8 {
    let (options, command) = command_line::parse(words);
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(
            |runtime| {
                let outcome = runtime.block_on(run(&options, command));
                // A read of stdin or a name lookup may still be blocked, and must not hold up the exit.
                runtime.shutdown_background();
                outcome
            },
        );
    outcome.map_or_else(|failure| output::report(&failure, options.json), |()| 0)
}

async fn run(options: &Options, command: Command) -> Done {
    let all = &Target::default();
    match command {
        Command::Status(target) => session::run(options, &target, status::run).await,
        Command::Tools { target, format } => {
            session::run(options, &target, async |session| list::tools(session, format).await).await
        }
        Command::Search { words, limit, format } => {
            let query = words.join(" ");
            session::run(options, all, async |session| list::search(session, &query, limit, format).await)
                .await
        }
        Command::Resources(target) => session::run(options, &target, list::resources).await,
        Command::Prompts(target) => session::run(options, &target, list::prompts).await,
        Command::Describe { name } => {
            session::run(options, all, async |session| describe::run(session, &name).await).await
        }
        Command::Call { name, arguments } => {
            session::run(options, all, async |session| call::tool(session, &name, &arguments).await).await
        }
        Command::Read { uri, raw } => {
            session::run(options, all, async |session| call::read(session, &uri, raw).await).await
        }
        Command::Prompt { name, arguments } => {
            session::run(options, all, async |session| call::prompt(session, &name, &arguments).await).await
        }
        Command::Config(target) => config::run(options, &target),
        Command::Add(add) => edit::add(options, &add),
        Command::Remove { names, user } => edit::remove(options, &names, user),
        Command::Import { sources, dry_run } => edit::import(options, &sources, dry_run),
        Command::Login { target, no_browser, device } => {
            login::login(options, &target, !no_browser, device).await
        }
        Command::Logout(target) => login::logout(options, &target).await,
        Command::Serve(serve) => serve::run(options, serve).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command_line::definition(), "indusagi-mcp", &mut script);
            // For a name with a hyphen, clap_complete 4.6 spells its bash `case` labels in two ways.
            output::print(String::from_utf8_lossy(&script).replace("indusagi__subcmd__mcp", "indusagi__mcp"))
        }
    }
}
