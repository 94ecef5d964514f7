//! The command line. Doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use indusagi_mcp::Pool;
use indusagi_mcp::tools::Format;

use crate::options::{Options, Target};
use crate::output;

const EXAMPLES: &str = "\
One server can be given instead of a config: as a URL, or as a command after `--`.

Examples:
  indusagi-mcp status --mcp .cursor/mcp.json
  indusagi-mcp tools https://example.com/mcp
  indusagi-mcp call echo message=hello -- npx -y @modelcontextprotocol/server-everything

Exit status: 0 on success, 1 if a tool or server failed, 2 on misuse.";

/// See, call and diagnose MCP servers, and serve many as one.
#[derive(Parser)]
#[command(name = "indusagi-mcp", version, after_help = EXAMPLES)]
#[command(override_usage = "indusagi-mcp [OPTIONS] <COMMAND> [-- <SERVER COMMAND>...]")]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start the servers, and show how each one fared
    Status(Target),
    /// List the tools
    Tools {
        #[command(flatten)]
        target: Target,
        /// Print them as JSON to pass to this provider
        #[arg(long, value_parser = format())]
        format: Option<Format>,
    },
    /// List the tools that best match some words
    Search {
        /// What the tool should do, or its name
        #[arg(required = true)]
        words: Vec<String>,
        /// The most tools to list
        #[arg(long, value_name = "COUNT", default_value_t = Pool::SEARCH_LIMIT)]
        limit: usize,
        /// Print them as JSON to pass to this provider
        #[arg(long, value_parser = format())]
        format: Option<Format>,
    },
    /// List the resources and resource templates
    Resources(Target),
    /// List the prompts
    Prompts(Target),
    /// Show one tool, with its description and each of its arguments
    Describe {
        /// As `tools` lists it; the server's prefix may be left out if only one has such a tool
        name: String,
    },
    /// Call a tool
    Call {
        /// As `tools` lists it; the server's prefix may be left out if only one has such a tool
        name: String,
        /// One JSON object, key=value pairs, or - for JSON on stdin
        arguments: Vec<String>,
    },
    /// Read a resource
    Read {
        /// As `resources` lists it, or one that fits a template
        uri: String,
        /// Write the exact text or bytes, with nothing escaped
        #[arg(long)]
        raw: bool,
    },
    /// Fill in a prompt
    Prompt {
        /// As `prompts` lists it
        name: String,
        /// One JSON object, key=value pairs, or - for JSON on stdin
        arguments: Vec<String>,
    },
    /// Show what was loaded, from which file, and each problem; starts nothing
    Config(Target),
    /// Add a server to this project's config, or to the one that --user or --mcp names
    Add(crate::edit::Add),
    /// Remove servers from this project's config, or from the one that --user or --mcp names
    Remove {
        /// Their names in that file
        #[arg(required = true)]
        names: Vec<String>,
        /// Write to your own config, for all projects, instead of this project's
        #[arg(long)]
        user: bool,
    },
    /// Copy other hosts' servers to your own config, or to the one that --mcp names
    #[command(after_help = format!("Hosts: {}", indusagi_mcp::config::HOSTS.join(", ")))]
    Import {
        /// Only from these hosts or files [default: every host that you have]
        #[arg(value_name = "HOST OR FILE")]
        sources: Vec<PathBuf>,
        /// Show what would be copied, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Sign in to a server with OAuth, and keep the login for later commands
    Login {
        #[command(flatten)]
        target: Target,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
        /// Show a code to enter on another device, for a machine with no browser
        #[arg(long)]
        device: bool,
    },
    /// Forget the login to a server, and have its issuer revoke it
    Logout(Target),
    /// Serve all the servers as one, on stdio or HTTP
    Serve(crate::serve::Serve),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Each subcommand gets its own copy of the options. With clap's global arguments,
/// a list after the subcommand would replace the one before it instead of extending it.
pub(crate) fn definition() -> clap::Command {
    let options = Options::augment_args(clap::Command::new("options"));
    let options: Vec<_> =
        options.get_arguments().map(|arg| arg.clone().help_heading("Common options")).collect();
    <Cli as clap::CommandFactory>::command().mut_subcommands(|subcommand| subcommand.args(&options))
}

/// Reads the command line. On misuse, `--help` or `--version` it exits.
pub(crate) fn parse(mut words: Vec<OsString>) -> (Options, Command) {
    use clap::FromArgMatches;

    let dashes = words.iter().position(|word| word == "--");
    let server_command = dashes.map(|at| words.drain(at..).skip(1).collect());
    let json = words.iter().any(|word| word == "--json");
    let read = || {
        let matches = definition().try_get_matches_from(words)?;
        let later = matches.subcommand().map(|(_, later)| Options::from_arg_matches(later)).transpose()?;
        let options = Options::from_arg_matches(&matches)?.then(later.unwrap_or_default());
        Ok((Options { server_command, ..options }, Command::from_arg_matches(&matches)?))
    };
    read().unwrap_or_else(|error: clap::Error| {
        if !json || !error.use_stderr() {
            error.exit();
        }
        let message = error.to_string();
        let failure = crate::failure::Failure::misuse(message.trim_start_matches("error: ").trim_end());
        std::process::exit(output::report(&failure, json).into())
    })
}

fn format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::NAMES).try_map(|name| name.parse::<Format>())
}
