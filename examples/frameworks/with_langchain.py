"""A LangChain agent with the tools of every server in a config: `with_langchain.py CONFIG MODEL QUESTION`.

Needs `pip install 'indusagi-mcp[langchain]' langchain langchain-openai`, and OPENAI_API_KEY.
"""

import asyncio
import sys

from indusagi_mcp import MCPClientPool, loadMCPConfig
from indusagi_mcp.langchain import tools
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


async def main(config: str, model: str, question: str) -> None:
    async with MCPClientPool({"servers": loadMCPConfig(config)}) as pool:
        chat = ChatOpenAI(model=model, use_responses_api=True)
        agent = create_agent(chat, await tools(pool), system_prompt=pool.instructions)
        state = await agent.ainvoke({"messages": [{"role": "user", "content": question}]})
        print(state["messages"][-1].text)


asyncio.run(main(*sys.argv[1:]))
