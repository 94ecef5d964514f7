//! Taking a large value apart, which trusts its text to be valid and so checks nothing.

use serde_json::Value;

use crate::Json;
use crate::json::{Part, Parted};

/// Large enough for a list to have several slices.
const LARGE: usize = 110 << 10;

/// The input, repeated in a list and in a string, reads the same in parts as whole.
pub fn parts(input: &[u8]) {
    let Ok(piece) = Json::parse(input.to_vec()) else { return };
    let times = LARGE / piece.as_str().len() + 1;
    let list = Json::array(std::iter::repeat_n(&piece, times));
    let text = Json::of(&piece.as_str().repeat(times / 2));
    let whole = Json::object([("first", piece), ("text", text), ("list", list)]);
    // A `Value` holds no number that is out of range, and no deep nesting.
    let Ok(value) = serde_json::from_str::<Value>(whole.as_str()) else { return };
    for wants_lists in [false, true] {
        assert!(whole.in_parts(wants_lists).is_none_or(|parted| restored(&parted) == value));
    }
}

/// What a host makes of the parts.
pub(crate) fn restored(parted: &Parted<'_>) -> Value {
    let mut value: Value = parted.rest.decode().unwrap();
    for (path, part) in &parted.parts {
        let steps: Vec<Value> = path.decode().unwrap();
        let place = steps.iter().try_fold(&mut value, |holder, step| match step.as_str() {
            Some(key) => holder.get_mut(key),
            None => holder.get_mut(step.as_u64()? as usize),
        });
        let Some(place) = place.filter(|place| **place == path.as_str()) else { continue };
        *place = match part {
            Part::Text(string) => string.as_ref().into(),
            Part::List(slices) => {
                let read = |slice| serde_json::from_str::<Vec<Value>>(&format!("[{slice}]")).unwrap();
                slices.iter().flat_map(read).collect()
            }
        };
    }
    value
}
