"""Runs the agent loop of each Python framework: a job as one line of JSON in, a report as one line out.

A job has `framework`, `pool` (its options), `options` (the adapter's), and perhaps `approve` (the person's
answer), `cancel` (the label of a sleep to cancel), `blocking` or `typed`. A report has `output`, how often
the person was `asked`, how many calls the framework took as `failed`, and the program's `structured` results.
"""

import asyncio
import json
import sys
import traceback

import agents
import pydantic_ai
from indusagi_mcp import MCPClientPool, langchain, openai_agents, sync
from indusagi_mcp.pydantic_ai import toolset
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai.models.openai import OpenAIResponsesModel

CHAT = ChatOpenAI(model="scripted", use_responses_api=True)
MODEL = OpenAIResponsesModel("scripted")


async def with_langchain(pool, job):
    blocks, options = job.get("blocking"), job["options"]
    tools = langchain.toolsSync(pool, **options) if blocks else await langchain.tools(pool, **options)
    agent = create_agent(CHAT, tools, checkpointer=InMemorySaver())

    async def invoke(given):
        config = {"configurable": {"thread_id": "1"}}
        return agent.invoke(given, config) if blocks else await agent.ainvoke(given, config)

    state, asked = await invoke({"messages": [("user", "Go.")]}), 0
    while pending := state.get("__interrupt__"):
        asked += len(pending)
        answer = {"decisions": [{"type": "approve" if job["approve"] else "reject"}]}
        state = await invoke(Command(resume={each.id: answer for each in pending}))
    results = [message for message in state["messages"] if message.type == "tool"]
    return {
        "output": state["messages"][-1].text,
        "asked": asked,
        "failed": sum(result.status == "error" for result in results),
        "structured": [result.artifact["structured_content"] for result in results if result.artifact],
    }


async def with_openai_agents(pool, job):
    structured, failures = [], []

    def keep(context):
        structured.extend([dict(context.structured_content)] if context.structured_content else [])

    server = openai_agents.server(pool, custom_data_extractor=keep, **job["options"])
    explain = server._failure_error_function
    server._failure_error_function = lambda context, error: failures.append(error) or explain(context, error)
    agent = agents.Agent("Assistant", model="scripted", mcp_servers=[server])

    async def run(given):
        if job.get("blocking"):
            return await asyncio.to_thread(agents.Runner.run_sync, agent, given)
        return await agents.Runner.run(agent, given)

    result, asked = await run("Go."), 0
    while result.interruptions:
        state = result.to_state()
        for interruption in result.interruptions:
            asked += 1
            (state.approve if job["approve"] else state.reject)(interruption)
        result = await run(state)
    return {"output": result.final_output, "asked": asked, "failed": len(failures), "structured": structured}


async def with_pydantic_ai(pool, job):
    outputs = [str, pydantic_ai.DeferredToolRequests]
    agent = pydantic_ai.Agent(MODEL, toolsets=[toolset(pool, **job["options"])], output_type=outputs)
    result = await (asyncio.to_thread(agent.run_sync, "Go.") if job.get("blocking") else agent.run("Go."))
    asked = 0
    while not isinstance(result.output, str):
        approvals = {call.tool_call_id: job["approve"] for call in result.output.approvals}
        asked += len(approvals)
        answers = pydantic_ai.DeferredToolResults(approvals=approvals)
        result = await agent.run(message_history=result.all_messages(), deferred_tool_results=answers)
    parts = [part for message in result.all_messages() for part in message.parts]
    returns = [part for part in parts if part.part_kind == "tool-return"]
    return {
        "output": result.output,
        "asked": asked,
        "failed": sum(part.outcome in ("retried", "failed") for part in returns),
        "structured": [part.content for part in returns if isinstance(part.content, dict)],
    }


async def sleep_leaves(pool, label, state):
    while True:
        now = json.loads((await pool.callTool("peer_inspect")).content[0]["text"])["sleeps"].get(label)
        if now != state:
            return now
        await asyncio.sleep(0.01)


async def do(job):
    run = globals()[f"with_{job['framework']}"]
    if job.get("blocking"):
        with sync.MCPClientPool(job["pool"]) as blocking:
            return await run(blocking, job)
    pool = MCPClientPool(job["pool"])
    try:
        if label := job.get("cancel"):
            await pool.connectAll()
            running = asyncio.create_task(run(pool, job))
            await sleep_leaves(pool, label, None)
            running.cancel()
            await asyncio.wait([running])
            return {"aborted": running.cancelled(), "sleep": await sleep_leaves(pool, label, "running")}
        # The adapter opens the pool in one task, and it is closed in another.
        return await asyncio.create_task(run(pool, job))
    finally:
        await pool.disconnectAll()


with asyncio.Runner() as runner:
    for line in sys.stdin:
        try:
            report = runner.run(do(json.loads(line)))
        except Exception:
            report = {"error": traceback.format_exc()}
        print(json.dumps(report), flush=True)
