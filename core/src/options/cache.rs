//! Where a lazy server's catalogue is saved.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where catalogues are saved. In JSON it is a folder's path, or a boolean.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a folder's path, or false")]
#[non_exhaustive]
pub enum CatalogCache {
    /// `true` for a folder under the system's cache folder, and `false` to save nothing.
    Enabled(bool),
    /// This folder.
    Folder(PathBuf),
}
