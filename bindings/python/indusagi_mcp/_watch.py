"""A pool's watch on config files."""

from __future__ import annotations

from ._calls import Handle


class MCPConfigWatch:
    """What `watchConfig` gives. Watching goes on until `close()`, or for as long as the pool lives."""

    def __init__(self, handle: Handle, open_watches: set[Handle]) -> None:
        self._handle, self._open_watches = handle, open_watches
        open_watches.add(handle)

    def close(self) -> None:
        """Stops watching, and leaves the servers as they are. Safe to repeat."""
        self._open_watches.discard(self._handle)
        self._handle.close()

    def __enter__(self) -> MCPConfigWatch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
