"""Tasks and resumed streams in each language, with real peers. The rules are tested in Rust."""

import asyncio
import json
import sys
from pathlib import Path

import harness
import indusagi_mcp.sync
import pytest
from faults.faulty import Faulty, on
from gateway.launch import ERAS, connect, gateway, said
from harness.drivers import LANGUAGES, Driver
from indusagi_mcp import MCPClient, MCPError, MCPRequestContext, MCPServer

HERE = Path(__file__).parent
CONFORMANCE = HERE.parent / "conformance"
RESEARCH = "simulate-research-query"


@pytest.fixture(scope="module")
def url():
    with harness.listening([sys.executable, CONFORMANCE / "server.py", "0"]) as url:
        yield url


@pytest.fixture(scope="module")
def starter():
    with Driver("rust") as driver:
        yield driver


def official(*arguments):
    seen = json.loads(harness.run(["node", HERE / "official.mjs", *arguments]).stdout)
    assert seen["errors"] == []
    assert seen["steps"][-2:] == ["input_required", "result"] and "accept" in seen["answer"]
    assert (seen["cancelled"], seen["resumed"]) == ("cancelled", "Resumed.")
    return seen


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_task_is_fetched_or_cancelled_from_another_process(language, url, starter):
    entry = {"name": "jobs/1", "config": {"url": url}, "handles": ["elicitation"]}
    with Driver(language) as driver:
        clients = (
            driver.connect({"url": url}, handles=["elicitation"], protocolVersion="2025-11-25"),
            starter.connect({"url": url}, handles=["elicitation"]),
        )
        pools = [each.pool(servers=[entry], handles=["elicitation"]) for each in (driver, starter)]
        for pool in pools:
            pool.call("connectAll")
        for (ours, theirs), prefix in [(clients, ""), (pools, "jobs_1_")]:
            slow = ours.call("startTask", name=prefix + "slow_compute", arguments={"seconds": 600}, ttl=90000)
            assert (slow["status"], slow["ttlMs"]) == ("working", 90000)
            theirs.call("cancelTask", taskId=slow["taskId"])
            ours.call("cancelTask", taskId=slow["taskId"])
            status = ours.call("getTask", taskId=slow["taskId"])
            assert (status["taskId"], status["status"]) == (slow["taskId"], "cancelled")

            asking = theirs.call("startTask", name=prefix + "confirm_delete", arguments={"filename": "draft"})
            fetching = ours.start("getTaskResult", taskId=asking["taskId"])
            ours.request("elicitation").respond({"action": "decline"})
            assert fetching.result()["content"][0]["text"] == "draft: decline"

            plain = ours.call("startTask", name=prefix + "greet", arguments={"name": "Ada"})
            assert "taskId" not in plain and plain["result"]["content"][0]["text"] == "Hello, Ada!"
            assert ours.fail("getTask", taskId="absent").code == "INVALID_PARAMETERS"
        assert "has not connected" in pools[0].fail("getTask", taskId="other/tool/1").message


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
async def test_a_tasks_question_and_result_pass_the_long_calls_that_hold_every_place(revision):
    server, holding = MCPServer("busy"), asyncio.Event()

    @server.tool()
    async def hold() -> None:
        holding.set()
        await asyncio.Event().wait()

    @server.tool(taskSupport="required")
    async def ask(context: MCPRequestContext) -> str:
        await holding.wait()
        form = {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}}
        return (await context.elicit(form))["action"]

    async with server:
        options = {"name": "busy", "config": {"url": await server.startHttp()}, "protocolVersion": revision}
        options |= {"limits": {"maxConnections": 1}, "onElicitation": lambda _: {"action": "decline"}}
        async with MCPClient(options) as client:
            task = await client.startTask("ask", {})
            held = asyncio.create_task(client.callTool("hold", {}))
            await holding.wait()
            for _ in ("while it asks", "once it has ended"):
                result = await client.getTaskResult(task.taskId, maxTotalTimeout=20_000)
                assert result.content[0]["text"] == "decline"
            assert held.cancel()


async def test_progress_goes_on_under_the_token_of_the_call_that_made_the_task(tmp_path):
    task, seen = {"taskId": "1", "status": "working", "pollInterval": 10}, []
    ended = tmp_path / "ended"
    rules = [
        on("tools/call", ["result", {"task": task}], ["progress", 7]),
        on("tasks/get", ["gate", str(ended)], ["result", task | {"status": "completed"}]),
        on("tasks/result", ["text", "done"]),
    ]
    tools = [{"name": "slow", "inputSchema": {}, "execution": {"taskSupport": "required"}}]
    capabilities = {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}}

    def note(progress):
        seen.append(progress.progress)
        ended.touch()

    with Faulty(tmp_path, "stdio", *rules, tools=tools, capabilities=capabilities) as server:
        async with MCPClient({"name": "slow", "config": server.config}) as client:
            result = await client.callTool("slow", {}, onProgress=note, timeout=10_000)
    assert (result.content[0]["text"], seen) == ("done", [7])


def test_the_blocking_client_has_tasks_and_resumes_a_stream(url):
    with indusagi_mcp.sync.MCPClient(
        {"name": "jobs", "config": {"url": url}, "protocolVersion": "2025-11-25"}
    ) as client:
        task = client.startTask("failing_job")
        assert client.getTaskResult(task.taskId).isError
        assert client.getTask(task.taskId).statusMessage == "Error: this job always fails"
        assert client.callTool("test_reconnection").content[0]["text"] == "Resumed."
        with pytest.raises(MCPError, match="ttl"):
            client.startTask("failing_job", ttl=-1)


async def test_a_listed_tool_says_whether_it_takes_a_task(url):
    async with MCPClient({"name": "s", "config": {"url": url}, "protocolVersion": "2025-11-25"}) as client:
        supports = {(tool.execution or {}).get("taskSupport") for tool in await client.listTools()}
    assert supports == {None, "optional", "required"}


def test_a_misspelt_task_support_is_refused():
    with pytest.raises(MCPError, match='taskSupport must be "optional"'):
        MCPServer("jobs").addTool({"name": "job", "execute": print, "taskSupport": True})


@pytest.mark.parametrize("host", ["python", "node", "c"])
def test_the_official_client_runs_tasks_and_resumes_a_stream(host, url, tmp_path):
    if host == "python":
        assert official(url)["resumptions"] == 1
        return
    command = (
        [harness.compile_c(HERE / "host.c", tmp_path)]
        if host == "c"
        else ["node", CONFORMANCE / "in_hono.mjs"]
    )
    with harness.listening(command) as other:
        assert official(other)["resumptions"] == 1


def test_the_official_client_runs_tasks_through_the_gateway(url, tmp_path):
    with gateway(tmp_path, {"jobs": {"url": url}}) as running:
        official(running.url, "jobs_")


async def test_the_reference_servers_task_runs_directly_and_through_the_gateway(tmp_path):
    """Each takes four seconds, so all run at once."""
    arguments = {"topic": "python", "ambiguous": True}
    answer = {"action": "accept", "content": {"interpretation": "snake"}}

    def client(config):
        return MCPClient({"name": "peer", "config": config, "onElicitation": lambda _: answer})

    async def call(config, tool):
        async with client(config) as caller:
            progress = []
            result = await caller.callTool(tool, arguments, onProgress=progress.append)
            assert any("..." in each.message for each in progress)
            assert "python (snake)" in result.content[0]["text"]

    async def come_back(url):
        async with client({"url": url}) as first:
            task = await first.startTask(f"all_{RESEARCH}", arguments)
        async with client({"url": url}) as second:
            assert "python (snake)" in (await second.getTaskResult(task.taskId)).content[0]["text"]

    async def call_without_tasks(url, era):
        async with connect(url, era) as caller:
            assert "Research Report: rust" in await said(caller, f"all_{RESEARCH}", topic="rust")

    with harness.serve_everything() as direct, gateway(tmp_path, {"all": harness.everything()}) as running:
        await asyncio.gather(
            call(harness.everything(), RESEARCH),
            call({"url": direct}, RESEARCH),
            call({"url": running.url}, f"all_{RESEARCH}"),
            come_back(running.url),
            *(call_without_tasks(running.url, era) for era in ERAS),
        )
