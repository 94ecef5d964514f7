"""What the framework adapters ask of a pool. The core decides what a model is shown; they convert it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias

from . import sync
from ._calls import BlockingHandle, Handle
from ._errors import MCPError
from ._pool import MCPClientPool
from ._protocol import MCPToolCallResult, read_result
from ._provider_shapes import FrameworkResult, Tool
from ._providers import renderToolResults
from ._search import MCPSearchOptions

Pool: TypeAlias = MCPClientPool | sync.MCPClientPool
"""Either kind of pool, async or blocking."""
Search: TypeAlias = bool | MCPSearchOptions
"""Whether a model gets two tools that find and call the others, in place of all."""
Approval: TypeAlias = bool | Literal["writes"] | list[str] | tuple[str, ...]
"""Which calls wait for a person: all, those to tools that are not marked read-only, or those named."""


@contextmanager
def requiring(extra: str) -> Iterator[None]:
    """Around the import of a framework: says what to install if it is missing or too old."""
    try:
        yield
    except ImportError as error:
        advice = f"{error}. This adapter needs its framework: pip install 'indusagi-mcp[{extra}]'"
        raise type(error)(advice, name=error.name) from error


class Answer(NamedTuple):
    """The end of a model's call. `result` is the whole of it, or `None` if the pool raised an error."""

    shown: FrameworkResult
    result: MCPToolCallResult | None

    @property
    def text(self) -> str:
        """All that is shown of a failure, or of a result without media."""
        return self.shown["content"][0]["text"]


class _Borrowed(Handle):
    """A second way to wait on a handle that somebody else will release."""

    __slots__ = ()

    def __del__(self) -> None:  # type: ignore[override]
        pass


class _BorrowedBlocking(_Borrowed, BlockingHandle):
    __slots__ = ()


class Bridge:
    """A pool of either kind. With `blocks`, these coroutines never suspend, so they need no event loop."""

    def __init__(self, pool: Pool, search: Search, approval: Approval, *, blocks: bool = False) -> None:
        if not isinstance(pool, MCPClientPool | sync.MCPClientPool):
            raise TypeError(f"expected an MCPClientPool, not {type(pool).__name__}")
        if approval:
            # JSON cannot hold a function, and the core's refusal of `None` says what a rule can be.
            pool._handle.now("checkApproval", {"rule": None if callable(approval) else approval})
        self.pool = pool
        self._search = search
        self.approval = approval
        # The two kinds of pool differ only in their handle.
        self.run = (_BorrowedBlocking if blocks else _Borrowed)(pool._handle.id).call

    def __deepcopy__(self, _: object) -> Bridge:
        """Frameworks copy their tools, and every copy must reach the same servers."""
        return self

    async def ready(self) -> None:
        await self.run("ready")

    async def tools(self) -> list[Tool]:
        tools: list[Tool] = await self.run("getTools", {"format": "framework", "search": self._search})
        return tools

    async def needs_approval(self, name: str, arguments: object) -> bool:
        if not self.approval:
            return False
        about = {"name": name, "arguments": arguments, "rule": self.approval}
        return await self.run("needsApproval", about) is not False

    async def call(
        self, name: str, arguments: Mapping[str, Any] | None, meta: Mapping[str, Any] | None = None
    ) -> Answer:
        try:
            reply = await self.run("callAndShow", {"name": name, "arguments": arguments, "meta": meta})
        except MCPError as error:
            return Answer(renderToolResults("framework", [{"error": error}])[0], None)
        shown: FrameworkResult = reply.get("shown") or reply["result"] | {"isError": False}
        return Answer(shown, read_result(reply["result"]))
