"""A blocking client and pool, for scripts, threads and notebooks.

Handlers run on the thread that is waiting in a call, or in `pump`.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeVar, overload

from .._calls import BlockingHandle, blocking_queue
from .._client import MCPClient as _AsyncClient
from .._client_base import ClientBase
from .._compat import Self
from .._pool import MCPClientPool as _AsyncPool
from .._pool_base import PoolBase

if TYPE_CHECKING:
    from .. import _provider_shapes as shapes
    from .._pool import _Mode
    from .._providers import MCPToolFormat

__all__ = ["MCPClient", "MCPClientPool", "pump"]

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")


def _blocking(
    method: Callable[Concatenate[Any, _Params], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[Any, _Params], _Result]:
    """Borrows an async method. On a `BlockingHandle` it never suspends, so its first step is its last."""

    @wraps(method)
    def run(self: object, /, *args: _Params.args, **keywords: _Params.kwargs) -> _Result:
        try:
            method(self, *args, **keywords).send(None)
        except StopIteration as finished:
            result: _Result = finished.value
            return result
        raise RuntimeError(f"{method.__name__} waited for something other than its handle")

    return run


class MCPClient(ClientBase):
    """A client of one server whose methods block. Any thread may use it.

    Every request takes the keywords of `MCPCallOptions`. Ctrl-C cancels the request.
    """

    _handle_class = BlockingHandle

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    connect = _blocking(_AsyncClient.connect)
    """Connects, unless it is connected. Concurrent calls share one attempt."""
    disconnect = _blocking(_AsyncClient.disconnect)
    """Stops the server or ends the session, and waits until that is done. Safe at any time."""
    signOut = _blocking(_AsyncClient.signOut)
    """Disconnects, removes the login from this client's store, and asks the issuer to revoke it."""
    listTools = _blocking(_AsyncClient.listTools)
    """Every tool that the options let through."""
    callTool = _blocking(_AsyncClient.callTool)
    """Calls a tool. A failure that the tool reports is returned with `isError`, not raised."""
    startTask = _blocking(_AsyncClient.startTask)
    """Starts a tool as a task, which the server is asked to keep for `ttl` milliseconds.

    If the server makes no task, this waits for the call, and gives its `result` with no `taskId`.
    """
    getTask = _blocking(_AsyncClient.getTask)
    """How a task stands. Another process may have started it."""
    getTaskResult = _blocking(_AsyncClient.getTaskResult)
    """Waits for a task's result, and answers its questions meanwhile. Giving up does not cancel the task.

    A client with an `afterCall` hook or `validateOutput` must be told the `toolName`.
    """
    cancelTask = _blocking(_AsyncClient.cancelTask)
    """Asks the server to stop a task. One that has ended stays as it is."""
    listResources = _blocking(_AsyncClient.listResources)
    """Every resource; none if the server offers none."""
    listResourceTemplates = _blocking(_AsyncClient.listResourceTemplates)
    """Every resource template."""
    readResource = _blocking(_AsyncClient.readResource)
    """The server's result: `{"contents": [...]}`."""
    listSkills = _blocking(_AsyncClient.listSkills)
    """The entry of every skill that the server lists. No file is read."""
    getSkill = _blocking(_AsyncClient.getSkill)
    """The current entry of the skill whose `SKILL.md` is at `uri`, listed or not."""
    readSkill = _blocking(_AsyncClient.readSkill)
    """A skill's `SKILL.md`, or its file at `path`, checked against the entry. It has `text` or `blob`."""
    subscribeResource = _blocking(_AsyncClient.subscribeResource)
    """Asks for updates to a resource, also after a reconnect."""
    unsubscribeResource = _blocking(_AsyncClient.unsubscribeResource)
    """Ends a subscription."""
    listPrompts = _blocking(_AsyncClient.listPrompts)
    """Every prompt; none if the server offers none."""
    getPrompt = _blocking(_AsyncClient.getPrompt)
    """The server's result: `{"messages": [...]}`. Argument values go through `str()`."""
    complete = _blocking(_AsyncClient.complete)
    """Suggests values for `argument`, which is `{name, value}`: `{"completion": {"values": [...]}}`."""
    request = _blocking(_AsyncClient.request)
    """Sends any request, as for an extension, and returns the server's result."""
    setRoots = _blocking(_AsyncClient.setRoots)
    """Replaces the roots, and tells the server."""


class MCPClientPool(PoolBase[MCPClient]):
    """Clients of several servers, of which any may fail without harm to the rest. Its methods block."""

    _client_class = MCPClient

    def __enter__(self) -> Self:
        try:
            self.connectAll()
        except BaseException:
            self.disconnectAll()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnectAll()

    connectAll = _blocking(_AsyncPool.connectAll)
    """Connects all servers in parallel. One that fails is logged and skipped; see `getFailures`."""
    disconnectAll = _blocking(_AsyncPool.disconnectAll)
    """Stops every server, waits until all have gone, and empties the pool."""
    reload = _blocking(_AsyncPool.reload)
    """Restarts the configured servers. Given a new list, touches only the servers that changed."""
    addServer = _blocking(_AsyncPool.addServer)
    """Adds and connects a server. False if its name is taken or connecting fails."""
    removeServer = _blocking(_AsyncPool.removeServer)
    """Stops a server. False if the pool has none by that name."""
    getStatus = _blocking(_AsyncPool.getStatus)
    """The state and counts of each server that connected."""
    listAllTools = _blocking(_AsyncPool.listAllTools)
    """Each connected server's tools. A listing that fails counts as empty."""
    listAllResources = _blocking(_AsyncPool.listAllResources)
    """Each connected server's resources."""
    listAllPrompts = _blocking(_AsyncPool.listAllPrompts)
    """Each connected server's prompts."""
    searchTools = _blocking(_AsyncPool.searchTools)
    """The tools that best match `query`, as `getTools` gives them. `limit` defaults to 5."""
    inspectTools = _blocking(_AsyncPool.inspectTools)
    """`getTools`, with where each server's tools live and all that the provider could not be told."""
    callTool = _blocking(_AsyncPool.callTool)
    """Makes a model's call: `name` is from `getTools`, and `args` may be JSON text."""
    startTask = _blocking(_AsyncPool.startTask)
    """As a client's `startTask`, for a name from `getTools`. The `taskId` names the server too."""
    getTask = _blocking(_AsyncPool.getTask)
    """How a task stands. Any pool that has its server may have started it."""
    getTaskResult = _blocking(_AsyncPool.getTaskResult)
    """Waits for a task's result, and answers its questions. Giving up does not cancel the task."""
    cancelTask = _blocking(_AsyncPool.cancelTask)
    """Asks its server to stop a task. One that has ended stays as it is."""

    if TYPE_CHECKING:  # Overloads do not pass through `_blocking`.

        @overload
        def getTools(
            self, format: Literal["mcp", "framework"] = "mcp", *, search: _Mode = None, defer: _Mode = None
        ) -> list[shapes.Tool]: ...
        @overload
        def getTools(
            self,
            format: Literal["openai"],
            *,
            search: _Mode = None,
            defer: _Mode = None,
            strict: bool = False,
        ) -> list[shapes.OpenAITool]: ...
        @overload
        def getTools(
            self,
            format: Literal["openai-responses"],
            *,
            search: _Mode = None,
            defer: _Mode = None,
            strict: bool = False,
        ) -> list[shapes.ResponsesTool]: ...
        @overload
        def getTools(
            self,
            format: Literal["anthropic"],
            *,
            search: _Mode = None,
            defer: _Mode = None,
            strict: bool = False,
        ) -> list[shapes.AnthropicTool]: ...
        @overload
        def getTools(
            self, format: Literal["gemini"], *, search: _Mode = None, defer: _Mode = None
        ) -> list[shapes.GeminiTool]: ...
        @overload
        def getTools(
            self, format: MCPToolFormat, *, search: _Mode = None, defer: _Mode = None, strict: bool = False
        ) -> list[Any]: ...
        def getTools(self, *args: Any, **keywords: Any) -> list[Any]:
            """Every server's tools under unique names, to pass as that provider's `tools`.

            `search` gives `search_tools` and `call_tool` instead. `defer` marks them for the provider's
            own search. `strict` asks OpenAI or Anthropic to hold the model to each schema that allows it.
            """
    else:
        getTools = _blocking(_AsyncPool.getTools)


def pump(timeout: float) -> None:
    """For `timeout` milliseconds, runs the handlers of the clients that this thread used last."""
    queue, ends = blocking_queue(), time.monotonic() + timeout / 1000
    while (left := ends - time.monotonic()) > 0:
        queue.pump(int(min(left, 60) * 1000) + 1)
