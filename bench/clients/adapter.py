"""A timed framework adapter: `adapter.py langchain|openai_agents|pydantic_ai ours|own COMMAND`.

It is a worker as `workers.py` describes, whose first line is the seconds from importing the adapter to
holding the tools. The framework itself is imported before that. A call goes through the framework's tool.
"""

import asyncio
import gc
import sys
import time
import warnings
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

framework, whose, command = sys.argv[1:]
ARGUMENTS = {"message": "hello"}
stack = AsyncExitStack()

Call = Callable[[str], Awaitable[int]]


def now() -> float:
    """A full collection of what the framework's import left would fall on one side or the other by chance."""
    gc.collect()
    return time.perf_counter()


async def pool() -> Any:
    from indusagi_mcp import MCPClientPool

    entry = {"name": "bench", "namespace": "", "config": {"command": command}}
    return await stack.enter_async_context(MCPClientPool({"servers": [entry]}))


async def langchain() -> tuple[float, Call]:
    __import__("langchain.agents")
    warnings.filterwarnings("ignore", "`langchain.mcp` is in beta")
    began = now()
    if whose == "ours":
        from indusagi_mcp.langchain import tools

        listed = await tools(await pool())
    else:
        from fastmcp.client.transports import StdioTransport
        from langchain.mcp import MCPAdapter

        adapter = MCPAdapter(StdioTransport(command, [], keep_alive=False))
        listed = await (await stack.enter_async_context(adapter)).list_tools()
    named = {tool.name: tool for tool in listed}

    async def call(name: str) -> int:
        message = await named[name].ainvoke({"type": "tool_call", "id": "1", "name": name, "args": ARGUMENTS})
        return len(message.text) if message.status == "success" else 0

    return began, call


async def openai_agents() -> tuple[float, Call]:
    from agents import Agent, RunContextWrapper
    from agents.mcp import MCPServerStdio  # The SDK loads this package late, and both adapters stand on it.
    from agents.tool_context import ToolContext

    began = now()
    server: Any
    if whose == "ours":
        from indusagi_mcp import openai_agents

        server = openai_agents.server(await pool())
    else:
        server = await stack.enter_async_context(MCPServerStdio({"command": command}))
    listed: list[Any] = await Agent("bench", mcp_servers=[server]).get_mcp_tools(RunContextWrapper(None))
    named = {tool.name: tool for tool in listed}

    async def call(name: str) -> int:
        text = '{"message": "hello"}'
        context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)
        return len((await named[name].on_invoke_tool(context, text))["text"])

    return began, call


async def pydantic_ai() -> tuple[float, Call]:
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.test import TestModel

    context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    began = now()
    if whose == "ours":
        from indusagi_mcp.pydantic_ai import toolset

        tools = toolset(await pool())
    else:
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai.mcp import MCPToolset

        tools = MCPToolset(StdioTransport(command, [], keep_alive=False))
    named = await (await stack.enter_async_context(tools)).get_tools(context)

    async def call(name: str) -> int:
        return len(await tools.call_tool(name, ARGUMENTS, context, named[name]))

    return began, call


async def main() -> None:
    async with stack:
        began, call = await globals()[framework]()
        print(time.perf_counter() - began, flush=True)
        for line in sys.stdin:
            tool, _, calls = line.split()
            began = time.perf_counter()
            read = sum([await call(tool) for _ in range(int(calls))])
            print(time.perf_counter() - began, read, flush=True)


asyncio.run(main())
