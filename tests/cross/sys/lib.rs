//! The core's `sys` module alone. No other code differs from one Unix to the next.
#![allow(dead_code, unused_imports, reason = "its users are in the core")]

#[cfg(unix)]
#[path = "../../../core/src/sys/mod.rs"]
pub mod sys;
