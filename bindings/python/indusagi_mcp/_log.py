"""Where log messages go: to a logger, or else to `sys.stderr`, and never to stdout."""

from __future__ import annotations

import os
import sys
from typing import Any, Protocol

from ._protocol import MCPLogHandler

_ALWAYS_SHOWN = frozenset({"error", "critical", "alert", "emergency"})
# The numbers of `logging`, which is slow to import. The levels that are left out are all critical.
_LEVELS = {"debug": 10, "info": 20, "notice": 20, "warning": 30, "error": 40}


class Logger(Protocol):
    """A `logging.Logger`, or a `logging.LoggerAdapter`."""

    def log(self, level: int, msg: str, /, *args: Any, extra: dict[str, Any]) -> object:
        """Records one message. `extra` has its `serverName` and `details`."""


def log_callback(logger: MCPLogHandler | Logger) -> MCPLogHandler:
    if callable(logger):
        return logger
    return lambda said: logger.log(
        _LEVELS.get(said.level, 50),
        "%s",
        said.message,
        extra={"serverName": said.serverName, "details": said.details},
    )


def print_log(level: str, message: str) -> None:
    """Errors are always shown, and the rest under `INDUSAGI_DEBUG`."""
    if sys.stderr is not None and (level in _ALWAYS_SHOWN or os.environ.get("INDUSAGI_DEBUG")):
        try:
            sys.stderr.write(f"[MCP:{level.upper()}] {message}\n")
        except (OSError, ValueError):
            return  # A closed stderr leaves nowhere to say so.
