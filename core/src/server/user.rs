//! Who is calling, and how much of the server they may take.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::ServerLimits;
use crate::wire::RpcError;

/// The code for a request that its user's limits kept from starting. It is HTTP's own.
pub(super) const TOO_MANY: i64 = 429;

/// A caller whose token has been checked. Two with the same name are the same user.
#[derive(Clone)]
pub struct User(Arc<Identity>);

struct Identity {
    name: String,
    scopes: Vec<String>,
    allowance: Arc<Allowance>,
}

/// What one user has taken, with all of their tokens together.
#[derive(Default)]
pub(super) struct Allowance {
    in_flight: AtomicUsize,
    pace: Mutex<Pace>,
}

/// One of a user's places for a request in flight.
pub(super) struct Place(Arc<Allowance>);

impl User {
    #[cfg(test)]
    pub(crate) fn new(name: &str, scopes: &[&str]) -> Self {
        Self::with(name.to_owned(), scopes.iter().map(|scope| (*scope).to_owned()).collect(), Arc::default())
    }

    pub(super) fn with(name: String, scopes: Vec<String>, allowance: Arc<Allowance>) -> Self {
        Self(Arc::new(Identity { name, scopes, allowance }))
    }

    /// The token's `sub`, or the name that it has in [`users`](super::ServerOptions::users).
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The scopes of the token that came with this request. A named token has none.
    pub fn scopes(&self) -> &[String] {
        &self.0.scopes
    }

    /// Counts one request against the user's limits.
    pub(super) fn take_place(&self, limits: &ServerLimits) -> Result<Place, RpcError> {
        let (most, rate) = (limits.max_calls_per_user, limits.max_rate_per_user.min(1_000_000_000) as u32);
        let before = self.0.allowance.in_flight.fetch_add(1, Ordering::Relaxed);
        let place = Place(self.0.allowance.clone());
        let excess = if before >= most {
            format!("this user already has {most} requests in flight (maxCallsPerUser)")
        } else if !place.0.pace.lock().allows(Duration::from_secs(1) / rate, rate) {
            format!("this user has sent more than {rate} requests a second (maxRatePerUser)")
        } else {
            return Ok(place);
        };
        Err(RpcError::new(TOO_MANY, excess))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::Relaxed);
    }
}

impl PartialEq for User {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.scopes() == other.scopes()
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name()).field("scopes", &self.scopes()).finish()
    }
}

/// A limit on how often something happens. It holds the time at which all that it allowed is paid off.
#[derive(Default)]
pub(super) struct Pace(Option<Instant>);

impl Pace {
    /// Allows one for each `interval`, and up to `burst` at once after a rest.
    pub(super) fn allows(&mut self, interval: Duration, burst: u32) -> bool {
        let now = Instant::now();
        let paid_off = self.0.map_or(now, |time| time.max(now)) + interval;
        let is_allowed = paid_off <= now + interval * burst;
        if is_allowed {
            self.0 = Some(paid_off);
        }
        is_allowed
    }
}
