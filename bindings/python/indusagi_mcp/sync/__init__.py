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
    disconnect = _blocking(_AsyncClient.disconnect)
    listTools = _blocking(_AsyncClient.listTools)
    callTool = _blocking(_AsyncClient.callTool)
    startTask = _blocking(_AsyncClient.startTask)
    getTask = _blocking(_AsyncClient.getTask)
    getTaskResult = _blocking(_AsyncClient.getTaskResult)
    cancelTask = _blocking(_AsyncClient.cancelTask)
    listResources = _blocking(_AsyncClient.listResources)
    listResourceTemplates = _blocking(_AsyncClient.listResourceTemplates)
    readResource = _blocking(_AsyncClient.readResource)
    listSkills = _blocking(_AsyncClient.listSkills)
    getSkill = _blocking(_AsyncClient.getSkill)
    readSkill = _blocking(_AsyncClient.readSkill)
    subscribeResource = _blocking(_AsyncClient.subscribeResource)
    unsubscribeResource = _blocking(_AsyncClient.unsubscribeResource)
    listPrompts = _blocking(_AsyncClient.listPrompts)
    getPrompt = _blocking(_AsyncClient.getPrompt)
    complete = _blocking(_AsyncClient.complete)
    request = _blocking(_AsyncClient.request)
    setRoots = _blocking(_AsyncClient.setRoots)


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
    disconnectAll = _blocking(_AsyncPool.disconnectAll)
    reload = _blocking(_AsyncPool.reload)
    addServer = _blocking(_AsyncPool.addServer)
    removeServer = _blocking(_AsyncPool.removeServer)
    getStatus = _blocking(_AsyncPool.getStatus)
    listAllTools = _blocking(_AsyncPool.listAllTools)
    listAllResources = _blocking(_AsyncPool.listAllResources)
    listAllPrompts = _blocking(_AsyncPool.listAllPrompts)
    searchTools = _blocking(_AsyncPool.searchTools)
    inspectTools = _blocking(_AsyncPool.inspectTools)
    callTool = _blocking(_AsyncPool.callTool)
    startTask = _blocking(_AsyncPool.startTask)
    getTask = _blocking(_AsyncPool.getTask)
    getTaskResult = _blocking(_AsyncPool.getTaskResult)
    cancelTask = _blocking(_AsyncPool.cancelTask)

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
        def getTools(self, *args: Any, **keywords: Any) -> list[Any]: ...
    else:
        getTools = _blocking(_AsyncPool.getTools)


def pump(timeout: float) -> None:
    """For `timeout` milliseconds, runs the handlers of the clients that this thread used last."""
    queue, ends = blocking_queue(), time.monotonic() + timeout / 1000
    while (left := ends - time.monotonic()) > 0:
        queue.pump(int(min(left, 60) * 1000) + 1)
