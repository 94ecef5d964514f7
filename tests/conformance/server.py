"""The server that the conformance suite examines: `server.py PORT`. It uses the public API alone."""

import asyncio
import base64
import io
import json
import struct
import sys
import wave
import zlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from indusagi_mcp import MCPRequestContext, MCPServer, MCPServerOptions

Object = dict[str, Any]
Body = Callable[[Object, MCPRequestContext], Awaitable[object]]

STRING = {"type": "string"}
ROUNDS = "test_input_required_result_"

server = MCPServer(MCPServerOptions(name="conformance", tools=[]))


def one_pixel() -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"\0\xff\0\0")
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def silence() -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return file.getvalue()


IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(one_pixel()).decode()}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": base64.b64encode(silence()).decode()}


def embedded(uri: str) -> Object:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def strings(*names: str) -> Object:
    return {"type": "object", "properties": dict.fromkeys(names, STRING), "required": list(names)}


def form(message: str, **fields: Object) -> Object:
    return {"message": message, "requestedSchema": {"type": "object", "properties": fields}}


def conversation(text: str) -> Object:
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}], "maxTokens": 100}


def tool(name: str, parameters: Object | None = None) -> Callable[[Body], Body]:
    def add(body: Body) -> Body:
        async def execute(
            _id: str, arguments: Object, _signal: object, _update: object, context: Any
        ) -> object:
            return await body(arguments, context)

        server.addTool(
            {"name": name, "description": f"The fixture {name}", "parameters": parameters, "execute": execute}
        )
        return body

    return add


def constant(name: str, *content: object, parameters: Object | None = None) -> None:
    @tool(name, parameters)
    async def give(_arguments: Object, _context: MCPRequestContext) -> Object:
        return {"content": content}


def prompt(name: str, get: Callable[..., object], *arguments: str) -> None:
    declared = [{"name": argument, "required": True} for argument in arguments]
    server.addPrompt({"name": name, "description": f"The fixture {name}", "arguments": declared}, get)


constant("test_simple_text", "This is a simple text response for testing.")
constant("test_image_content", IMAGE)
constant("test_audio_content", AUDIO)
constant("test_embedded_resource", embedded("test://embedded-resource"))
constant("test_multiple_content_types", "Three kinds:", IMAGE, embedded("test://mixed-content-resource"))
constant(
    "test_custom_header",
    "Routed.",
    parameters={"properties": {"region": {**STRING, "x-mcp-header": "Region"}}},
)
constant(
    "json_schema_2020_12_tool",
    "Reached.",
    parameters={
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", **strings("street", "city")}},
        "properties": {
            **strings("name", "phone", "email")["properties"],
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {**STRING, "enum": ["phone", "email"]},
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
)


@tool("test_error_handling")
async def fail(_: Object, context: MCPRequestContext) -> str:
    raise RuntimeError("this tool always fails")


@tool("test_tool_with_progress")
async def report(_: Object, context: MCPRequestContext) -> str:
    for done in (0, 50, 100):
        context.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Finished."


@tool("test_tool_with_logging")
@tool("test_logging_tool")
async def log(_: Object, context: MCPRequestContext) -> str:
    for step in ("started", "processing data", "completed"):
        context.log("info", f"Tool {step}")
        await asyncio.sleep(0.05)
    return "Finished."


@tool("test_sampling", strings("prompt"))
@tool("test_missing_capability")
@tool(ROUNDS + "sampling")
async def sample(arguments: Object, context: MCPRequestContext) -> str:
    question = conversation(arguments.get("prompt", "What is the capital of France?"))
    answer = await context.sample(question, key="capital_question")
    return f"LLM response: {answer['content']['text']}"


@tool("test_elicitation", strings("message"))
async def elicit(arguments: Object, context: MCPRequestContext) -> Object:
    return await context.elicit(
        {"message": arguments["message"], "requestedSchema": strings("username", "email")}
    )


@tool("test_elicitation_sep1034_defaults")
async def elicit_defaults(_: Object, context: MCPRequestContext) -> Object:
    return await context.elicit(
        form(
            "Check these",
            name={**STRING, "default": "John Doe"},
            age={"type": "integer", "default": 30},
            score={"type": "number", "default": 95.5},
            status={**STRING, "enum": ["active", "inactive", "pending"], "default": "active"},
            verified={"type": "boolean", "default": True},
        )
    )


@tool("test_elicitation_sep1330_enums")
async def elicit_choices(_: Object, context: MCPRequestContext) -> Object:
    plain = {**STRING, "enum": [f"option{number}" for number in (1, 2, 3)]}
    titled = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]
    return await context.elicit(
        form(
            "Choose",
            untitledSingle=plain,
            titledSingle={**STRING, "oneOf": titled},
            legacyEnum={**STRING, "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
            untitledMulti={"type": "array", "items": plain},
            titledMulti={"type": "array", "items": {"anyOf": titled}},
        )
    )


@tool("test_streaming_elicitation")
@tool(ROUNDS + "elicitation")
async def greet(_: Object, context: MCPRequestContext) -> str:
    answer = await context.elicit(form("What is your name?", name=STRING), key="user_name")
    return f"Hello, {answer['content']['name']}!"


@tool(ROUNDS + "list_roots")
async def list_roots(_: Object, context: MCPRequestContext) -> Object:
    return await context.listRoots(key="client_roots")


@tool(ROUNDS + "request_state")
@tool(ROUNDS + "tampered_state")
async def confirm(_: Object, context: MCPRequestContext) -> str:
    answer = await context.elicit(form("Please confirm", ok={"type": "boolean"}), key="confirm")
    return f"state-ok: {answer['action']}"


@tool(ROUNDS + "multiple_inputs")
@tool(ROUNDS + "capabilities")
async def ask_what_can_be_asked(_: Object, context: MCPRequestContext) -> list[Object]:
    questions: list[Object] = [
        {"kind": "elicitation", "key": "user_name", "params": form("What is your name?", name=STRING)},
        {"kind": "sampling", "key": "greeting", "params": conversation("Generate a greeting")},
        {"kind": "roots", "key": "client_roots"},
    ]
    return await context.ask([question for question in questions if question["kind"] in context.capabilities])


@tool(ROUNDS + "multi_round")
async def interview(_: Object, context: MCPRequestContext) -> str:
    name = await context.elicit(form("Step 1: What is your name?", name=STRING), key="step1")
    color = await context.elicit(form("Step 2: What is your favorite color?", color=STRING), key="step2")
    return f"{name['content']['name']} likes {color['content']['color']}"


@tool("test_trigger_tool_change")
async def toggle_tool(_: Object, context: MCPRequestContext) -> str:
    if not server.removeTool("transient"):
        constant("transient", "Here for now.")
    return "Changed."


@tool("test_trigger_prompt_change")
async def toggle_prompt(_: Object, context: MCPRequestContext) -> str:
    if not server.removePrompt("transient"):
        prompt("transient", lambda _: "Here for now.")
    return "Changed."


@server.tool(description="Closes its stream in mid-call")
async def test_reconnection(context: MCPRequestContext) -> str:
    context.closeStream()
    await asyncio.sleep(0.05)
    return "Resumed."


@server.tool("greet", description="Never a task")
async def say_hello(name: str) -> str:
    return f"Hello, {name}!"


@server.tool(description="Takes its time", taskSupport="optional")
async def slow_compute(seconds: float, label: str = "") -> str:
    await asyncio.sleep(seconds)
    return f"Computed {label}."


@server.tool(description="Fails as a tool", taskSupport="required")
async def failing_job() -> str:
    raise RuntimeError("this job always fails")


@server.tool(description="Needs a capability that the suite lacks, a JSON-RPC error", taskSupport="optional")
async def protocol_error_job(context: MCPRequestContext) -> Object:
    return await context.listRoots()


@server.tool(description="Asks from within its task", taskSupport="optional")
async def confirm_delete(filename: str, context: MCPRequestContext) -> str:
    answer = await context.elicit(form(f"Delete {filename}?", confirm={"type": "boolean"}))
    return f"{filename}: {answer['action']}"


@server.tool(description="Asks two things at once", taskSupport="optional")
async def multi_input(context: MCPRequestContext) -> list[Object]:
    return list(
        await asyncio.gather(*(context.elicit(form(f"{who} name?", name=STRING)) for who in ("Your", "Its")))
    )


@server.tool(description="Asks, and then becomes a task")
async def test_tool_with_task(context: MCPRequestContext) -> str:
    answer = await context.elicit(form("What is your name?", name=STRING), key="user_name")
    context.startTask()
    return f"Hello, {answer['content']['name']}!"


async def prompt_after_asking(_: Object, context: MCPRequestContext) -> str:
    answer = await context.elicit(
        form("What context should the prompt use?", context=STRING), key="user_context"
    )
    return f"Use this context: {answer['content']['context']}"


prompt("test_simple_prompt", lambda _: "This is a simple prompt for testing.")
prompt(
    "test_prompt_with_arguments",
    "Prompt with arguments: arg1='{arg1}', arg2='{arg2}'".format_map,
    "arg1",
    "arg2",
)
prompt(
    "test_prompt_with_embedded_resource",
    lambda given: [embedded(given["resourceUri"]), "Read it."],
    "resourceUri",
)
prompt("test_prompt_with_image", lambda _: [IMAGE, "Describe it."])
prompt(ROUNDS + "prompt", prompt_after_asking)

server.addResource(
    {"uri": "test://static-text", "description": "Text", "mimeType": "text/plain"}, lambda *_: "Static text."
)
server.addResource(
    {"uri": "test://static-binary", "description": "A pixel", "mimeType": "image/png"}, lambda *_: one_pixel()
)
server.addResource(
    {"uri": "test://watched-resource", "description": "For subscribers"}, lambda *_: "Watched."
)
server.addResource(
    {"uriTemplate": "test://template/{id}/data", "description": "Data by id", "mimeType": "application/json"},
    lambda _uri, variables: json.dumps({"id": variables["id"], "data": f"Data for ID: {variables['id']}"}),
)
server.addSkill(Path(__file__).with_name("tea"))
server.setCompletionHandler(
    lambda request: [
        word for word in ("test", "testing", "paris") if word.startswith(request["argument"]["value"])
    ]
)


async def main() -> None:
    print(await server.startHttp(port=int(sys.argv[1])), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
