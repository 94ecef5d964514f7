//! The names of the skills extension, which clients and servers share.

/// Its key among the `extensions` of a server's capabilities.
pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/skills";

/// The file that makes a folder a skill.
pub(crate) const MAIN: &str = "SKILL.md";
