//! The answer to a request.

use super::{Operation, done, row};
use crate::request::Request;
use crate::{Error, ErrorCode, Json};

pub(super) const OPERATIONS: &[Operation] =
    &[row("respond", "{result} or {error: {message}}", "null", |call| {
        let [result, error] = call.params.pick(["result", "error"]);
        let error = error.filter(|error| !error.is_null()).map(|error| {
            let message = error.get("message").unwrap_or(error);
            Error::new(ErrorCode::Internal, message.text().unwrap_or(message.as_str().into()))
        });
        call.target::<Request>()?.respond(error.map_or(Ok(result.unwrap_or_default()), Err));
        done(Json::null())
    })];
