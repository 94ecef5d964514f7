"""A pool's tools as LangChain tools, for LangGraph too."""

from __future__ import annotations

from typing import Any

from ._bridge import Answer, Approval, Bridge, Pool, Search, requiring
from ._provider_shapes import FrameworkBlock, Tool
from .sync import _blocking

with requiring("langchain"):
    from langchain_core.tools import BaseTool, ToolException
    from pydantic import PrivateAttr

__all__ = ["tools", "toolsSync"]

_Output = tuple[str | list[dict[str, Any]], dict[str, Any] | None]


async def tools(pool: Pool, *, search: Search = False, needsApproval: Approval = False) -> list[BaseTool]:
    """The pool's tools as they are now. Each can be awaited or called. A pool that is not open is opened.

    `search` is that of `getTools`. `needsApproval` says which calls interrupt the graph until a person
    agrees: `True` for all, `"writes"` for tools that are not marked read-only, or a list of names.
    """
    bridges = _Bridges(pool, search, needsApproval)
    return await bridges.tools(bridges.awaiting)


def toolsSync(pool: Pool, *, search: Search = False, needsApproval: Approval = False) -> list[BaseTool]:
    """`tools` for a program without an event loop."""
    bridges = _Bridges(pool, search, needsApproval)
    return bridges.tools_blocking(bridges.blocking)


class _Bridges:
    """A LangChain tool can be both awaited and called."""

    def __init__(self, pool: Pool, search: Search, approval: Approval) -> None:
        self.awaiting = Bridge(pool, search, approval)
        self.blocking = Bridge(pool, search, approval, blocks=True)

    async def tools(self, bridge: Bridge) -> list[BaseTool]:
        await bridge.ready()
        return [self._tool(definition) for definition in await bridge.tools()]

    async def run(self, bridge: Bridge, name: str, arguments: dict[str, Any]) -> _Output:
        if await bridge.needs_approval(name, arguments):
            _ask(name, arguments)
        return _output(await bridge.call(name, arguments))

    tools_blocking = _blocking(tools)
    run_blocking = _blocking(run)

    def _tool(self, definition: Tool) -> BaseTool:
        tool = _PoolTool(
            name=definition["name"],
            description=definition.get("description", ""),
            args_schema=definition["inputSchema"],
            metadata={"annotations": definition.get("annotations", {}), "_meta": definition.get("_meta", {})},
            response_format="content_and_artifact",
            handle_tool_error=True,
        )
        tool._bridges, tool._pool_name = self, definition["name"]
        return tool


class _PoolTool(BaseTool):
    """Not a `StructuredTool`, which keeps arguments named `config` or `run_manager` for itself."""

    _bridges: _Bridges = PrivateAttr()
    _pool_name: str = PrivateAttr()

    def _run(self, /, **arguments: Any) -> _Output:
        return self._bridges.run_blocking(self._bridges.blocking, self._pool_name, arguments)

    async def _arun(self, /, **arguments: Any) -> _Output:
        return await self._bridges.run(self._bridges.awaiting, self._pool_name, arguments)


def _ask(name: str, arguments: dict[str, Any]) -> None:
    """Asks and is answered as `HumanInTheLoopMiddleware` is, so that the same interface serves both."""
    with requiring("langchain"):
        from langgraph.types import interrupt

    request = {
        "action_requests": [{"name": name, "args": arguments}],
        "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]}],
    }
    [decision] = interrupt(request)["decisions"]
    if decision["type"] != "approve":
        raise ToolException(decision.get("message") or f"The call to {name} was not approved.")


def _output(answer: Answer) -> _Output:
    if answer.shown["isError"] or answer.result is None:
        raise ToolException(answer.text)
    blocks, structured = [_block(block) for block in answer.shown["content"]], answer.result.structuredContent
    content = answer.text if [block["type"] for block in blocks] == ["text"] else blocks
    return content, None if structured is None else {"structured_content": structured}


def _block(block: FrameworkBlock) -> dict[str, Any]:
    if block["type"] == "text":
        return dict(block)
    # OpenAI refuses a file without a name.
    named = {"extras": {"filename": "result.pdf"}} if block["type"] == "file" else {}
    return {"type": block["type"], "base64": block["data"], "mime_type": block["mimeType"], **named}
