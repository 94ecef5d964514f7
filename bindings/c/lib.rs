//! Links the functions of `ffi/src/c` into a library. If `ffi` did so itself, it could not compile beside `core`.

use indusagi_mcp_ffi as _;
