//! Handles and JSON over the core.
