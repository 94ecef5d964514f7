"""A pool as a Pydantic AI toolset."""

from __future__ import annotations

from base64 import b64decode
from typing import Any

from ._bridge import Approval, Bridge, Pool, Search, requiring
from ._provider_shapes import FrameworkBlock, Tool

with requiring("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, BinaryContent, ModelRetry, RunContext, ToolFailed
    from pydantic_ai.messages import InstructionPart
    from pydantic_ai.tools import ToolAnnotations, ToolDefinition
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["toolset"]

# The server checks the arguments against its own schema.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


def toolset(
    pool: Pool,
    *,
    search: Search = False,
    needsApproval: Approval = False,
    instructions: bool = False,
    id: str | None = None,
) -> AbstractToolset[Any]:
    """The pool's tools, listed anew at each step. A run opens a pool that is not open, and leaves it open.

    `search` is that of `getTools`. `needsApproval` says which calls are deferred until a person agrees:
    `True` for all, `"writes"` for tools that are not marked read-only, or a list of names.
    `instructions` adds the servers' own to the agent's. `id` names the toolset, for durable execution.
    """
    return _Toolset(Bridge(pool, search, needsApproval), instructions, id)


class _Toolset(AbstractToolset[Any]):
    def __init__(self, bridge: Bridge, instructions: bool, id: str | None) -> None:
        self._bridge = bridge
        self._instructs = instructions
        self._id = id

    @property
    def id(self) -> str | None:
        return self._id

    async def __aenter__(self) -> _Toolset:
        await self._bridge.ready()
        return self

    async def get_instructions(self, ctx: RunContext[Any]) -> InstructionPart | None:
        text = self._instructs and self._bridge.pool.instructions
        return InstructionPart(content=text) if text else None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            tool["name"]: ToolsetTool(
                toolset=self, tool_def=_define(tool), max_retries=ctx.max_retries, args_validator=_ANY_OBJECT
            )
            for tool in await self._bridge.tools()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not ctx.tool_call_approved and await self._bridge.needs_approval(name, tool_args):
            raise ApprovalRequired
        answer = await self._bridge.call(name, tool_args)
        if answer.shown["isError"]:
            # One retry too many would end the run, and no retry mends a server that is down.
            may_retry = answer.result is not None and ctx.retry < tool.max_retries
            raise ModelRetry(answer.text) if may_retry else ToolFailed(answer.text)
        match answer.shown.get("structuredContent"):
            case {"result": value, **others} if not others:  # How the SDKs wrap a plain value.
                return value
            case None:
                parts = [_part(block) for block in answer.shown["content"]]
                return parts[0] if len(parts) == 1 else parts
            case structured:
                return structured


def _define(tool: Tool) -> ToolDefinition:
    hints = tool.get("annotations")
    return ToolDefinition(
        name=tool["name"],
        description=tool.get("description"),
        parameters_json_schema=tool["inputSchema"],
        return_schema=tool.get("outputSchema"),
        metadata={"meta": tool.get("_meta"), "annotations": hints},
        annotations=None
        if hints is None
        else ToolAnnotations(
            read_only=hints.get("readOnlyHint"),
            destructive=hints.get("destructiveHint"),
            idempotent=hints.get("idempotentHint"),
            open_world=hints.get("openWorldHint"),
        ),
    )


def _part(block: FrameworkBlock) -> str | BinaryContent:
    if block["type"] == "text":
        return block["text"]
    return BinaryContent.narrow_type(BinaryContent(b64decode(block["data"]), media_type=block["mimeType"]))
