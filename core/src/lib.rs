//! One engine for the Model Context Protocol.
