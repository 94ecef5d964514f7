"""Shorthand for calling the faulty server through a driver, and for watching the driver's process."""

import re
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from harness import alive, wait_for

MIB = 1 << 20
TRANSPORTS = ["stdio", "http", "sse"]
# The text around a tool result's one string, for a `raw` step.
REPLY_START = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'
REPLY_END = '"}]}}'


def run(client, *steps, **options):
    """Starts a call that makes the server take `steps`."""
    return client.start("callTool", name="run", arguments={"steps": steps}, **options)


def text(call):
    return call.result()["content"][0]["text"]


def echoes(client, value="alive"):
    return client.call("callTool", name="echo", arguments={"value": value})["structuredContent"] == {
        "value": value
    }


def names(items):
    return [item["name"] for item in items]


def tool(name, **members):
    return {"name": name, "inputSchema": {"type": "object"}, **members}


def marks(server):
    return [event["label"] for event in server.events("mark")]


def requests(server, verb):
    return [event for event in server.events("request") if event["verb"] == verb]


def headers_of(server, method):
    return [
        event["headers"] for event in server.events("message") if event["message"].get("method") == method
    ]


def wait_until_ended(server, timeout=60):
    wait_for(lambda: not any(map(alive, server.pids())), "the server's processes to end", timeout)


def peak_memory(driver):
    if sys.platform != "linux":
        pytest.skip("only Linux reports a process's peak memory")
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text())[1]) << 10


def descriptors(driver):
    return psutil.Process(driver.pid).num_fds()


def valgrind():
    """The prefix that runs a program under valgrind. The runtime's thread is never joined, so its
    blocks count as possibly lost, which is no error here."""
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    kinds = "definite,indirect"
    leaks = ["--leak-check=full", f"--show-leak-kinds={kinds}", f"--errors-for-leak-kinds={kinds}"]
    return ["valgrind", "--quiet", "--error-exitcode=99", *leaks]
