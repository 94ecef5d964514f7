"""A pool as one of the `mcp_servers` of an agent of the OpenAI Agents SDK."""

from __future__ import annotations

from inspect import isawaitable
from typing import Any, cast

from ._bridge import Approval, Bridge, Pool, Search, requiring
from ._log import print_log

with requiring("openai-agents"):
    from agents import AgentBase, RunContextWrapper, UserError, default_tool_error_function
    from agents.mcp import MCPServer, ToolFilter, ToolFilterContext
    from mcp.types import CallToolResult, GetPromptResult, ListPromptsResult, Tool

__all__ = ["server"]


def server(
    pool: Pool,
    *,
    search: Search = False,
    needsApproval: Approval = False,
    name: str = "indusagi-mcp",
    **options: Any,
) -> _Server:
    """All of the pool's servers as one, listed anew at each turn. A pool that is not open is opened.

    `search` is that of `getTools`. `needsApproval` says which calls interrupt the run until a person
    agrees: `True` for all, `"writes"` for tools that are not marked read-only, or a list of names.
    `options` are those of the SDK's own servers, such as `tool_filter` and the guardrails.
    """
    if "require_approval" in options and (search or needsApproval):
        raise TypeError("require_approval cannot go with search or needsApproval; use needsApproval alone")
    if search and options.get("tool_filter") is not None:
        raise TypeError("tool_filter would not see the tools behind search; use pool.restrictTools")
    bridge = Bridge(pool, search, needsApproval)

    async def needs_approval(context: RunContextWrapper[Any], agent: AgentBase, tool: Tool) -> bool:
        return await bridge.needs_approval(tool.name, None)

    defaults = {"failure_error_function": _explain, "require_approval": needsApproval and needs_approval}
    return _Server(bridge, name, defaults | options)


class _ToolError(UserError):
    """The SDK hands a `UserError` to `failure_error_function` as it is, and wraps any other."""


def _explain(context: RunContextWrapper[Any], error: Exception) -> str:
    """The SDK's default tells the model nothing of the cause."""
    return error.message if isinstance(error, _ToolError) else default_tool_error_function(context, error)


async def _passes(rule: ToolFilter, context: ToolFilterContext, tool: Tool) -> bool:
    if callable(rule):
        try:
            verdict = rule(context, tool)
            return bool(await verdict if isawaitable(verdict) else verdict)
        except Exception as error:
            print_log("error", f"tool_filter raised {error!r}, so {tool.name} is left out")
            return False
    names = rule or {}
    is_allowed = tool.name in names.get("allowed_tool_names", [tool.name])
    return is_allowed and tool.name not in names.get("blocked_tool_names", [])


class _Server(MCPServer):
    def __init__(self, bridge: Bridge, name: str, options: dict[str, Any]) -> None:
        self.tool_filter: ToolFilter = options.pop("tool_filter", None)
        """The SDK's rule for which tools an agent sees. By default it sees all."""
        super().__init__(**options)
        self._bridge = bridge
        self._name = name
        self._opened = False

    def _get_needs_approval_for_tool(self, tool: Tool, agent: AgentBase | None) -> Any:
        """The public hook gets no arguments, so with it alone every `call_tool` would have to be approved."""
        if not self._bridge.approval:
            return super()._get_needs_approval_for_tool(tool, agent)
        return lambda context, arguments, call_id: self._bridge.needs_approval(tool.name, arguments)

    @property
    def name(self) -> str:
        """The name under which the SDK knows the whole pool."""
        return self._name

    async def __aenter__(self) -> _Server:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup()

    async def connect(self) -> None:
        """Opens the pool, unless it is open."""
        await self._bridge.ready()
        self._opened = True

    async def _open_once(self) -> None:
        if not self._opened:
            await self.connect()

    async def cleanup(self) -> None:
        """Stops every server of the pool."""
        await self._bridge.run("disconnectAll")

    async def list_tools(
        self, run_context: RunContextWrapper[Any] | None = None, agent: AgentBase | None = None
    ) -> list[Tool]:
        """Gives the pool's tools as they are now, less those that `tool_filter` hides."""
        await self._open_once()
        tools = [Tool.model_validate(tool) for tool in await self._bridge.tools()]
        if self.tool_filter is None:
            return tools
        if callable(self.tool_filter) and (run_context is None or agent is None):
            raise UserError("a tool_filter that is a function needs a run's context and agent")
        context = ToolFilterContext(cast(Any, run_context), cast(Any, agent), self.name)
        return [tool for tool in tools if await _passes(self.tool_filter, context, tool)]

    async def call_tool(
        self, tool_name: str, arguments: dict[str, Any] | None, meta: dict[str, Any] | None = None
    ) -> CallToolResult:
        """Calls a tool through the pool. A failure is raised, so that the SDK tells the model its cause."""
        answer = await self._bridge.call(tool_name, arguments, meta)
        shown, result = answer
        if shown["isError"] or result is None:
            raise _ToolError(answer.text)
        # The SDK would show the model any other kind of block as JSON, base64 and all.
        content = [
            {"type": "image", "data": block["data"], "mimeType": block["mimeType"]}
            if block["type"] == "image"
            else {"type": "text", "text": block["text"]}
            for block in shown["content"]
        ]
        whole = shown.get("structuredContent") if self.use_structured_content else result.structuredContent
        return CallToolResult.model_validate(
            {"content": content, "structuredContent": whole, "_meta": result.meta}
        )

    async def list_prompts(self) -> ListPromptsResult:
        """Gives the prompts of all of the pool's servers."""
        await self._open_once()
        return ListPromptsResult.model_validate({"prompts": await self._bridge.run("listNamedPrompts")})

    async def get_prompt(self, name: str, arguments: dict[str, Any] | None = None) -> GetPromptResult:
        """Fills in a prompt, by a name from `list_prompts`."""
        await self._open_once()
        prompt = await self._bridge.run("getNamedPrompt", {"name": name, "arguments": arguments})
        return GetPromptResult.model_validate(prompt)
