//! Why a command did not succeed, and the exit status that says so.

use std::fmt::Display;
use std::io;

use indusagi_mcp::{Error, ErrorCode};

pub(crate) type Done<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// A tool or a server failed.
    Error(Error),
    /// The command line is at fault.
    Misuse(Error),
    /// The output already says what failed.
    Reported,
    /// A signal of this number ended the command, or would have.
    Signal(u8),
}

impl Failure {
    pub(crate) fn misuse(message: impl Display) -> Self {
        Self::Misuse(Error::new(ErrorCode::Misuse, message.to_string()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        const SIGPIPE: u8 = 13;
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Signal(SIGPIPE),
            _ => Self::Error(Error::new(ErrorCode::Internal, error.to_string())),
        }
    }
}

/// ` Did you mean …?` for the names most like `wanted`, or nothing if none is close.
pub(crate) fn suggest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST: usize = 200;
    let fold = |name: &str| name.chars().take(LONGEST).collect::<String>().to_lowercase().replace('-', "_");
    let wanted = fold(wanted);
    let likeness = |name: &str| {
        let name = fold(name);
        let without_prefix = name.match_indices('_').map(|(at, _)| &name[at + 1..]);
        let spelled =
            without_prefix.chain([&*name]).map(|end| strsim::normalized_damerau_levenshtein(&wanted, end));
        spelled.fold(if wanted.len() > 2 && name.contains(&wanted) { 0.7 } else { 0.0 }, f64::max)
    };
    let mut close: Vec<_> = names.into_iter().map(|name| (likeness(name), name)).collect();
    close.retain(|(likeness, _)| *likeness >= 0.6);
    close.sort_by(|a, b| b.0.total_cmp(&a.0));
    let names: Vec<_> = close.iter().take(3).map(|(_, name)| *name).collect();
    if names.is_empty() { String::new() } else { format!(" Did you mean {}?", names.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_names_are_suggested_and_far_ones_are_not() {
        let names = ["fs_read_file", "fs_write_file", "demo_get-sum"];
        assert!(suggest("raed_file", names).starts_with(" Did you mean fs_read_file"));
        assert_eq!(suggest("GET_SUM", names), " Did you mean demo_get-sum?");
        assert_eq!(suggest("weather", names), "");
    }
}
