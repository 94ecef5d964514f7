"""Output that is noisy, huge, broken or oddly encoded."""

import json

import pytest
from faults.calls import MIB, REPLY_END, REPLY_START, TRANSPORTS, echoes, names, run, text, tool
from faults.faulty import on


def test_banners_and_log_lines_on_stdout_are_skipped(every_host, faulty):
    noise = ["write", "Server v1 \udcff ready\r\n\n", '{"level":"info","id":3,"msg":"hi"}\n', "[1]\n42\n{\n"]
    client = every_host.connect(faulty("stdio", on("start", noise)).config)
    assert text(run(client, noise, ["write", REPLY_START, "crlf", REPLY_END, "\r\n"])) == "crlf"


def test_skipped_output_is_quoted_when_the_handshake_never_comes(host, faulty):
    server = faulty("stdio", on("start", ["raw", "Press enter to accept the licence"], ["hang"]))
    client = host.client(name="asks", config=server.config, connectTimeout=2000)
    assert "Press enter to accept the licence" in client.fail("connect").message


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_large_lists_and_results_arrive_whole(every_host, faulty, transport):
    tools = [tool("run"), *(tool(f"t{number}", description="d" * 2200) for number in range(1000))]
    client = every_host.connect(faulty(transport, tools=tools).config)
    assert names(client.call("listTools")) == names(tools)
    assert text(run(client, ["text", ["0123456789", MIB // 2]])) == "0123456789" * (MIB // 2)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_odd_characters_are_mended_or_kept(every_host, faulty, transport):
    client = every_host.connect(faulty(transport).config)
    for sent, expected in [
        ("bad \udcff\udcc3 bytes", "bad \ufffd\ufffd bytes"),
        ("lone \\ud83d and \\ude00, whole \\ud83d\\ude00", "lone \ufffd and \ufffd, whole \U0001f600"),
        ("a\u2028b\u2029c\x85d", "a\u2028b\u2029c\x85d"),
        ("nul \\u0000 inside", "nul \0 inside"),
    ]:
        progress = [["progress", 1]] if "\u2028" in sent else []
        assert text(run(client, *progress, ["raw", REPLY_START, sent, REPLY_END])) == expected
    assert echoes(client, "line\nbreak \u2028 \U0001f600")


def test_a_reply_that_comes_a_byte_at_a_time_is_whole(host, faulty):
    call = run(host.connect(faulty().config), ["trickle", REPLY_START, "é😀", REPLY_END, "\n"])
    assert text(call) == "é😀"


@pytest.mark.parametrize("every_host", ["c", "python"], indirect=True)
def test_integers_past_two_to_the_53_are_exact_both_ways(every_host, faulty):
    assert echoes(every_host.connect(faulty().config), [2**53 + 1, -(2**63) - 1, 10**30 + 1])


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_parallel_large_calls_each_get_their_own_answer(every_host, faulty, transport):
    client = every_host.connect(faulty(transport, record=False).config)
    values = [str(number) * (number * 2000) for number in range(40)]
    calls = [client.start("callTool", name="echo", arguments={"value": value}) for value in values]
    assert [call.result()["structuredContent"]["value"] for call in calls] == values


def test_replies_in_any_order_are_matched_by_id(host, faulty, tmp_path):
    client = host.connect(faulty().config)
    first = run(client, ["gate", str(tmp_path / "go")], ["text", "first"])
    assert text(run(client, ["text", "second"], ["text", "a repeat"])) == "second"
    (tmp_path / "go").touch()
    assert text(first) == "first"


def test_a_deadline_covers_writing_and_half_a_line_is_never_abandoned(host, faulty, tmp_path):
    server = faulty()
    client = host.connect(server.config)
    run(client, ["deafen"], ["reply"], ["gate", str(tmp_path / "go")]).result()
    half_written = client.start("callTool", name="echo", arguments={"value": "x" * 4 * MIB}, timeout=500)
    assert half_written.failure().details["outcome"] == "unknown"
    queued = client.fail("callTool", name="echo", arguments={"value": "queued"}, timeout=100)
    assert (queued.code, queued.details["outcome"]) == ("TIMEOUT", "notSent")
    (tmp_path / "go").touch()
    assert echoes(client)
    assert [len(call["params"]["arguments"]["value"]) for call in server.received("tools/call")[1:]] == [
        4 * MIB,
        5,
    ]


def test_unknown_content_and_annotations_are_kept(every_host, faulty):
    content = [
        {"type": "hologram", "frames": [1, 2]},
        {"type": "text", "text": "a", "annotations": {"audience": ["robot"], "priority": 0.6}},
    ]
    call = run(every_host.connect(faulty().config), ["result", {"content": content, "novel": True}])
    assert call.result()["content"] == content


@pytest.mark.parametrize(
    "result", [None, 7, {"content": "text"}, {"content": [None, 3], "isError": "yes"}, {}]
)
def test_a_result_of_the_wrong_shape_ends_only_its_call(every_host, faulty, result):
    client = every_host.connect(faulty().config)
    outcome = run(client, ["result", result]).outcome()
    assert outcome.get("error", {}).get("code") == (None if isinstance(result, dict) else "PROTOCOL_ERROR")
    assert echoes(client)


def test_a_result_with_no_content_is_delivered_as_text(every_host, faulty):
    client = every_host.connect(faulty().config)
    assert json.loads(text(run(client, ["result", {"toolResult": {"rows": [1]}}]))) == {"rows": [1]}
    assert text(run(client, ["result", {"content": "plain"}])) == "plain"


def test_content_length_framing_is_named_unless_the_lines_can_be_read(host, faulty):
    reply = '{"jsonrpc":"2.0","id":$ID,"error":{"code":-32601,"message":"no"}}'
    framed = ["write", f"Content-Length: {len(reply) - 2}\r\n\r\n", reply]
    server = faulty("stdio", on("server/discover", framed), on("initialize", framed))
    failure = host.client(name="framed", config=server.config, connectTimeout=600_000).fail("connect")
    assert (failure.code, failure.details["cause"]) == ("CONNECTION_FAILED", "framing")
    assert "Content-Length headers" in failure.message

    client = host.connect(faulty().config)
    assert run(client, [*framed, "\n"]).failure().message == "no" and echoes(client)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(
    "reply",
    [
        '{"jsonrpc":"2.0","id":$ID,"result":{"x":NaN}}',
        '{"jsonrpc":"2.0","result":{"x":1,},"id":$ID}',
        '{"jsonrpc":"2.0","id":$ID}',
    ],
    ids=["NaN", "id last", "no result"],
)
def test_an_unreadable_reply_fails_its_own_call_at_once(host, faulty, transport, reply):
    client = host.connect(faulty(transport).config)
    failure = run(client, ["raw", reply]).failure()
    assert (failure.code, failure.details["outcome"]) == ("PROTOCOL_ERROR", "unknown")
    assert echoes(client)


def test_over_http_a_reply_with_a_null_or_wrong_id_belongs_to_its_post(host, faulty):
    client = host.connect(faulty("http").config)
    error = '{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"too busy"}}'
    assert run(client, ["raw", error]).failure().message == "too busy"
    assert run(client, ["raw", '{"jsonrpc":"2.0","id":9999,"result":{}}']).failure().code == "PROTOCOL_ERROR"


def test_on_stdio_a_reply_with_no_usable_id_is_quoted_in_the_timeout(host, faulty):
    client = host.connect(faulty().config)
    run(
        client, ["raw", '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"garbled"}}'], ["reply"]
    ).result()
    failure = run(client, ["hang"], timeout=100).failure()
    assert failure.code == "TIMEOUT" and "garbled" in failure.message


def test_an_id_echoed_as_a_string_or_inside_a_batch_still_matches(host, faulty):
    client = host.connect(faulty().config)
    assert text(run(client, ["raw", REPLY_START.replace("$ID", '"$ID"'), "quoted", REPLY_END])) == "quoted"
    assert text(run(client, ["raw", "[", REPLY_START, "batched", REPLY_END, "]"])) == "batched"
