"""The command as a gateway that a team shares: signing in, running it, and changing it while it serves."""

import json
import os
import re
import signal
import ssl
import subprocess

import httpx2
import pytest
from faults.faulty import Faulty, on
from gateway.launch import configure, connect, gateway, said
from harness import COMMAND, NODE_MODULES, free_port, run, running, wait_for
from harness.issuer import serve_issuer
from hosting.wire import call, messages, opened, post, request, stateless

USERS = {"ann": {"token": "token-of-ann"}, "bob": {"token": "token-of-bob"}}
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def get(url, page, verify=False, **headers):
    return httpx2.get(url.removesuffix("/mcp") + page, headers=headers, verify=verify, trust_env=False)


def sent_by(user, message):
    body, headers = stateless(message)
    return body, {**headers, "Authorization": f"Bearer token-of-{user}"}


def logged(front, pattern):
    return wait_for(lambda: re.search(f"^{TIME} {pattern}", front.log.read_text(), re.MULTILINE), pattern)


async def test_two_users_sign_in_see_different_tools_keep_their_own_state_and_are_recorded(tmp_path):
    port, audit = free_port(), tmp_path / "audit.jsonl"
    memory = {
        "command": "node",
        "args": [str(NODE_MODULES / "@modelcontextprotocol/server-memory/dist/index.js")],
        "env": {"MEMORY_FILE_PATH": f"{tmp_path}/${{user}}.jsonl"},
        "perUser": True,
    }
    rules = [
        {"scopes": ["read"], "tools": ["memory_read_graph", "memory_create_entities"]},
        {"scopes": ["write"], "tools": ["memory_*"]},
    ]

    def note(name):
        return [{"name": name, "entityType": "note", "observations": []}]

    with serve_issuer() as issuer:
        auth = {"issuer": issuer.url, "audience": f"http://127.0.0.1:{port}/mcp"}
        settings = {"auth": auth, "access": rules, "audit": str(audit)}
        with gateway(tmp_path, {"memory": memory}, settings=settings, address=str(port)) as front:
            async with (
                issuer.our_client(front.url, "ann") as ann,
                issuer.official_client(front.url, "bob", "2026-07-28") as bob,
            ):
                assert "memory_delete_entities" in {tool.name for tool in await ann.listTools()}
                assert {tool.name for tool in (await bob.list_tools()).tools} == set(rules[0]["tools"])
                await ann.callTool("memory_create_entities", {"entities": note("apples")})
                await said(bob, "memory_create_entities", entities=note("beans"))
                anns = (await ann.callTool("memory_read_graph", {})).content[0]["text"]
                bobs = await said(bob, "memory_read_graph")
            metrics = get(front.url, "/metrics").text
            logged(
                front, r"user=bob outcome=ok method=tools/call server=memory name=memory_read_graph ms=\d+$"
            )
    assert [json.loads(graph)["entities"] for graph in (anns, bobs)] == [note("apples"), note("beans")]
    lines = [json.loads(line) for line in audit.read_text().splitlines()]
    assert [(line["user"], line["outcome"]) for line in lines] == [("ann", "ok"), ("bob", "ok")] * 2
    assert (
        'calls_total{method="tools/call",outcome="ok",server="memory",tool="memory_read_graph"} 2' in metrics
    )
    assert "eyJ" not in front.log.read_text() + audit.read_text() + metrics


def test_a_token_reaches_no_server_and_no_log_and_a_made_up_name_no_label(tmp_path):
    with (
        Faulty(tmp_path, "http") as server,
        gateway(tmp_path, {"s": server.config}, "--verbose", settings={"users": USERS}) as front,
    ):
        assert "result" in post(front.url, *sent_by("ann", call("s_echo")))[1]
        assert "error" in post(front.url, *sent_by("ann", call("made_up")))[1]
        assert post(front.url, *sent_by("nobody", call("s_echo")))[0] == 401
        logged(front, "user=- outcome=refused status=401")
        metrics = get(front.url, "/metrics").text
    seen = json.dumps(server.events())
    assert "user-agent" in seen.lower() and "token-of" not in seen + front.log.read_text()
    assert 'refusals_total{status="401"} 1' in metrics and 'outcome="unknown"' in metrics
    assert "made_up" not in metrics and "ann" not in metrics


def test_it_is_ready_once_its_servers_are_and_shows_metrics_only_to_its_operator(tmp_path):
    gate = tmp_path / "gate"
    slow = Faulty(tmp_path, "stdio", on("initialize", ["gate", str(gate)], ["reply"]))
    with gateway(
        tmp_path, {"slow": slow.config}, settings={"users": USERS}, INDUSAGI_MCP_TOKEN="token-of-ops"
    ) as front:
        assert [get(front.url, page, Host="10.0.0.7").status_code for page in ("/healthz", "/readyz")] == [
            200,
            503,
        ]
        gate.touch()
        wait_for(lambda: get(front.url, "/readyz").status_code == 200, "readiness")
        for outside in ({"X-Forwarded-For": "203.0.113.9"}, {"Host": "mcp.example"}):
            statuses = [
                get(front.url, "/metrics", **outside, Authorization=f"Bearer token-of-{who}").status_code
                for who in ("nobody", "ann", "ops")
            ]
            assert statuses == [401, 401, 200]
        assert post(front.url, *sent_by("ops", call("slow_echo")))[0] == 401


def test_an_issuer_that_cannot_be_reached_is_named_and_keeps_it_unready(tmp_path):
    auth = {"issuer": f"http://127.0.0.1:{free_port()}", "audience": "tools"}
    with gateway(tmp_path, {"s": Faulty(tmp_path).config}, settings={"auth": auth}) as front:
        logged(front, f"the issuer's keys cannot be read: cannot reach {auth['issuer']}")
        assert get(front.url, "/readyz").status_code == 503


async def test_long_lists_are_paged_and_without_the_key_nothing_is_new(tmp_path):
    tools = [{"name": f"t{number}", "inputSchema": {"type": "object"}} for number in range(600)]
    servers = {"s": Faulty(tmp_path, "stdio", on("tools/list", ["result", {"tools": tools}])).config}
    with gateway(tmp_path, servers, settings={}) as shared, gateway(tmp_path, servers) as plain:
        async with connect(shared.url, "legacy") as client:
            first = await client.list_tools()
            second = await client.list_tools(cursor=first.next_cursor)
        assert (len(first.tools), len(second.tools), second.next_cursor) == (500, 100, None)
        assert len(post(plain.url, *stateless(request("tools/list")))[1]["result"]["tools"]) == 600
        assert [get(front.url, "/healthz").status_code for front in (shared, plain)] == [200, 404]


def test_an_edit_of_the_users_applies_to_open_streams(tmp_path):
    servers = {"s": Faulty(tmp_path).config}
    listen = request("subscriptions/listen", {"notifications": {}})
    with gateway(tmp_path, servers, "--watch", settings={"users": USERS}) as front:
        with opened(front.url, *sent_by("ann", listen)) as response:
            stream = messages(response)
            assert next(stream)["method"] == "notifications/subscriptions/acknowledged"
            users = {"bob": USERS["bob"], "cy": {"token": "token-of-cy"}}
            front.log.with_name("mcp.json").write_text(
                json.dumps({"servers": servers, "gateway": {"users": users}})
            )
            assert "no longer accepted" in next(stream)["error"]["message"]
        assert [post(front.url, *sent_by(user, call("s_echo")))[0] for user in ("ann", "bob", "cy")] == [
            401,
            200,
            200,
        ]


def certify(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway"
    run(
        [
            "openssl",
            "req",
            *options.split(),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-out",
            certificate,
            "-keyout",
            key,
        ]
    )
    return certificate, key


def test_it_speaks_tls_and_takes_up_a_renewed_certificate(tmp_path):
    (certificate, key), (renewed, renewed_key) = certify(tmp_path, "first"), certify(tmp_path, "second")
    old, new = (ssl.create_default_context(cafile=file) for file in (certificate, renewed))
    servers, flags = {"s": Faulty(tmp_path).config}, ["--tls-cert", certificate, "--tls-key"]
    mismatched = run(
        [COMMAND, "serve", "--mcp", configure(tmp_path, servers), "--http", "0", *flags, renewed_key],
        check=False,
    )
    assert mismatched.returncode == 2 and "it is not the certificate's" in mismatched.stderr

    with gateway(tmp_path, servers, *flags, key, settings={"users": USERS}) as front:
        body, headers = sent_by("ann", call("s_run", {"steps": [["text", "x" * 200_000]]}))
        answer = httpx2.post(front.url, json=body, headers=headers, verify=old, trust_env=False).json()
        assert answer["result"]["content"][0]["text"] == "x" * 200_000
        renewed.replace(certificate)
        assert get(front.url, "/healthz", old).status_code == 200
        renewed_key.replace(key)
        assert get(front.url, "/healthz", new).status_code == 200


@pytest.mark.parametrize(("prefix", "survives"), [(["nohup"], True), ([], False)])
def test_only_under_nohup_does_it_survive_a_hang_up(tmp_path, prefix, survives):
    server = Faulty(tmp_path)
    command = [*prefix, COMMAND, "serve", "--mcp", configure(tmp_path, {"s": server.config}), "--http", "0"]
    with running(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        assert "result" in post(url, *stateless(call("s_echo")))[1]
        os.killpg(process.pid, signal.SIGHUP)
        if survives:
            slow = call("s_run", {"steps": [["sleep", 0.2], ["text", "still here"]]})
            assert "result" in post(url, *stateless(slow))[1]
            assert "result" in post(url, *stateless(call("s_echo")))[1]
            process.terminate()
        assert process.wait(60) == 0
    assert len(server.pids()) == 1


def test_a_faulty_gateway_key_stops_it_from_starting(tmp_path):
    config = configure(tmp_path, {"s": Faulty(tmp_path).config}, {"user": USERS})
    refused = run([COMMAND, "serve", "--mcp", config, "--http", "0"], check=False)
    assert refused.returncode == 2 and "`user`" in refused.stderr and "token-of" not in refused.stderr
