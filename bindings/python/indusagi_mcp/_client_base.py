"""What the async and the blocking client share: everything that does not wait."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ._calls import Handle
from ._compat import Self
from ._handlers import Handlers, declared, split, with_options
from ._options import MCPCallOptions, MCPClientOptions, MCPConnectionOptions, as_options
from ._protocol import (
    MCPElicitationHandler,
    MCPEventHandler,
    MCPProgressHandler,
    MCPRoot,
    MCPSamplingHandler,
    read_all,
)

if TYPE_CHECKING:
    from ._option_dicts import Entry


class ClientBase:
    """The part of a client that never waits, which the async and the blocking one share."""

    _handle_class = Handle

    def __init__(self, options: Entry) -> None:
        typed = as_options(options)
        data, callbacks = split(typed, options)
        handlers = Handlers(callbacks)
        self._bind(typed, self._handle_class.create("client", data, handlers), handlers)

    def _bind(
        self, options: MCPClientOptions | MCPConnectionOptions, handle: Handle, handlers: Handlers
    ) -> Self:
        self.options = options
        """The options that the client was made with."""
        self.serverName = options.name
        """The `name` from the options, which errors, logs and tool names use."""
        self.config = options.config
        """The command or the URL by which the server is reached."""
        self.timeout = 60000 if options.timeout is None else options.timeout
        """How many milliseconds a request may go without an answer or progress. The default is 60,000."""
        self._handle = handle
        self._handlers = handlers
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.serverName!r}>"

    @property
    def connected(self) -> bool:
        """Whether calls can be made. That is so for a dormant server too, which a call starts."""
        return self._handle.now("isConnected") is True

    @property
    def state(self) -> Literal["idle", "connecting", "ready", "reconnecting", "closed", "faulted", "dormant"]:
        """Where it stands with its server."""
        return self._handle.now("getState")["state"]  # type: ignore[no-any-return]

    @property
    def protocolVersion(self) -> str | None:
        """The revision in use, while connected."""
        return self._agreed().get("protocolVersion")

    @property
    def serverInfo(self) -> dict[str, Any] | None:
        """The server's own `{name, version}`, while connected."""
        return self._agreed().get("serverInfo")

    @property
    def capabilities(self) -> dict[str, Any] | None:
        """What the server offers, while connected."""
        return self._agreed().get("capabilities")

    @property
    def instructions(self) -> str | None:
        """The server's advice to a model, if it gave any."""
        return self._agreed().get("instructions")

    @property
    def roots(self) -> list[MCPRoot]:
        """The roots on offer."""
        return read_all(MCPRoot, self._handle.now("getRoots"))

    def setResourceUpdatedHandler(self, handler: Callable[[Mapping[str, Any]], object]) -> None:
        """`handler` gets `{"uri": ...}` when a subscribed resource changes."""
        self._set("resourceUpdated", handler)

    def setToolListChangedHandler(self, handler: Callable[[], object]) -> None:
        """`handler` runs when the server's tools change."""
        self._set("toolListChanged", handler)

    def setResourceListChangedHandler(self, handler: Callable[[], object]) -> None:
        """`handler` runs when the server's resources change."""
        self._set("resourceListChanged", handler)

    def setPromptListChangedHandler(self, handler: Callable[[], object]) -> None:
        """`handler` runs when the server's prompts change."""
        self._set("promptListChanged", handler)

    def setElicitationHandler(self, handler: MCPElicitationHandler) -> None:
        """`handler` answers the server's questions for the user. Set it before `connect()`."""
        self._set("elicitation", handler)

    def setSamplingHandler(self, handler: MCPSamplingHandler) -> None:
        """`handler` answers the server's requests for a model's reply. Set it before `connect()`."""
        self._set("sampling", handler)

    def setProgressHandler(self, handler: MCPProgressHandler) -> None:
        """`handler` gets the progress of every call."""
        self._set("progress", handler)

    def setEventHandler(self, handler: MCPEventHandler) -> None:
        """`handler` gets every notification as `{type, serverName, params}`, `stateChanged` included."""
        self._set("event", handler)

    def _ask(self, operation: str, params: dict[str, Any], options: MCPCallOptions) -> Awaitable[Any]:
        if not options:
            return self._handle.call(operation, params)
        return self._handle.call(operation, *with_options(params, options))

    def _agreed(self) -> dict[str, Any]:
        return dict(self._handle.now("getState"))

    def _set(self, kind: str, handler: Callable[..., object]) -> None:
        self._handlers.callbacks[kind] = handler
        self._handle.now("handle", {"handles": declared({kind: handler})})
