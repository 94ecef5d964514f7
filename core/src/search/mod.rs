//! Ranks tools against a query: texts in, positions out. It knows no server and no JSON, and depends
//! on nothing else in this crate.

mod index;
mod meaning;
mod names;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use self::index::Index;
pub(crate) use self::meaning::{Vector, similarities};

/// How many bytes of a query, and of each text of an [`Entry`], are read.
pub(crate) const LONGEST_TEXT: usize = 8 << 10;

/// What a tool can be found by.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// Its name for a model.
    pub name: String,
    /// Its name on its server.
    pub original_name: String,
    pub server: String,
    /// Its title and description.
    pub description: String,
    pub parameter_names: String,
    /// The parameters' descriptions and allowed values.
    pub parameter_texts: String,
}

pub(crate) fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
