"""Where log messages go without a logger: to `sys.stderr`, and never to stdout."""

from __future__ import annotations

import os
import sys

_ALWAYS_SHOWN = frozenset({"error", "critical", "alert", "emergency"})


def print_log(level: str, message: str) -> None:
    """Errors are always shown, and the rest under `INDUSAGI_DEBUG`."""
    if sys.stderr is not None and (level in _ALWAYS_SHOWN or os.environ.get("INDUSAGI_DEBUG")):
        try:
            sys.stderr.write(f"[MCP:{level.upper()}] {message}\n")
        except (OSError, ValueError):
            return  # A closed stderr leaves nowhere to say so.
