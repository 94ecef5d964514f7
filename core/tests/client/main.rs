//! The client and the pool against servers in memory, on a paused clock.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod guards;
mod interleavings;
mod lifecycle;
mod mock;
mod on_demand;
mod routing;
mod timeouts;
