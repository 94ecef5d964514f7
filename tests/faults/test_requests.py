"""Deadlines, cancellation, lists, and questions from the server."""

import time

import pytest
from faults.calls import TRANSPORTS, echoes, marks, names, run, text, tool
from faults.faulty import on
from harness import wait_for

QUESTION = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}}


def test_listings_that_a_server_lacks_are_empty_and_no_fault(every_host, faulty):
    server = faulty("stdio", on("prompts/list", ["error", -32601]), capabilities={"tools": {}, "prompts": {}})
    client = every_host.connect(server.config, reconnect=True)
    assert client.call("listResources") == client.call("listPrompts") == []
    assert echoes(client)
    assert "resources/list" not in server.methods() and len(server.pids()) == 1


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_request_from_the_server_is_answered_even_with_no_handler(host, faulty, transport):
    server = faulty(transport)
    client = host.connect(server.config)

    def answer(*question):
        return run(client, ["ask", *question], ["tell"]).result()["structuredContent"]

    assert server.received("initialize")[0]["params"]["capabilities"] == {}
    assert answer("ping")["result"] == {}
    assert answer("elicitation/create", QUESTION)["result"] == {"action": "decline"}
    assert (
        answer("sampling/createMessage")["error"]["code"] == answer("novel/method")["error"]["code"] == -32601
    )


def test_a_waiting_handler_blocks_no_other_call_and_stops_its_calls_clock(every_host, faulty):
    client = every_host.connect(faulty().config, handles=["elicitation"])
    call = run(client, ["ask", "elicitation/create", QUESTION], ["tell"], timeout=1000)
    request = client.request("elicitation")
    assert echoes(client)
    time.sleep(1.2)
    request.respond({"action": "accept", "content": {"name": "x"}})
    assert call.result()["structuredContent"]["result"]["content"] == {"name": "x"}


def test_a_crash_withdraws_the_question_that_the_server_was_asking(every_host, faulty):
    client = every_host.connect(faulty().config, handles=["elicitation"])
    asking = run(client, ["ask", "elicitation/create", QUESTION])
    request = client.request("elicitation")
    run(client, ["exit", 1])
    request.wait_until_withdrawn()
    assert asking.failure().code == "NOT_CONNECTED"


def test_progress_restarts_the_timeout_up_to_a_total(host, faulty):
    client = host.connect(faulty().config, timeout=1000, connectTimeout=60_000)
    working = [["progress", 1], ["sleep", 0.05]]
    finishes = run(client, ["repeat", 30, working], ["text", "done"])
    endless = run(client, ["repeat", None, working], maxTotalTimeout=1500)
    silent = run(client, ["hang"])
    assert text(finishes) == "done"
    assert (endless.failure().code, endless.failure().details["limit"]) == ("TIMEOUT", "maxTotalTimeout")
    assert (silent.failure().details["limit"], silent.failure().details["outcome"]) == ("timeout", "unknown")


def test_chatter_that_is_not_progress_does_not_hold_off_the_timeout(host, faulty):
    client = host.connect(faulty(record=False).config)
    chatter = [
        "repeat",
        None,
        [["ask", "ping"], ["notify", "notifications/message", {"level": "info", "data": ""}]],
    ]
    assert run(client, chatter, timeout=300).failure().details["limit"] == "timeout"


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ending", ["cancel", "timeout"])
def test_a_call_given_up_is_cancelled_on_the_server_and_its_late_reply_ignored(
    every_host, faulty, tmp_path, transport, ending
):
    server = faulty(transport)
    client = every_host.connect(server.config)
    steps = [["gate", str(tmp_path / "go")], ["mark", "replying"], ["text", "late"]]
    call = run(client, *steps, timeout=300 if ending == "timeout" else 60_000)
    [sent] = wait_for(lambda: server.received("tools/call"))
    if ending == "cancel":
        call.cancel()
    assert call.failure().code == ("CANCELLED" if ending == "cancel" else "TIMEOUT")
    [notice] = wait_for(lambda: server.received("notifications/cancelled"))
    assert notice["params"]["requestId"] == sent["id"]
    (tmp_path / "go").touch()
    wait_for(lambda: "replying" in marks(server))
    assert echoes(client) and "error" in call.outcome()


def test_stateless_http_cancels_by_closing_the_response(host, faulty):
    server = faulty("http", era="stateless")
    client = host.connect(server.config)
    call = run(client, ["progress", 1], ["hang"])
    wait_for(lambda: server.received("tools/call"))
    call.cancel()
    assert wait_for(lambda: server.events("hangup"))[0]["method"] == "tools/call"
    assert echoes(client) and not server.received("notifications/cancelled")


def test_a_server_that_crashes_on_a_cancellation_is_restarted(host, faulty):
    server = faulty("stdio", on("notifications/cancelled", ["exit", 1]))
    client = host.connect(server.config, reconnect=True)
    assert run(client, ["hang"], timeout=100).failure().code == "TIMEOUT"
    client.event("stateChanged", {"state": "reconnecting"})
    assert echoes(client)


def page(cursor, tools, following):
    return on(
        "tools/list",
        ["result", {"tools": [*map(tool, tools)], "nextCursor": following}],
        where={"cursor": cursor},
    )


def test_paging_follows_an_empty_cursor_drops_duplicates_and_stops_on_a_repeat(host, faulty):
    server = faulty(
        "stdio", page(None, "ab", ""), page("", "bc", "x"), page("x", "", "y"), page("y", "d", "x")
    )
    assert names(host.connect(server.config).call("listTools")) == list("abcd")
    assert len(server.received("tools/list")) == 4


@pytest.mark.parametrize("era", ["handshake", "stateless"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_change_of_tools_is_an_event_and_outdates_the_list(every_host, faulty, transport, era):
    server = faulty(transport, era=era)
    client = every_host.connect(server.config)
    if (transport, era) != ("stdio", "handshake"):
        wait_for(lambda: "listening" in marks(server))
    assert names(client.call("listTools")) == names(client.call("listTools")) == ["echo", "run"]
    assert len(server.received("tools/list")) == 1
    run(client, ["reply"], ["tools", [tool("new")]], ["announce", "notifications/tools/list_changed"])
    client.event("toolListChanged")
    assert names(client.call("listTools")) == ["new"]


def test_output_is_validated_only_on_request_in_draft_7_too_and_never_for_errors(host, faulty):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"pair": {"items": [{"type": "integer"}]}},
        "required": ["pair"],
    }
    server = faulty(tools=[tool("run", outputSchema=schema)])
    good, bad = ({"content": [], "structuredContent": {"pair": [first]}} for first in (1, "one"))
    assert run(host.connect(server.config), ["result", bad]).result() == bad
    strict = host.connect(server.config, validateOutput=True)
    assert run(strict, ["result", good]).result() == good
    assert "outputSchema" in run(strict, ["result", bad]).failure().message
    assert run(strict, ["result", {"content": [], "isError": True}]).result()["isError"]


def test_a_protocol_error_keeps_the_servers_words_and_the_connection(every_host, faulty):
    client = every_host.connect(faulty().config)
    failure = run(client, ["error", -32050, "quota used up", {"retry": 5}]).failure()
    assert (failure.code, failure.message) == ("SERVER_ERROR", "quota used up")
    assert (failure.details["code"], failure.details["data"]) == (-32050, {"retry": 5})
    assert run(client, ["error", -32602, "Unknown tool"]).failure().code == "INVALID_PARAMETERS"
    assert client.fail("callTool", name="absent", arguments={}).code == "TOOL_NOT_FOUND"
    assert echoes(client)
