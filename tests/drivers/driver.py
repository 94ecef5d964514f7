"""The asyncio API behind the line protocol of README.md."""

import asyncio
import dataclasses
import itertools
import json
import sys
import traceback
from functools import partial
from typing import Any

import indusagi_mcp as mcp

# Each method's positional parameters, by their names in the protocol.
POSITIONAL = {
    "callTool": ["name", "arguments"],
    "startTask": ["name", "arguments"],
    "getTask": ["taskId"],
    "getTaskResult": ["taskId"],
    "cancelTask": ["taskId"],
    "getPrompt": ["name", "arguments"],
    "readResource": ["uri"],
    "subscribeResource": ["uri"],
    "unsubscribeResource": ["uri"],
    "complete": ["ref", "argument", "context"],
    "request": ["method", "params"],
    "removeServer": ["name"],
    "reload": ["servers"],
}
QUESTIONS = {"elicitation": "onElicitation", "sampling": "onSampling"}
LISTS = ("toolListChanged", "resourceListChanged", "promptListChanged")

numbers = itertools.count(1)
objects: dict[int, Any] = {}
calls: dict[int, asyncio.Task[Any]] = {}
requests: dict[int, asyncio.Future[Any]] = {}


def plain(value: Any) -> Any:
    if isinstance(value, mcp.MCPError):
        return value.toJSON()
    if not dataclasses.is_dataclass(value):
        return str(value)
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"_meta" if name == "meta" else name: each for name, each in fields.items() if each is not None}


def say(**message: Any) -> None:
    print(json.dumps(message, default=plain), flush=True)


def tell(source: int, kind: str, params: Any = None) -> None:
    say(source=source, told={"type": kind, "params": params or {}})


async def ask(source: int, kind: str, params: Any) -> Any:
    number = next(numbers)
    requests[number] = asyncio.get_running_loop().create_future()
    say(source=source, request=number, asked={"type": kind, "params": params})
    try:
        answer = await requests[number]
    except asyncio.CancelledError:
        say(withdrawn=number)
        raise
    finally:
        del requests[number]
    if "error" in answer:
        raise RuntimeError(answer["error"]["message"])
    return answer["result"]


def with_handlers(source: int, options: dict[str, Any], by_setter: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each kind of event goes to its own handler if the options ask for one, and else to `onEvent`."""
    handles = set(options.pop("handles", ()))
    options |= {QUESTIONS[kind]: partial(ask, source, kind) for kind in handles & QUESTIONS.keys()}
    if "embed" in handles:
        options["embed"] = lambda texts: ask(source, "embed", {"texts": texts})
    if "log" in handles:
        options["logger"] = partial(tell, source, "log")
    if "progress" in handles or options.get("enableProgressTracking"):
        options["onProgress"] = partial(tell, source, "progress")
    taken = {"progress", *by_setter, *handles}
    options["onEvent"] = lambda event: event["type"] in taken or tell(source, event["type"], event["params"])
    return options | {"handles": list(handles - {"log", "progress", "embed", *QUESTIONS})}


def keep(number: int, created: object) -> dict[str, int]:
    objects[number] = created
    return {"handle": number}


def new_client(options: dict[str, Any]) -> dict[str, int]:
    number = next(numbers)
    client = mcp.MCPClient(with_handlers(number, options, ("resourceUpdated", *LISTS)))
    client.setResourceUpdatedHandler(partial(tell, number, "resourceUpdated"))
    client.setToolListChangedHandler(partial(tell, number, "toolListChanged"))
    client.setResourceListChangedHandler(partial(tell, number, "resourceListChanged"))
    client.setPromptListChangedHandler(partial(tell, number, "promptListChanged"))
    return keep(number, client)


async def run(source: int, operation: str, params: dict[str, Any]) -> Any:
    target: Any = objects.get(source)
    match operation:
        case "newClient":
            return new_client(params)
        case "newPool":
            number = next(numbers)
            return keep(number, mcp.MCPClientPool(with_handlers(number, params)))
        case "loadMCPConfig":
            return mcp.loadMCPConfig(params["path"])
        case "getClient":
            return (client := target.getClient(params["name"])) and keep(next(numbers), client)
        case "getFailures":
            return target.getFailures()
        case "isConnected":
            return target.isConnected(params["name"]) if params else target.connected
        case "getState":
            facts = ("state", "protocolVersion", "serverInfo", "capabilities", "instructions")
            return {name: getattr(target, name) for name in facts}
        case "setRoots":
            return await target.setRoots([mcp.MCPRoot(**root) for root in params["roots"]])
        case "addServer":
            return await target.addServer(params)
    positional = [params.pop(name, None) for name in POSITIONAL.get(operation, [])]
    if params.pop("progress", False):
        params["onProgress"] = partial(tell, source, "progress")
    return await getattr(target, operation)(*positional, **params)


def report(id: int, call: asyncio.Task[Any]) -> None:
    del calls[id]
    if call.cancelled():
        say(id=id, error={"code": "CANCELLED", "message": "the task was cancelled"})
    elif (error := call.exception()) is None:
        say(id=id, result=call.result())
    elif isinstance(error, mcp.MCPError):
        say(id=id, error=error)
    else:
        say(
            id=id, error={"code": type(error).__name__, "message": "".join(traceback.format_exception(error))}
        )


async def main() -> None:
    lines = asyncio.StreamReader(limit=1 << 30)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        id, target, operation, params = line.decode().split(" ", 3)
        if operation == "cancel":
            if call := calls.get(int(target)):
                call.cancel()
        elif operation == "respond":
            if (request := requests.get(int(target))) and not request.done():
                request.set_result(json.loads(params))
        else:
            call = calls[int(id)] = asyncio.create_task(run(int(target), operation, json.loads(params)))
            call.add_done_callback(partial(report, int(id)))


asyncio.run(main())
