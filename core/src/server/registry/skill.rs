//! A skill's folder, read once, so that what is served always matches the digests in its entry.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::hex::fingerprint;
use crate::json::Object;
use crate::wire::frontmatter;
use crate::wire::skill::MAIN;
use crate::{Error, ErrorCode, Json, Result};

/// Both are the most that the extension obliges a client to take.
const MAX_FILES: usize = 512;
const MAX_BYTES: usize = 16 << 20;
/// It ends a circle of links.
const MAX_DEPTH: usize = 16;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(super) struct Skill {
    /// That of its `SKILL.md`.
    pub uri: String,
    pub entry: Json,
    /// By URI.
    pub files: IndexMap<String, File>,
}

pub(super) struct File {
    pub definition: Json,
    /// The result of `resources/read`.
    pub result: Json,
}

impl Skill {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let unusable = |why: String| {
            Error::new(ErrorCode::ConfigError, format!("cannot add the skill in {}: {why}", folder.display()))
        };
        let found = Folder::read(folder).map_err(|error| unusable(error.to_string()))?;
        let main = found.files.get(MAIN).ok_or_else(|| unusable(format!("it has no {MAIN}")))?;
        let fields = str::from_utf8(main).ok().and_then(frontmatter::read).ok_or_else(|| {
            unusable(format!(
                "{MAIN} must start with YAML between two lines of ---, with no alias or repeated key"
            ))
        })?;
        let (name, description) = identity(&fields).map_err(|why| unusable(why.to_owned()))?;

        let uri_of = |path: &str| format!("skill://{name}/{}", utf8_percent_encode(path, ESCAPED));
        let (mut files, mut listed) = (IndexMap::new(), Vec::new());
        for (path, bytes) in &found.files {
            let (uri, digest) = (uri_of(path), format!("sha256:{}", fingerprint(bytes, 32)));
            let size = bytes.len();
            listed
                .push(Object::new().text("uri", &uri).text("digest", &digest).value("size", &size).finish());
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            let about = || Object::new().text("uri", &uri).text("mimeType", media_type(path, text.is_some()));
            let definition = match path.as_str() {
                MAIN => about().text("name", name).text("description", description),
                _ => about().text("name", path.rsplit('/').next().unwrap_or(path)),
            };
            let content = match text {
                Some(text) => about().text("text", text),
                None => about().text("blob", &STANDARD.encode(bytes)),
            };
            let result = Object::new().raw("contents", &Json::array([content.finish()])).finish();
            files.insert(uri, File { definition: definition.value("size", &size).finish(), result });
        }
        let uri = uri_of(MAIN);
        let entry = Object::new().text("uri", &uri).value("frontmatter", &fields);
        Ok(Self { entry: entry.raw("resources", &Json::array(listed)).finish(), uri, files })
    }
}

/// The name and the description, if they follow the Agent Skills specification.
fn identity(fields: &Value) -> Result<(&str, &str), &'static str> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let name = fields["name"].as_str().filter(|name| name.len() <= 64 && name.split('-').all(is_word));
    let description =
        fields["description"].as_str().filter(|text| (1..=1024).contains(&text.chars().count()));
    Ok((
        name.ok_or(
            "its name must be up to 64 lower-case letters and digits, with single hyphens between them",
        )?,
        description.ok_or("it needs a description of up to 1,024 characters")?,
    ))
}

fn media_type(path: &str, is_text: bool) -> &'static str {
    match path.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).as_deref() {
        Some("md") => "text/markdown",
        Some("html") => "text/html",
        Some("csv") => "text/csv",
        Some("json") => "application/json",
        Some("pdf") => "application/pdf",
        Some("png") => "image/png",
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("svg") => "image/svg+xml",
        _ if is_text => "text/plain",
        _ => "application/octet-stream",
    }
}

/// Every file in a folder but the hidden ones, which are where a repository and its secrets live.
struct Folder {
    root: PathBuf,
    /// By their path from the root, with `/` between its parts.
    files: BTreeMap<String, Vec<u8>>,
    /// The bytes that may still be read.
    room: usize,
}

impl Folder {
    fn read(path: &Path) -> io::Result<Self> {
        let root = path.canonicalize()?;
        let mut folder = Self { root: root.clone(), files: BTreeMap::new(), room: MAX_BYTES };
        folder.walk(&root, "")?;
        Ok(folder)
    }

    fn walk(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        if prefix.matches('/').count() > MAX_DEPTH {
            return Err(io::Error::other(format!("{prefix} is more than {MAX_DEPTH} folders deep")));
        }
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') {
                continue;
            }
            let path = format!("{prefix}{name}");
            let named = |error: io::Error| io::Error::other(format!("{path}: {error}"));
            let target = entry.path().canonicalize().map_err(named)?;
            if !target.starts_with(&self.root) {
                return Err(io::Error::other(format!("{path} is a link that leaves the folder")));
            } else if target.is_dir() {
                self.walk(&target, &format!("{path}/"))?;
            } else if target.is_file() {
                let mut bytes = Vec::new();
                let most = self.room as u64 + 1;
                fs::File::open(target)
                    .and_then(|file| file.take(most).read_to_end(&mut bytes))
                    .map_err(named)?;
                self.add(path, bytes)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: String, bytes: Vec<u8>) -> io::Result<()> {
        if bytes.len() > self.room || self.files.len() == MAX_FILES {
            return Err(io::Error::other(format!(
                "it has more than {MAX_FILES} files or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        self.room -= bytes.len();
        self.files.insert(path, bytes);
        Ok(())
    }
}
