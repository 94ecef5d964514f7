"""Spans in the OpenTelemetry SDK's in-memory exporter: as client, as server and through the gateway."""

import asyncio
import json
from pathlib import Path

import harness
import mcp
import pytest
from gateway.launch import configure
from hosting.test_python import ERAS, client_of
from hosting.wire import call, stateless
from indusagi_mcp import MCPClient, MCPClientOptions, MCPClientPool, MCPError, MCPServer, sync
from indusagi_mcp.interop import StdioServerConfig, create_server_endpoint
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

NODE_SERVER = {"command": "node", "args": [str(Path(__file__).with_name("server.mjs"))]}

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
tracer = provider.get_tracer("test")


@pytest.fixture(autouse=True)
def traced(monkeypatch):
    # `set_tracer_provider` cannot be undone, and the other tests of this process must stay untraced.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    exporter.clear()


def named(name, kind=SpanKind.CLIENT):
    return [span for span in exporter.get_finished_spans() if (span.name, span.kind) == (name, kind)]


def both(name):
    [calling], [serving] = named(name), named(name, SpanKind.SERVER)
    assert serving.parent.span_id == calling.context.span_id
    return calling, serving


@pytest.fixture
def server():
    server = MCPServer("own")

    @server.tool
    def work(password: str) -> str:
        with tracer.start_as_current_span("inside"):
            return "secret result"

    @server.tool
    async def hang() -> None:
        await asyncio.Event().wait()

    server.tool("fail")(lambda: 1 / 0)
    server.prompt("greet")(lambda: "Hello")
    server.resource("notes://today", name="today")(lambda: "Nothing")
    return server


@pytest.mark.parametrize("era", ERAS)
async def test_a_call_is_a_span_on_each_side_under_the_callers(server, era):
    async with server:
        url = await server.startHttp()
        async with MCPClient(MCPClientOptions("own", {"url": url}, protocolVersion=era)) as client:
            with tracer.start_as_current_span("agent") as agent:
                await client.callTool("work", {"password": "hunter2"})
    calling, serving = both("tools/call work")
    [inside] = named("inside", SpanKind.INTERNAL)
    assert (calling.parent, inside.parent) == (agent.get_span_context(), serving.context)
    assert calling.start_time < serving.start_time < serving.end_time < calling.end_time
    assert dict(serving.attributes) == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": era,
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "work",
        "jsonrpc.request.id": calling.attributes["jsonrpc.request.id"],
        "network.transport": "tcp",
        "network.protocol.name": "http",
    }
    address = {"server.address": "127.0.0.1", "server.port": int(url.split(":")[2].removesuffix("/mcp"))}
    assert dict(calling.attributes) == {**serving.attributes, **address}
    assert calling.status.status_code == serving.status.status_code == StatusCode.UNSET


async def test_other_requests_are_named_by_the_conventions(server):
    async with client_of(server) as client:
        await client.getPrompt("greet")
        await client.readResource("notes://today")
        await client.listPrompts()
        with pytest.raises(MCPError):
            await client.request("own/method")
    assert [span.attributes["gen_ai.prompt.name"] for span in both("prompts/get greet")] == ["greet"] * 2
    assert [span.attributes["mcp.resource.uri"] for span in both("resources/read")] == ["notes://today"] * 2
    assert all("gen_ai.operation.name" not in span.attributes for span in both("prompts/list"))
    assert [span.attributes["error.type"] for span in both("own/method")] == ["-32601"] * 2


async def test_each_way_to_fail_has_its_error_type(server):
    async with client_of(server) as client:
        await client.callTool("fail", {})
        await client.callTool("work", {"password": 1})
        with pytest.raises(MCPError):
            await client.callTool("absent", {})
        with pytest.raises(MCPError):
            await client.callTool("hang", {}, timeout=50)
        await harness.eventually(lambda: named("tools/call hang", SpanKind.SERVER), "the cancellation")
        failed = {name: both(f"tools/call {name}") for name in ("fail", "work", "absent", "hang")}
        exporter.clear()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(client.callTool("hang", {}), 0.05)
        with pytest.raises(MCPError):
            await client.callTool("hang", {"unwritable": print})
    assert {name: [span.attributes["error.type"] for span in spans] for name, spans in failed.items()} == {
        "fail": ["tool_error", "tool_error"],
        "work": ["tool_error", "tool_error"],
        "absent": ["-32602", "-32602"],
        "hang": ["timeout", "cancelled"],
    }
    assert {span.status.status_code for spans in failed.values() for span in spans} == {StatusCode.ERROR}
    for span in failed["absent"]:
        assert span.attributes["rpc.response.status_code"] == "-32602" and "absent" in span.status.description
    assert [span.attributes["error.type"] for span in named("tools/call hang")] == [
        "cancelled",
        "invalid_parameters",
    ]


async def test_a_pools_span_names_the_tool_as_its_server_does(server):
    async with (
        server,
        MCPClientPool({"servers": [{"name": "own", "config": await server.startInMemory()}]}) as pool,
    ):
        await pool.callTool("own_work", {"password": ""})
        with pytest.raises(MCPError):
            await pool.callTool("own_absent", {})
    assert both("tools/call work")[0].attributes["gen_ai.tool.name"] == "work"
    assert named("tools/call own_absent")[0].attributes["error.type"] == "tool_not_found"


async def test_tracing_costs_no_extra_listing_and_a_callers_own_context_wins(server):
    own = {"traceparent": f"00-{1:032x}-{2:016x}-01"}
    policy = {"approve": lambda _: True}
    async with client_of(server, protocolVersion=ERAS[0], policy=policy) as client:
        for meta in (None, None, own):
            await client.callTool("work", {"password": ""}, meta=meta)
    assert len(named("tools/list", SpanKind.SERVER)) == 1
    assert named("tools/call work", SpanKind.SERVER)[-1].parent.span_id == 2


@pytest.mark.parametrize("through_gateway", [False, True])
def test_the_context_reaches_a_server_in_another_process(tmp_path, through_gateway):
    gateway = {
        "command": str(harness.COMMAND),
        "args": ["serve", "--mcp", str(configure(tmp_path, {"node": NODE_SERVER}))],
    }
    config, tool = (gateway, "node_where") if through_gateway else (NODE_SERVER, "where")
    token = context.attach(baggage.set_baggage("tenant", "acme"))
    try:
        with sync.MCPClient(MCPClientOptions("peer", config)) as client:
            seen = client.callTool(tool, {}).structuredContent
    finally:
        context.detach(token)
    [span] = named(f"tools/call {tool}")
    assert (int(seen["traceId"], 16), int(seen["spanId"], 16)) == (
        span.context.trace_id,
        span.context.span_id,
    )
    assert seen["tenant"] == "acme"
    assert span.attributes["network.transport"] == seen["attributes"]["network.transport"] == "pipe"


async def test_an_interop_endpoint_is_traced_too():
    endpoint = create_server_endpoint(StdioServerConfig("peer", **NODE_SERVER))
    await endpoint.open()
    seen = (await endpoint.invoke("where", {})).structured_content
    await endpoint.close()
    assert int(seen["spanId"], 16) == named("tools/call where")[0].context.span_id


async def test_the_official_clients_span_is_the_parent_of_ours(server):
    async with server, mcp.Client(await server.startHttp()) as client:
        with tracer.start_as_current_span("agent") as agent:
            await client.call_tool("work", {"password": ""})
    [serving] = named("tools/call work", SpanKind.SERVER)
    assert serving.parent.is_remote and serving.context.trace_id == agent.get_span_context().trace_id


def test_the_web_requests_span_is_a_link_if_the_client_sent_a_context_and_else_the_parent(server):
    from starlette.testclient import TestClient

    mounted = server.asgi(allowedHosts=["testserver"])

    async def app(scope, receive, send):
        with tracer.start_as_current_span("POST"):
            await mounted(scope, receive, send)

    message, headers = stateless(call("work", {"password": ""}))
    for meta in ({}, {"traceparent": f"00-{1:032x}-{2:016x}-01"}):
        message["params"]["_meta"] |= meta
        assert TestClient(app).post("/", json=message, headers=headers).status_code == 200
    (alone, joined), posts = named("tools/call work", SpanKind.SERVER), named("POST", SpanKind.INTERNAL)
    assert (alone.parent, list(alone.links)) == (posts[0].context, [])
    assert (joined.parent.span_id, [link.context for link in joined.links]) == (2, [posts[1].context])


def test_arguments_and_results_are_recorded_when_asked_for():
    program = """
import asyncio, json
from tracing.test_spans import *

async def main():
    trace.set_tracer_provider(provider)
    server = MCPServer("own")
    server.tool("double")(lambda n: 2 * n)
    async with client_of(server) as client:
        await client.callTool("double", {"n": 21})
    print(json.dumps([dict(span.attributes) for span in both("tools/call double")]))

asyncio.run(main())
"""
    asked = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    calling, serving = json.loads(harness.run_python(program, env=asked).stdout)
    for attributes in (calling, serving):
        assert json.loads(attributes["gen_ai.tool.call.arguments"]) == {"n": 21}
        assert json.loads(attributes["gen_ai.tool.call.result"])["content"][0]["text"] == "42"
