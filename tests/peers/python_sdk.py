"""A server on the official Python SDK: `python_sdk.py stdio|http`. README.md lists what it offers."""

import json
import os
import socket
import sys
import threading
import warnings
from typing import Annotated, Any, Literal

import anyio
import mcp_types as types
import uvicorn
from mcp.server.mcpserver import (
    Context,
    Elicit,
    ElicitationResult,
    ListRoots,
    MCPServer,
    Resolve,
    Sample,
)
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

# Logging, sampling and roots are deprecated, and still have to work.
warnings.simplefilter("ignore")

server = MCPServer("python-sdk", version="1.2.3", instructions="Call echo first.", log_level="ERROR")
sleeps: dict[str, str] = {}


class Sum(BaseModel):
    sum: float


class Person(BaseModel):
    name: str
    age: int = 30


class Address(BaseModel):
    city: str
    postcode: str | None = None


class Order(BaseModel):
    item: str = Field(description="What to send")
    quantity: int = Field(1, ge=1)
    speed: Literal["standard", "express"] = "standard"
    address: Address


@server.tool(structured_output=False)
async def echo(message: str) -> str:
    """Returns the message."""
    return message


@server.tool(title="Add numbers", annotations=types.ToolAnnotations(read_only_hint=True))
async def add(a: float, b: float) -> Sum:
    """Adds two numbers."""
    return Sum(sum=a + b)


@server.tool()
async def place(order: Order) -> Order:
    """Returns the order with its defaults. Its schemas have the `$defs` and `anyOf` that pydantic makes."""
    return order


@server.tool(structured_output=False)
async def fail() -> str:
    """Always fails."""
    raise ToolError("it broke")


@server.tool(structured_output=False)
async def sleep(seconds: float, label: str = "") -> str:
    """Waits."""
    sleeps[label] = "running"
    try:
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        sleeps[label] = "cancelled"
        raise
    sleeps[label] = "finished"
    return "slept"


@server.tool(structured_output=False)
async def count(ctx: Context, steps: int, pause: float = 0) -> str:
    """Reports progress."""
    for step in range(1, steps + 1):
        await ctx.report_progress(step, steps, f"step {step}")
        await anyio.sleep(pause)
    return "counted"


@server.tool(structured_output=False)
async def log(ctx: Context) -> str:
    """Logs at three levels."""
    await ctx.debug("peer debug")
    await ctx.warning("peer warning")
    await ctx.error("peer error")
    return "logged"


async def ask_person() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


async def ask_model() -> Sample:
    question = types.SamplingMessage(role="user", content=types.TextContent(text="Say hello."))
    return Sample([question], max_tokens=20)


async def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool(structured_output=False)
async def elicit(answer: Annotated[ElicitationResult[Person], Resolve(ask_person)]) -> str:
    """Asks the user."""
    content = {"content": answer.data.model_dump(exclude_unset=True)} if answer.action == "accept" else {}
    return json.dumps({"action": answer.action, **content})


@server.tool(structured_output=False)
async def sample(answer: Annotated[types.CreateMessageResult, Resolve(ask_model)]) -> str:
    """Asks the model."""
    return answer.model_dump_json(by_alias=True, exclude_none=True)


@server.tool(structured_output=False)
async def roots(answer: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
    """Asks for the roots."""
    return answer.model_dump_json(by_alias=True, exclude_none=True)


@server.tool(structured_output=False)
async def change(ctx: Context, name: str) -> str:
    """Adds a tool, a resource and a prompt."""

    def added() -> str:
        return name

    server.add_tool(added, name, structured_output=False)
    server.resource(f"note://{name}", name=name)(added)
    server.prompt(name)(added)
    await ctx.notify_tools_changed()
    await ctx.notify_resources_changed()
    await ctx.notify_prompts_changed()
    return "changed"


@server.tool(structured_output=False)
async def touch(ctx: Context, uri: str) -> str:
    """Announces a change to a resource."""
    await ctx.notify_resource_updated(uri)
    return "touched"


@server.tool(structured_output=False)
async def inspect(
    ctx: Context, region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = ""
) -> str:
    """Tells what the server saw."""
    declared = ctx.client_capabilities or types.ClientCapabilities()
    seen = {
        "headers": dict(ctx.headers or {}),
        "meta": (ctx.request_context.params or {}).get("_meta", {}),
        "capabilities": declared.model_dump(by_alias=True, exclude_none=True),
        "sleeps": sleeps,
        "pid": os.getpid(),
    }
    return json.dumps(seen)


@server.tool(name="exit", structured_output=False)
async def exit_now() -> str:
    """Ends the process."""
    print("the peer was told to exit", file=sys.stderr, flush=True)
    os._exit(3)


@server.resource("note://greeting", name="greeting", mime_type="text/plain")
async def greeting() -> str:
    return "Hello."


@server.resource("note://bytes", name="bytes", mime_type="application/octet-stream")
async def some_bytes() -> bytes:
    return bytes([0, 1, 255])


@server.resource("note://users/{name}", name="user", mime_type="text/plain")
async def user(name: str) -> str:
    return f"This is {name}."


@server.prompt()
async def greet(name: str) -> str:
    """Greets someone."""
    return f"Greet {name}."


@server.completion()
async def complete(_ref: Any, argument: types.CompletionArgument, _context: Any) -> types.Completion:
    names = ["Ada", "Alan", "Grace"]
    return types.Completion(values=[name for name in names if name.startswith(argument.value)])


def exit_with_stdin() -> None:
    """The harness holds the other end, so the server ends even when the tests are killed."""
    sys.stdin.read()
    os._exit(0)


def serve_http() -> None:
    threading.Thread(target=exit_with_stdin, daemon=True).start()
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])


if __name__ == "__main__":
    serve_http() if sys.argv[1] == "http" else server.run("stdio")
