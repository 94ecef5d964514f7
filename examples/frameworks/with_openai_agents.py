"""An OpenAI Agents SDK agent with every server in a config: `with_openai_agents.py CONFIG MODEL QUESTION`.

Needs `pip install 'indusagi-mcp[openai-agents]'`, and OPENAI_API_KEY.
"""

import asyncio
import sys

from agents import Agent, Runner
from indusagi_mcp import MCPClientPool, loadMCPConfig
from indusagi_mcp.openai_agents import server


async def main(config: str, model: str, question: str) -> None:
    async with MCPClientPool({"servers": loadMCPConfig(config)}) as pool:
        agent = Agent("Assistant", instructions=pool.instructions, model=model, mcp_servers=[server(pool)])
        print((await Runner.run(agent, question)).final_output)


asyncio.run(main(*sys.argv[1:]))
