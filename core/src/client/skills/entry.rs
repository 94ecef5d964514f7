//! What a server said of a skill, and holding the skill's files to that. No I/O happens here.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::hex::fingerprint;
use crate::json::Object;
use crate::wire::frontmatter;
use crate::wire::skill::MAIN;
use crate::{Error, ErrorCode, Json, Result};

pub(super) struct Entry {
    /// The URI of its folder, with the last slash.
    root: String,
    frontmatter: Value,
    /// `None` if the server makes the files on demand, and so has no digests.
    files: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    uri: String,
    digest: String,
    size: usize,
}

/// One file of a skill, and what it must be.
pub(super) struct File<'a> {
    pub uri: String,
    listed: Option<&'a Listed>,
    frontmatter: Option<&'a Value>,
}

impl Entry {
    pub(super) fn read(skill: &Json) -> Result<Self> {
        #[derive(Deserialize)]
        struct Written {
            uri: String,
            frontmatter: Value,
            resources: Json,
        }

        let invalid = |why: &dyn std::fmt::Display| {
            Error::new(ErrorCode::InvalidParameters, format!("cannot use the skill's entry: {why}"))
        };
        let Written { uri, frontmatter, resources } = skill.decode().map_err(|error| invalid(&error))?;
        let folder = frontmatter["name"].as_str().map(|name| format!("/{name}/"));
        let root = uri.strip_suffix(MAIN).filter(|root| folder.is_some_and(|folder| root.ends_with(&folder)));
        let root = root.ok_or_else(|| invalid(&"its uri does not end in its name and /SKILL.md"))?.to_owned();
        let files = match resources.text().as_deref() {
            Some("dynamic") => None,
            _ => Some(resources.decode().map_err(|error| invalid(&error.context("resources")))?),
        };
        Ok(Self { root, frontmatter, files })
    }

    /// `path` starts at the skill's folder, or is a file's whole URI.
    pub(super) fn file(&self, path: Option<&str>) -> Result<File<'_>> {
        let path = path.unwrap_or(MAIN);
        let missing = || {
            Error::new(ErrorCode::ResourceNotFound, format!("the skill {:?} has no file {path:?}", self.root))
        };
        let mut steps = Vec::new();
        for step in path.strip_prefix(&self.root).unwrap_or(path).split('/') {
            match step {
                "." => {}
                ".." => drop(steps.pop().ok_or_else(missing)?),
                step => steps.push(step),
            }
        }
        let wanted = steps.join("/");
        let is_wanted = |file: &&Listed| {
            let own = file.uri.strip_prefix(&self.root);
            own.is_some_and(|own| own == wanted || percent_decode_str(own).eq(wanted.bytes()))
        };
        let listed =
            self.files.as_ref().map(|files| files.iter().find(is_wanted).ok_or_else(missing)).transpose()?;
        Ok(File {
            uri: listed.map_or_else(|| format!("{}{wanted}", self.root), |file| file.uri.clone()),
            listed,
            frontmatter: (wanted == MAIN).then_some(&self.frontmatter),
        })
    }
}

impl File<'_> {
    /// From the result of `resources/read`, what has been checked and no other content.
    pub(super) fn verify(&self, result: &Json) -> Result<Json> {
        let unfit = |why: &str| {
            let message = format!("refused {:?}, which does not match the skill's entry: {why}", self.uri);
            Error::new(ErrorCode::ProtocolError, message)
        };
        let content =
            result.get("contents").and_then(|all| all.elements().into_iter().next()).unwrap_or_default();
        let [text, blob, media_type] = content.pick(["text", "blob", "mimeType"]);
        let (key, body, bytes) =
            match (text.as_ref().and_then(Json::text), blob.as_ref().and_then(Json::text)) {
                (Some(text), _) => ("text", text, None),
                (None, Some(blob)) => {
                    let bytes = STANDARD.decode(&*blob).map_err(|_| unfit("its blob is not base64"))?;
                    ("blob", blob, Some(bytes))
                }
                (None, None) => return Err(unfit("the server sent no content")),
            };
        let bytes = bytes.as_deref().unwrap_or(body.as_bytes());
        if let Some(Listed { digest, size, .. }) = self.listed {
            if bytes.len() != *size {
                return Err(unfit(&format!("its size is {} bytes, not {size}", bytes.len())));
            }
            if !digest.eq_ignore_ascii_case(&format!("sha256:{}", fingerprint(bytes, 32))) {
                return Err(unfit("its digest differs"));
            }
        }
        if let Some(expected) = self.frontmatter
            && !str::from_utf8(bytes).is_ok_and(|text| frontmatter::is(text, expected))
        {
            return Err(unfit("its frontmatter differs"));
        }
        Ok(Object::new()
            .text("uri", &self.uri)
            .optional("mimeType", media_type.as_ref())
            .text(key, &body)
            .finish())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(resources: Value) -> Result<Entry> {
        Entry::read(
            &json!({"uri": "skill://a/b/SKILL.md", "frontmatter": {"name": "b"}, "resources": resources})
                .into(),
        )
    }

    #[test]
    fn only_listed_files_inside_the_folder_can_be_named() {
        let listed = |uri: &str| json!({"uri": uri, "digest": "", "size": 0});
        let skill = entry(json!([listed("skill://a/b/x/a%20b.md"), listed("skill://a/c.md")])).unwrap();
        for path in ["x/a b.md", "./y/../x/a%20b.md", "skill://a/b/x/a%20b.md"] {
            assert_eq!(skill.file(Some(path)).unwrap().uri, "skill://a/b/x/a%20b.md");
        }
        for path in ["other.md", "../c.md", "skill://a/c.md"] {
            assert_eq!(skill.file(Some(path)).err().unwrap().code(), ErrorCode::ResourceNotFound, "{path}");
        }
        assert!(entry(json!("dynamic")).unwrap().file(Some("../c.md")).is_err());
        assert!(entry(Value::Null).is_err() && entry(json!("static")).is_err());
    }

    #[test]
    fn a_blob_is_checked_by_its_bytes_and_nothing_unchecked_comes_along() {
        let digest = format!("sha256:{}", fingerprint(b"\x00\x01\xff", 32));
        let skill = entry(json!([{"uri": "skill://a/b/x", "digest": digest, "size": 3}])).unwrap();
        let read =
            |contents: Value| skill.file(Some("x")).unwrap().verify(&json!({"contents": contents}).into());
        let kept = read(json!([{"blob": "AAH/", "note": "more"}, {"text": "more"}])).unwrap();
        assert_eq!(kept.as_str(), r#"{"uri":"skill://a/b/x","blob":"AAH/"}"#);
        assert!(read(json!([{"blob": "AAH+"}])).unwrap_err().message().contains("digest"));
        assert!(read(json!([])).unwrap_err().message().contains("no content"));
    }

    #[test]
    fn a_dynamic_skill_is_still_held_to_its_frontmatter() {
        let skill = entry(json!("dynamic")).unwrap();
        let read =
            |text: &str| skill.file(None).unwrap().verify(&json!({"contents": [{"text": text}]}).into());
        assert!(read("---\nname: b\n---\nToday's.").is_ok() && read("---\nname: c\n---\n").is_err());
    }
}
