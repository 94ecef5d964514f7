"""An agent loop: a model answers a question with the tools of the servers in a config file.

    python agent.py mcp.json MODEL "Which files are here?" [--search]

With `--search`, the model searches for tools and is not sent them all.
It needs the `openai` package, which reads OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import asyncio
import sys
from typing import Any

from indusagi_mcp import MCPClientPool, MCPError, MCPToolOutcome, loadMCPConfig, renderToolResults
from openai import AsyncOpenAI

MAX_TURNS = 20


async def run(pool: MCPClientPool, call: Any) -> MCPToolOutcome:
    try:
        return {"id": call.id, "result": await pool.callTool(call.function.name, call.function.arguments)}
    except MCPError as error:
        return {"id": call.id, "error": error}  # The model can often do better next time.


async def main(config: str, model: str, question: str, search: bool) -> None:
    messages: list[Any] = [{"role": "user", "content": question}]
    async with AsyncOpenAI() as openai, MCPClientPool({"servers": loadMCPConfig(config)}) as pool:
        for _ in range(MAX_TURNS):
            tools = await pool.getTools("openai", search=search)
            completion = await openai.chat.completions.create(model=model, messages=messages, tools=tools)
            reply = completion.choices[0].message
            if not reply.tool_calls:
                print(reply.content)
                return
            outcomes = await asyncio.gather(*(run(pool, call) for call in reply.tool_calls))
            messages += [reply, *renderToolResults("openai", outcomes)]
    sys.exit(f"no answer after {MAX_TURNS} turns")


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["--search"]):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:4], search=len(sys.argv) > 4))
