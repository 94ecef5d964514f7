"""Hosts tools, resources and prompts. The core speaks the protocol, and `_hosted` calls the handlers."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._calls import Handle
from ._compat import Self
from ._hosted import Handler, Hosted
from ._json import fields_of, finite, pick

_TOOL_FIELDS = (
    "name",
    "title",
    "description",
    "label",
    "parameters",
    "inputSchema",
    "outputSchema",
    "annotations",
    "icons",
    "_meta",
)

# A server that listens stays up even if its maker drops it.
_listening: set[MCPServer] = set()


@dataclass(frozen=True)
class MCPServerOptions:
    """A tool is an object or a mapping with `name`, `description`, `parameters` and `execute`.

    `stateKey` signs the state of round trips, and replicas must share it.
    """

    name: str
    tools: Sequence[Any]
    version: str | None = None
    description: str | None = None
    instructions: str | None = None
    stateKey: str | None = field(default=None, repr=False)
    limits: Mapping[str, float] | None = None


@dataclass(frozen=True)
class MCPHostedTool:
    """A tool as clients see it. `execute(args)` runs it directly."""

    name: str
    description: str | None
    inputSchema: dict[str, Any]
    execute: Callable[[Mapping[str, Any]], Awaitable[Any]]


class MCPServer:
    """Serves tools to any MCP client. Handlers run on the event loop that started the server."""

    def __init__(self, options: MCPServerOptions) -> None:
        data = fields_of(options)
        tools = data.pop("tools", ())
        data["limits"] = finite(dict(data.get("limits", {})))
        self._hosted = Hosted()
        self._handle = Handle.create("server", data, self._hosted)
        self.options = options
        self.name: str = data["name"]
        self.version: str = data.get("version", "1.0.0")
        for tool in tools:
            self.addTool(tool)

    def __repr__(self) -> str:
        return f"<MCPServer {self.name!r}>"

    def addTool(self, tool: Any) -> None:
        """Adds a tool, or replaces the one of that name.

        Its `execute(toolCallId, params, signal, onUpdate)` may have a fifth parameter, `context`.
        """
        definition = pick(tool, _TOOL_FIELDS)
        execute = pick(tool, ["execute"]).get("execute")
        handler = Handler(execute, 4, f"execute of tool {definition.get('name')!r}")
        self._add("addTool", definition, self._hosted.tools, definition.get("name"), handler)

    def removeTool(self, name: str) -> bool:
        """Whether there was such a tool."""
        return self._remove("removeTool", {"name": name}, self._hosted.tools, name)

    def listTools(self) -> list[MCPHostedTool]:
        """The tools, in the order in which clients list them."""
        return [
            MCPHostedTool(
                tool["name"],
                tool.get("description"),
                tool["inputSchema"],
                self._hosted.directly(tool["name"]),
            )
            for tool in self._handle.now("listTools")
        ]

    def addResource(self, resource: Mapping[str, Any], read: Callable[..., object]) -> None:
        """Adds `{uri or uriTemplate, name?, mimeType?, ...}`.

        `read(uri, variables[, context])` returns text, bytes, `{contents}`, or `None` for "no such resource".
        """
        key = resource.get("uriTemplate") or resource.get("uri")
        self._add("addResource", resource, self._hosted.resources, key, Handler(read, 2, "read"))

    def removeResource(self, uri: str) -> bool:
        """Whether there was such a resource or template."""
        return self._remove("removeResource", {"uri": uri}, self._hosted.resources, uri)

    def notifyResourceUpdated(self, uri: str) -> None:
        """Tells the resource's subscribers that it changed."""
        self._handle.now("notifyResourceUpdated", {"uri": uri})

    def addPrompt(self, prompt: Mapping[str, Any], get: Callable[..., object]) -> None:
        """Adds `{name, description?, arguments?}`.

        `get(arguments[, context])` returns text, a list of messages, or `{messages}`.
        """
        self._add("addPrompt", prompt, self._hosted.prompts, prompt.get("name"), Handler(get, 1, "get"))

    def removePrompt(self, name: str) -> bool:
        """Whether there was such a prompt."""
        return self._remove("removePrompt", {"name": name}, self._hosted.prompts, name)

    def setCompletionHandler(self, complete: Callable[..., object]) -> None:
        """`complete({ref, argument: {name, value}, context?})` returns a list of suggestions."""
        self._add("setCompletionHandler", {}, self._hosted.completer, "", Handler(complete, 1, "complete"))

    async def startStdio(self) -> None:
        """Serves on stdin and stdout until input ends or `stop()`. Prints go to stderr meanwhile."""
        # The core redirects the descriptor. Python's buffer could outlive that, so it is bypassed too.
        with contextlib.redirect_stdout(sys.stderr):
            await self._handle.call("startStdio")

    async def startHttp(
        self,
        *,
        host: str | None = None,
        port: int = 0,
        path: str | None = None,
        token: str | None = None,
        allowedHosts: Sequence[str] | None = None,
        allowedOrigins: Sequence[str] | None = None,
    ) -> str:
        """Starts serving Streamable HTTP in the background, and returns the URL.

        It listens on loopback, on a free port, unless told otherwise. Any other host needs a `token`.
        """
        options = {"host": host, "port": port, "path": path, "token": token}
        started = await self._handle.call(
            "startHttp", options | {"allowedHosts": allowedHosts, "allowedOrigins": allowedOrigins}
        )
        _listening.add(self)
        return str(started["url"])

    async def startInMemory(self) -> Any:
        """Returns the `config` with which a client or a pool in this process reaches the server."""
        config = await self._handle.call("startInMemory")
        _listening.add(self)
        return config

    async def stop(self) -> None:
        """Refuses new calls, gives running ones `stopTimeout` to finish, and closes every transport."""
        try:
            await self._handle.call("stop")
        finally:
            _listening.discard(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def _add(
        self, operation: str, definition: object, handlers: dict[str, Handler], key: Any, handler: Handler
    ) -> None:
        self._handle.now(operation, definition)
        handlers[key] = handler

    def _remove(self, operation: str, params: object, handlers: dict[str, Handler], key: str) -> bool:
        removed = self._handle.now(operation, params) is True
        handlers.pop(key, None)
        return removed


def createMCPServer(options: MCPServerOptions) -> MCPServer:
    """The same as `MCPServer(options)`."""
    return MCPServer(options)
