//! The answer to a request.

use super::{Operation, done, row};
use crate::request::Request;
use crate::{Error, ErrorCode, Json};

pub(super) const OPERATIONS: &[Operation] =
    &[row("respond", "{result} or {error: {message, code?}}", "null", |call| {
        let [result, error] = call.params.pick(["result", "error"]);
        let error = error.filter(|error| !error.is_null()).map(|error| {
            let code = error.get("code").and_then(|code| code.decode().ok());
            let code =
                code.filter(|code| *code == ErrorCode::InvalidParameters).unwrap_or(ErrorCode::Internal);
            let message = error.get("message").unwrap_or(error);
            Error::new(code, message.text().unwrap_or(message.as_str().into()))
        });
        call.target::<Request>()?.respond(error.map_or(Ok(result.unwrap_or_default()), Err));
        done(Json::null())
    })];
