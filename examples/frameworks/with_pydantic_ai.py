"""A Pydantic AI agent with every server in a config: `with_pydantic_ai.py CONFIG MODEL QUESTION`.

Needs `pip install 'indusagi-mcp[pydantic-ai]' openai`, and OPENAI_API_KEY.
"""

import sys

from indusagi_mcp import loadMCPConfig, sync
from indusagi_mcp.pydantic_ai import toolset
from pydantic_ai import Agent

config, model, question = sys.argv[1:]
with sync.MCPClientPool({"servers": loadMCPConfig(config)}) as pool:
    agent = Agent(f"openai-responses:{model}", toolsets=[toolset(pool, instructions=True)])
    print(agent.run_sync(question).output)
