//! The options that every subcommand takes. Doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

#[derive(Args, Default)]
pub(crate) struct Target {
    /// Only this server: its name in the config, or a URL
    #[arg(id = "target", value_name = "SERVER")]
    pub(crate) server: Option<String>,
}

/// What may stand before or after any subcommand.
#[derive(Args, Default)]
pub(crate) struct Options {
    /// Config files or directories, repeated or comma-joined, or a URL [default: .]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) mcp: Vec<PathBuf>,
    /// Use only these servers of the config
    #[arg(long, short, value_name = "NAME")]
    pub(crate) server: Vec<String>,
    /// Offer only these tools; case, `_` and `-` are ignored
    #[arg(long, value_name = "A,B")]
    pub(crate) tools: Vec<String>,
    /// A header for a server given as a URL
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub(crate) header: Vec<String>,
    /// A value for the config's ${input:ID}
    #[arg(long, value_name = "ID=VALUE")]
    pub(crate) input: Vec<String>,
    /// How long to wait for a silent server, instead of what the config says
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Show warnings about the config, and every log message
    #[arg(long, short)]
    pub(crate) verbose: bool,
    /// What follows `--`.
    #[arg(skip)]
    pub(crate) server_command: Option<Vec<OsString>>,
}

impl Options {
    pub(crate) fn then(self, later: Self) -> Self {
        Self {
            mcp: [self.mcp, later.mcp].concat(),
            server: [self.server, later.server].concat(),
            tools: [self.tools, later.tools].concat(),
            header: [self.header, later.header].concat(),
            input: [self.input, later.input].concat(),
            timeout: later.timeout.or(self.timeout),
            json: self.json || later.json,
            verbose: self.verbose || later.verbose,
            server_command: None,
        }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.001);
    seconds.map(|seconds| Duration::from_secs_f64(seconds.min(YEAR))).ok_or("expected a positive number")
}
