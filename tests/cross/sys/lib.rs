//! The core's `sys` module alone. No other code differs from one Unix to the next.
#![allow(dead_code, unused_imports, reason = "its users are in the core")]

// Its tests need the rest of the core.
#[cfg(all(unix, not(test)))]
#[path = "../../../core/src/sys/mod.rs"]
pub mod sys;
