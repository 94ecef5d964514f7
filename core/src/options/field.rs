//! How single option values are read and written.

use serde::{Deserialize, Deserializer, de};

use crate::{EventKind, Json, RequestKind};

/// Reads `null` as the default.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Reads the types that a host has callbacks for. Events that are sent in any case are left out.
pub(crate) fn handles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RequestKind>, D::Error> {
    let written: Vec<Json> = or_default(deserializer)?;
    let kinds = written.iter().filter_map(|kind| match kind.decode() {
        Err(_) if kind.decode::<EventKind>().is_ok() => None,
        decoded => Some(decoded.map_err(de::Error::custom)),
    });
    kinds.collect()
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An optional duration as a number of milliseconds. Zero means unset.
pub(crate) mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de};

    /// Ten years is as good as for ever, and cannot overflow a clock.
    const LONGEST: f64 = 10.0 * 365.0 * 86_400_000.0;

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        Ok(or_zero(deserializer)?.filter(|duration| !duration.is_zero()))
    }

    /// For an option whose zero turns off what a default would turn on.
    pub(crate) fn or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
        match Option::<f64>::deserialize(deserializer)? {
            Some(millis) if millis < 0.0 => {
                Err(de::Error::custom("must be a positive number of milliseconds"))
            }
            millis => {
                Ok(millis.map(|millis| Duration::from_micros((millis.min(LONGEST) * 1000.0).ceil() as u64)))
            }
        }
    }

    pub(crate) fn serialize<S: Serializer>(
        duration: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match duration.map(|duration| duration.as_micros()) {
            Some(micros) if micros % 1000 == 0 => serializer.serialize_u64((micros / 1000) as u64),
            Some(micros) => serializer.serialize_f64(micros as f64 / 1000.0),
            None => serializer.serialize_none(),
        }
    }
}
