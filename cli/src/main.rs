//! The `indusagi-mcp` command: a terminal in front of the core's config, pool and gateway.

mod args;
mod config;
mod failure;
mod output;
mod selection;

use std::process::ExitCode;

use crate::args::{Command, Options};
use crate::failure::Outcome;

fn main() -> ExitCode {
    let (options, command) = args::parse();
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(
            |runtime| {
                let outcome = runtime.block_on(run(&options, command));
                // A read of stdin or a name lookup may still be blocked, and must not hold up the exit.
                runtime.shutdown_background();
                outcome
            },
        );
    outcome.map_or_else(|failure| failure.report(options.json).into(), |()| ExitCode::SUCCESS)
}

async fn run(options: &Options, command: Command) -> Outcome {
    match command {
        Command::Config(target) => config::run(options, &target),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut args::definition(), "indusagi-mcp", &mut script);
            output::write(&script)
        }
    }
}
