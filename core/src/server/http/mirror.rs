//! Checks that a stateless request's headers say what its body says, since proxies act on them.

use http::{HeaderMap, HeaderName};

use crate::Json;
use crate::server::request::Request;
use crate::wire::header::{self, ParamHeaders};
use crate::wire::{RpcError, code};

pub(in crate::server) fn check_routing(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    let plain = |name: HeaderName, expected: Option<&str>| {
        check(headers, &name, expected, |sent, expected| sent == expected && headers[&name] == expected)
    };
    plain(header::PROTOCOL_VERSION, request.version.as_ref().and_then(Json::text).as_deref())?;
    plain(header::METHOD, Some(&request.method))?;
    let subject = match header::name_key(&request.method) {
        Some("name") => request.name.clone(),
        Some(key) => request.params.get(key),
        None => None,
    };
    match subject.as_ref().and_then(Json::text) {
        Some(subject) => check(headers, &header::NAME, Some(&subject), |sent, expected| sent == expected),
        None => Ok(()),
    }
}

pub(in crate::server) fn check_arguments(
    headers: &HeaderMap,
    schema: &Json,
    arguments: &Json,
) -> Result<(), RpcError> {
    let mirrored = ParamHeaders::from_schema(schema).unwrap_or_default();
    mirrored.values(arguments).try_for_each(|(name, expected)| {
        // An integer may be written as 42.0.
        check(headers, name, expected.as_deref(), |sent, expected| {
            sent == expected || expected.parse::<i64>().is_ok() && sent.strip_suffix(".0") == Some(expected)
        })
    })
}

fn check(
    headers: &HeaderMap,
    name: &HeaderName,
    expected: Option<&str>,
    same: impl Fn(&str, &str) -> bool,
) -> Result<(), RpcError> {
    let mut values = headers.get_all(name).iter();
    let problem = match (values.next().map(header::decode), expected) {
        _ if values.next().is_some() => "is repeated",
        (None, None) => return Ok(()),
        (Some(Some(sent)), Some(expected)) if same(&sent, expected) => return Ok(()),
        (None, Some(_)) => "is missing",
        (Some(None), _) => "is malformed",
        (Some(Some(_)), _) => "differs from the body",
    };
    Err(RpcError::new(code::HEADER_MISMATCH, format!("the header {name} {problem}")))
}
