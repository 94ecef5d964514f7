"""Hosts tools, resources and prompts. The core speaks the protocol, and `_hosted` calls the handlers."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from ._calls import OPENTELEMETRY, Handle, option_names, tracing
from ._compat import Self
from ._hosted import Handler, Hosted
from ._json import fields_of, finite, pick

if TYPE_CHECKING:
    from ._asgi import Application

_Function = TypeVar("_Function", bound=Callable[..., object])

_EXECUTE = ("toolCallId", "params", "signal", "onUpdate")

# A server that listens stays up even if its maker drops it.
_listening: set[MCPServer] = set()


@dataclass(frozen=True)
class MCPServerOptions:
    """A server's identity, tools and bounds.

    A tool is an object or a mapping with `name`, `description`, `parameters` and `execute`.
    `stateKey` signs the state of round trips, and replicas must share it. With `auth`, which is
    `{issuer, audience}`, or `users`, which is `{name: {token}}`, each HTTP request must bear a user's token.
    """

    name: str
    """The name that clients are told."""
    tools: Sequence[Any] = ()
    """The tools to start with. `addTool` adds more at any time."""
    version: str | None = None
    """The version that clients are told. The default is `1.0.0`."""
    description: str | None = None
    """What clients are told that the server is for."""
    instructions: str | None = None
    """Advice for a model on how to use the server."""
    stateKey: str | None = field(default=None, repr=False)
    """A secret of 32 bytes or more that signs the state of round trips. Replicas must share it."""
    limits: Mapping[str, float] | None = None
    """Bounds on clients, such as `maxMessageBytes` (16 MiB by default) and `maxCalls` (4,096).

    Times, such as `stopTimeout` (10,000), are milliseconds.
    """
    auth: Mapping[str, str | Sequence[str]] | None = None
    """An identity provider's `issuer`, and the `audience` and any `scopes` that its tokens must have.

    With it, each HTTP request must bear a user's token.
    """
    users: Mapping[str, Mapping[str, str]] | None = field(default=None, repr=False)
    """Users by name, each with a bearer `token` of their own.

    With them, each HTTP request must bear a user's token.
    """


@dataclass(frozen=True)
class MCPHostedTool:
    """A tool as clients see it. `execute(args)` runs it directly."""

    name: str
    """The name by which the tool is called."""
    description: str | None
    """Tells a model what the tool does and when to use it."""
    inputSchema: dict[str, Any]
    """The JSON Schema that the arguments must fit."""
    execute: Callable[[Mapping[str, Any]], Awaitable[Any]]
    """Runs the tool in this process, with no client."""


class MCPServer:
    """Serves tools to any MCP client. Handlers run on the event loop that started the server."""

    def __init__(self, options: MCPServerOptions | str) -> None:
        options = MCPServerOptions(options) if isinstance(options, str) else options
        data = fields_of(options)
        tools = data.pop("tools", ())
        data["limits"] = finite(dict(data.get("limits", {})))
        self._hosted = Hosted()
        self._handle = Handle.create("server", data, self._hosted)
        self.options = options
        """The options that the server was made with."""
        self.name: str = data["name"]
        """The name that clients are told."""
        self.version: str = data.get("version", "1.0.0")
        """The version that clients are told. The default is `1.0.0`."""
        for tool in tools:
            self.addTool(tool)

    def __repr__(self) -> str:
        return f"<MCPServer {self.name!r}>"

    @overload
    def tool(self, function: _Function, /) -> _Function: ...
    @overload
    def tool(
        self,
        name: str | None = None,
        *,
        title: str | None = None,
        description: str | None = None,
        annotations: Mapping[str, object] | None = None,
        icons: Sequence[Mapping[str, object]] | None = None,
        taskSupport: Literal["optional", "required", "forbidden"] | None = None,
    ) -> Callable[[_Function], _Function]: ...
    def tool(self, name: Any = None, **details: Any) -> Any:
        """A decorator that makes a function a tool, and leaves the function as it is.

        Its type hints and docstring give the schemas. A parameter of type `MCPRequestContext` gets the
        request. A plain `def` runs in a thread, and an `async def` on the server's loop. With `taskSupport`,
        it runs as a task for clients that take one.
        """
        from ._typed import declarations

        def declare(function: _Function) -> _Function:
            definition, execute = declarations.tool(function, given)
            self.addTool(definition | {"execute": execute})
            return function

        given = declarations.options(name, details, "annotations", "taskSupport")
        return declare(name) if callable(name) else declare

    def resource(
        self,
        uri: str,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        mimeType: str | None = None,
    ) -> Callable[[_Function], _Function]:
        """A decorator that serves what a function returns at `uri`: text, bytes, or data as JSON.

        Each `{variable}` in the URI goes to the parameter of that name. `None` means "no such resource".
        """
        from ._typed import declarations

        def declare(function: _Function) -> _Function:
            self.addResource(*declarations.resource(function, uri, given))
            return function

        if not isinstance(uri, str):
            raise TypeError('a resource needs its URI, as in @server.resource("notes://today")')
        given = fields_of({"name": name, "title": title, "description": description, "mimeType": mimeType})
        return declare

    @overload
    def prompt(self, function: _Function, /) -> _Function: ...
    @overload
    def prompt(
        self,
        name: str | None = None,
        *,
        title: str | None = None,
        description: str | None = None,
        icons: Sequence[Mapping[str, object]] | None = None,
    ) -> Callable[[_Function], _Function]: ...
    def prompt(self, name: Any = None, **details: Any) -> Any:
        """A decorator that makes a function a prompt. It returns text, or a list of messages."""
        from ._typed import declarations

        def declare(function: _Function) -> _Function:
            self.addPrompt(*declarations.prompt(function, given))
            return function

        given = declarations.options(name, details)
        return declare(name) if callable(name) else declare

    def addTool(self, tool: Any) -> None:
        """Adds a tool, or replaces the one of that name.

        Its `execute(toolCallId, params, signal, onUpdate)` may have a fifth parameter, `context`.
        """
        definition = pick(tool, option_names()["tool"])
        execute = pick(tool, ["execute"]).get("execute")
        handler = Handler(execute, _EXECUTE, f"execute of tool {definition.get('name')!r}")
        is_data = isinstance(tool, Mapping)
        keys = [str(key) for key in fields_of(tool if is_data else getattr(tool, "__dict__", {}))]
        definition["hostKeys"] = {"names": keys, "closed": is_data}
        self._add("addTool", definition, self._hosted.tools, definition.get("name"), handler)

    def removeTool(self, name: str) -> bool:
        """Stops offering a tool, and says whether there was one of that name."""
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
        handler = Handler(read, ["uri", "variables"], "read")
        self._add("addResource", resource, self._hosted.resources, key, handler)

    def removeResource(self, uri: str) -> bool:
        """Stops offering a resource or a template, and says whether there was one."""
        return self._remove("removeResource", {"uri": uri}, self._hosted.resources, uri)

    def notifyResourceUpdated(self, uri: str) -> None:
        """Tells the resource's subscribers that it changed."""
        self._handle.now("notifyResourceUpdated", {"uri": uri})

    def addPrompt(self, prompt: Mapping[str, Any], get: Callable[..., object]) -> None:
        """Adds `{name, description?, arguments?}`.

        `get(arguments[, context])` returns text, a list of messages, or `{messages}`.
        """
        handler = Handler(get, ["arguments"], "get")
        self._add("addPrompt", prompt, self._hosted.prompts, prompt.get("name"), handler)

    def removePrompt(self, name: str) -> bool:
        """Stops offering a prompt, and says whether there was one of that name."""
        return self._remove("removePrompt", {"name": name}, self._hosted.prompts, name)

    def addSkill(self, folder: str | os.PathLike[str]) -> str:
        """Offers the skill in a folder, which is read now and holds a `SKILL.md`. Gives the skill's URI."""
        return str(self._handle.now("addSkill", {"path": os.fspath(folder)}))

    def removeSkill(self, uri: str) -> bool:
        """Stops offering the skill with this URI, and says whether there was one."""
        return bool(self._handle.now("removeSkill", {"uri": uri}))

    def setCompletionHandler(self, complete: Callable[..., object]) -> None:
        """`complete({ref, argument: {name, value}, context?})` returns a list of suggestions."""
        handler = Handler(complete, ["request"], "complete")
        self._add("setCompletionHandler", {}, self._hosted.completer, "", handler)

    async def startStdio(self) -> None:
        """Serves on stdin and stdout until input ends or `stop()`. Prints go to stderr meanwhile."""
        # The core redirects the descriptor. Python's buffer could outlive that, so it is bypassed too.
        with contextlib.redirect_stdout(sys.stderr):
            await self._serve("startStdio")

    async def startHttp(
        self,
        *,
        host: str | None = None,
        port: int = 0,
        path: str | None = None,
        token: str | None = None,
        allowedHosts: Sequence[str] | None = None,
        allowedOrigins: Sequence[str] | None = None,
        tlsCert: str | os.PathLike[str] | None = None,
        tlsKey: str | os.PathLike[str] | None = None,
    ) -> str:
        """Starts serving Streamable HTTP in the background, and returns the URL.

        It listens on loopback, on a free port, unless told otherwise. Any other host needs a `token`,
        or a server with users. `tlsCert` and `tlsKey` are PEM files, for HTTPS.
        """
        options = {
            "host": host,
            "port": port,
            "path": path,
            "token": token,
            "tlsCert": tlsCert,
            "tlsKey": tlsKey,
        }
        started = await self._serve(
            "startHttp", options | {"allowedHosts": allowedHosts, "allowedOrigins": allowedOrigins}
        )
        _listening.add(self)
        return str(started["url"])

    def asgi(
        self,
        *,
        token: str | None = None,
        allowedHosts: Sequence[str] | None = None,
        allowedOrigins: Sequence[str] | None = None,
    ) -> Application:
        """An ASGI application that serves Streamable HTTP at whatever path it is given.

        Without a `token`, it takes only loopback names in `Host`, and those in `allowedHosts`.
        """
        from ._asgi import Application

        options = {"token": token, "allowedHosts": allowedHosts, "allowedOrigins": allowedOrigins}
        return Application(self._handle.now("mountHttp", options), self._serve)

    async def startInMemory(self) -> Any:
        """Returns the `config` with which a client or a pool in this process reaches the server."""
        config = await self._serve("startInMemory")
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

    async def _serve(self, operation: str, params: object = None) -> Any:
        """Runs an operation that lets requests in. They are traced if OpenTelemetry is set up by now."""
        if self._hosted.spans is None and OPENTELEMETRY in sys.modules and tracing().is_set_up():
            self._hosted.spans = tracing().ServerSpans(self._handle)
        return await self._handle.call(operation, params)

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
