"""A caller's context variables and `meta` reach the callbacks that its call causes, and no others."""

import asyncio
from contextvars import ContextVar

import pytest
from hosting.test_python import ERAS, FORM
from indusagi_mcp import MCPClient, MCPClientOptions, MCPRequestContext, MCPServer, sync

caller = ContextVar("caller", default=None)
STEPS = ["beforeCall", "approve", "question", "progress", "afterCall"]


@pytest.fixture
async def url():
    async with MCPServer("own") as server:

        @server.tool
        async def ask(name: str, context: MCPRequestContext) -> str:
            await context.elicit({**FORM, "message": name})
            context.progress(1, message=name)
            return str(caller.get())

        yield await server.startHttp()


def watching(url, seen, **options):
    """Options whose callbacks note whose call they are about, and whose variable they see."""

    def note(step, name, answer=None):
        seen.setdefault(name, []).append((step, caller.get()))
        return answer

    async def before(call):
        note("beforeCall", call["meta"]["name"])
        caller.set("a hook")

    return MCPClientOptions(
        "own",
        {"url": url},
        hooks={"beforeCall": before, "afterCall": lambda call: note("afterCall", call["meta"]["name"])},
        policy={"approve": lambda call: note("approve", call["meta"]["name"], True)},
        onElicitation=lambda request: note("question", request.message, {"action": "decline"}),
        onProgress=lambda progress: note("progress", progress.message),
        **options,
    )


@pytest.mark.parametrize("era", ERAS)
async def test_concurrent_callers_each_see_their_own(url, era):
    seen, names = {}, ["first", "second", "third"]
    async with MCPClient(watching(url, seen, protocolVersion=era)) as client:

        async def call(name):
            caller.set(name)
            result = await client.callTool("ask", {"name": name}, meta={"name": name})
            return caller.get(), result.content[0]["text"]

        assert await asyncio.gather(*map(call, names)) == [(name, "None") for name in names]
    assert seen == {name: [(step, name) for step in STEPS] for name in names}


async def test_a_blocking_callers_reach_its_async_callbacks_too(url):
    def call():
        caller.set("blocking")
        with sync.MCPClient(watching(url, seen)) as client:
            client.callTool("ask", {"name": "blocking"}, meta={"name": "blocking"})

    seen = {}
    await asyncio.to_thread(call)
    assert seen == {"blocking": [(step, "blocking") for step in STEPS]}
