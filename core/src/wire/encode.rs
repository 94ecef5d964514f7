//! Writes JSON-RPC messages. Each is one line, so it suits stdio and SSE as it is.

use super::{Id, RpcError};
use crate::json::{Json, Object};

/// `params` writes their members, so that arguments are copied once however many layers add to them.
pub(crate) fn request(id: u64, method: &str, params: impl FnOnce(Object) -> Object) -> Json {
    let envelope = Object::with_capacity(256).text("jsonrpc", "2.0").number("id", id);
    one_line(envelope.text("method", method).nested("params", params).finish())
}

pub(crate) fn notification(method: &str, params: &Json) -> Json {
    message(&[",\"method\":", Json::of(method).as_str(), ",\"params\":", params.as_str()])
}

pub(crate) fn result(id: &Id, result: &Json) -> Json {
    message(&[",\"id\":", id.json().as_str(), ",\"result\":", result.as_str()])
}

pub(crate) fn error(id: Option<&Id>, error: &RpcError) -> Json {
    message(&[
        ",\"id\":",
        id.map_or("null", |id| id.json().as_str()),
        ",\"error\":",
        Json::of(error).as_str(),
    ])
}

pub(crate) fn response(id: &Id, outcome: &Result<Json, RpcError>) -> Json {
    match outcome {
        Ok(body) => result(id, body),
        Err(failure) => error(Some(id), failure),
    }
}

fn message(members: &[&str]) -> Json {
    const OPENING: &str = "{\"jsonrpc\":\"2.0\"";
    let mut text =
        String::with_capacity(OPENING.len() + members.iter().map(|part| part.len()).sum::<usize>() + 1);
    text.push_str(OPENING);
    text.extend(members.iter().copied());
    text.push('}');
    one_line(Json::trusted(text))
}

/// In valid JSON a raw line break can only be space between tokens.
fn one_line(message: Json) -> Json {
    match memchr::memchr2(b'\n', b'\r', message.as_str().as_bytes()) {
        Some(_) => Json::trusted(message.as_str().replace(['\n', '\r'], " ")),
        None => message,
    }
}
