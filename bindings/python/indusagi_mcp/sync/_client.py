"""The blocking client."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from .._client_base import ClientBase, prompt_params
from .._handlers import with_options
from .._options import MCPCallOptions
from .._protocol import (
    MCPPrompt,
    MCPResource,
    MCPResourceTemplate,
    MCPRoot,
    MCPToolCallResult,
    MCPToolDefinition,
    read_all,
    read_result,
)


class MCPClient(ClientBase):
    """A client of one server whose methods block. Any thread may use it.

    Every request takes the keywords of `MCPCallOptions`. Ctrl-C cancels the request.
    """

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def connect(self) -> None:
        """Connects, unless it is connected. Concurrent calls share one attempt."""
        self._handle.block("connect")

    def disconnect(self) -> None:
        """Stops the server or ends the session, and waits until that is done. Safe at any time."""
        self._handle.block("disconnect")

    def listTools(self, **options: Unpack[MCPCallOptions]) -> list[MCPToolDefinition]:
        """Every tool that the options let through."""
        return read_all(MCPToolDefinition, self._ask("listTools", {}, options))

    def callTool(
        self, name: str, args: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> MCPToolCallResult:
        """Calls a tool. A failure that the tool reports is returned with `isError`, not raised."""
        return read_result(self._ask("callTool", {"name": name, "arguments": args}, options))

    def listResources(self, **options: Unpack[MCPCallOptions]) -> list[MCPResource]:
        """Every resource; none if the server offers none."""
        return read_all(MCPResource, self._ask("listResources", {}, options))

    def listResourceTemplates(self, **options: Unpack[MCPCallOptions]) -> list[MCPResourceTemplate]:
        """Every resource template."""
        return read_all(MCPResourceTemplate, self._ask("listResourceTemplates", {}, options))

    def readResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> Any:
        """The server's result: `{"contents": [...]}`."""
        return self._ask("readResource", {"uri": uri}, options)

    def subscribeResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> None:
        """Asks for updates to a resource, also after a reconnect."""
        self._ask("subscribeResource", {"uri": uri}, options)

    def unsubscribeResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> None:
        """Ends a subscription."""
        self._ask("unsubscribeResource", {"uri": uri}, options)

    def listPrompts(self, **options: Unpack[MCPCallOptions]) -> list[MCPPrompt]:
        """Every prompt; none if the server offers none."""
        return read_all(MCPPrompt, self._ask("listPrompts", {}, options))

    def getPrompt(
        self, name: str, args: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> Any:
        """The server's result: `{"messages": [...]}`. Argument values go through `str()`."""
        return self._ask("getPrompt", prompt_params(name, args), options)

    def complete(
        self,
        ref: Mapping[str, Any],
        argument: Mapping[str, str],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[MCPCallOptions],
    ) -> Any:
        """Suggests values for `argument`, which is `{name, value}`: `{"completion": {"values": [...]}}`."""
        return self._ask("complete", {"ref": ref, "argument": argument, "context": context}, options)

    def request(
        self, method: str, params: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> Any:
        """Sends any request, as for an extension, and returns the server's result."""
        return self._ask("request", {"method": method, "params": params}, options)

    def setRoots(self, roots: Sequence[MCPRoot]) -> None:
        """Replaces the roots, and tells the server."""
        self._handle.block("setRoots", {"roots": roots})

    def _ask(self, operation: str, params: dict[str, Any], options: MCPCallOptions) -> Any:
        return self._handle.block(operation, *with_options(params, options))
