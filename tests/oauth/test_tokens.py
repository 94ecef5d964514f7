"""Keeping a login alive: refreshes, and the three stores."""

import asyncio
import json
import subprocess
import sys
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import harness
import pytest
from indusagi_mcp import MCPError
from oauth.clients import Person, connected, granted, login_file, refusal, sign_in
from oauth.provider import Grant, Provider, Reply

HERE = Path(__file__).parent


class Keychain:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        return self.values.get(key)

    async def set(self, key: str, value: str) -> None:
        self.values[key] = value


async def test_many_calls_share_one_refresh_and_a_reconnect_keeps_the_login(provider: Provider) -> None:
    person = Person()
    async with connected(provider.url, onSignIn=person) as client:
        provider.expire()
        assert await asyncio.gather(*(granted(client) for _ in range(20))) == ["read"] * 20
        await client.disconnect()
        await client.connect()
    assert (len(person.asked), provider.refreshes()) == (1, 1)


async def test_a_token_is_refreshed_before_the_server_sees_it_expired(provider: Provider) -> None:
    provider.expires_in = 1
    async with connected(provider.url, onSignIn=Person()) as client:
        await asyncio.sleep(1.1)
        provider.expire()
        assert await granted(client) == "read"
    assert len(provider.requests("/mcp", method="tools/call")) == 1


async def test_a_cancelled_call_does_not_lose_the_new_refresh_token(provider: Provider) -> None:
    person = Person()
    async with connected(provider.url, onSignIn=person) as client:
        provider.refresh_delay = 0.5
        provider.expire()
        call = asyncio.create_task(granted(client))
        await harness.eventually(provider.refreshes)
        call.cancel()
        assert await granted(client) == "read"
    assert (len(person.asked), provider.refreshes()) == (1, 1)


async def test_disconnecting_starts_no_refresh_that_an_exit_would_cut_short(provider: Provider) -> None:
    async with connected(provider.url, onSignIn=Person()):
        provider.faults["/mcp"] = lambda seen: provider.challenge(401) if seen.method == "DELETE" else None
    assert [seen.method for seen in provider.seen].count("DELETE") == 1
    assert provider.refreshes() == 0


async def test_an_outage_at_the_issuer_does_not_end_the_login(provider: Provider) -> None:
    person = Person()
    async with connected(provider.url, onSignIn=person) as client:
        provider.expire()
        provider.faults["/token"] = lambda _: (503, {}, b"")
        with pytest.raises(MCPError, match=r"cannot refresh the token.*503"):
            await granted(client)
        provider.faults.clear()
        assert await granted(client) == "read"
    assert len(person.asked) == 1


@pytest.mark.parametrize(("forgotten", "registrations"), [(False, 1), (True, 2)])
async def test_an_ended_login_is_replaced(provider: Provider, forgotten: bool, registrations: int) -> None:
    async with connected(provider.url, onSignIn=Person()) as client:
        provider.revoke()
        if forgotten:
            provider.clients.clear()
        assert await granted(client) == "read"
    assert (provider.refreshes(), len(provider.requests("/register"))) == (1, registrations)


@pytest.mark.parametrize(
    "reply",
    [(200, {}, {"error": "bad_refresh_token"}), (400, {}, {"error": "invalid_target"}), (401, {}, b"")],
)
async def test_any_refusal_of_a_refresh_leads_to_a_sign_in(provider: Provider, reply: Reply) -> None:
    person = Person()
    async with connected(provider.url, onSignIn=person) as client:
        provider.faults["/token"] = lambda seen: reply if "refresh_token" in seen.fields else None
        provider.expire()
        assert await granted(client) == "read"
    assert (len(person.asked), provider.refreshes()) == (2, 1)


async def test_a_refusal_that_may_pass_does_not_end_the_login(provider: Provider, tmp_path: Path) -> None:
    await sign_in(provider, tmp_path)
    async with connected(provider.url, oauth={"storeDir": str(tmp_path)}) as client:
        provider.faults["/token"] = lambda _: (200, {}, {"error": "ratelimited"})
        provider.expire()
        with pytest.raises(MCPError, match="to sign in"):
            await granted(client)
        provider.faults.clear()
        assert await granted(client) == "read"


async def test_the_file_store_is_private_and_serves_a_client_with_no_handler(
    provider: Provider, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    async with connected(provider.url, onSignIn=Person()):
        assert list(tmp_path.iterdir()) == []
    provider.clients["app"] = "hunter22"
    oauth = {"store": "file", "clientId": "app", "clientSecret": "hunter22"}
    async with connected(provider.url, oauth=oauth, onSignIn=Person()):
        provider.seen.clear()
    async with connected(provider.url, oauth=oauth) as client:
        assert await granted(client) == "read"
    assert {seen.path for seen in provider.seen} == {"/mcp"}

    folder = tmp_path / "indusagi-mcp/oauth"
    modes = {path.suffix: path.stat().st_mode & 0o777 for path in [folder, *folder.iterdir()]}
    assert modes == {"": 0o700, ".json": 0o600, ".lock": 0o600}
    assert "hunter22" not in next(folder.glob("*.json")).read_text()


async def test_a_login_is_not_sent_to_another_url(provider: Provider, tmp_path: Path) -> None:
    await sign_in(provider, tmp_path)
    provider.seen.clear()
    await refusal(provider.url + "?tenant=other", oauth={"storeDir": str(tmp_path)})
    assert [seen.headers.get("authorization") for seen in provider.seen] == [None]


async def test_signing_out_removes_the_login_though_the_issuer_is_down(provider: Provider) -> None:
    provider.issuer_metadata["revocation_endpoint"] = f"{provider.issuer}/revoke"
    provider.faults["/revoke"] = lambda _: (503, {}, {})
    async with connected(provider.url, onSignIn=Person()) as client:
        outcome = await client.signOut()
        assert (outcome.removed, outcome.revoked) == (True, False) and "503" in str(outcome.reason)
        assert not (await client.signOut()).removed


async def test_the_first_format_of_the_store_still_opens(provider: Provider, tmp_path: Path) -> None:
    sample = (HERE / "login-v1.json").read_text()
    sample = sample.replace("https://login.example.com", provider.issuer)
    file = login_file(tmp_path, provider.url)
    file.write_text(sample.replace("https://mcp.example.com", provider.origin))
    provider.clients["sample-client"] = "sample-secret"
    provider.access["sample-access"] = provider.refresh["sample-refresh"] = Grant("sample-client", ["read"])

    async with connected(provider.url, oauth={"storeDir": str(tmp_path)}) as client:
        assert (await granted(client), provider.refreshes()) == ("read", 0)
        provider.expire()
        assert (await granted(client), provider.refreshes()) == ("read", 1)
    written = json.loads(file.read_text())
    assert written.keys() == json.loads(sample).keys() and written["client"] == json.loads(sample)["client"]


async def test_a_damaged_file_is_replaced_but_a_newer_one_is_not(provider: Provider, tmp_path: Path) -> None:
    file = login_file(tmp_path, provider.url)
    file.write_text('{"version": 1, "tok')
    await sign_in(provider, tmp_path)
    assert json.loads(file.read_text())["tokens"]["access"] in provider.access

    file.write_text('{"version": 2}')
    error = await refusal(provider.url, oauth={"storeDir": str(tmp_path)}, onSignIn=Person())
    assert "has format 2" in str(error) and file.read_text() == '{"version": 2}'


async def test_a_store_that_cannot_be_used_is_named(provider: Provider, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    error = await refusal(provider.url, oauth={"storeDir": str(tmp_path / "file")}, onSignIn=Person())
    assert error.code == "CONFIG_ERROR" and str(tmp_path / "file") in str(error)

    class Locked(Keychain):
        def get(self, key: str) -> str:
            raise PermissionError("the keychain is locked")

    assert "the keychain is locked" in str(await refusal(provider.url, tokenStore=Locked()))


async def test_clients_that_share_the_hosts_store_refresh_once(provider: Provider) -> None:
    keychain, person = Keychain(), Person()
    async with AsyncExitStack() as stack:
        options = {"tokenStore": keychain, "onSignIn": person}
        clients = [await stack.enter_async_context(connected(provider.url, **options)) for _ in range(4)]
        provider.refresh_delay = 0.2
        provider.expire()
        assert await asyncio.gather(*map(granted, clients)) == ["read"] * 4
    assert (len(person.asked), provider.refreshes(), provider.replays) == (1, 1, 0)
    (value,) = keychain.values.values()
    assert json.loads(value)["tokens"]["refresh"] in provider.refresh


async def test_eight_processes_share_a_rotating_token_without_losing_the_login(
    provider: Provider, tmp_path: Path
) -> None:
    """Nobody has a sign-in handler, and one replayed refresh token would end the login for all."""
    await sign_in(provider, tmp_path)
    provider.refresh_delay = 0.05
    rounds = 20
    commands = [[sys.executable, HERE / "caller.py"], ["node", HERE / "caller.mjs"]] * 4
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as stack:
        callers = [
            stack.enter_context(harness.running([*command, provider.url, tmp_path], **pipes))
            for command in commands
        ]
        assert [caller.stdout.readline() for caller in callers] == ["connected\n"] * 8
        for _ in range(rounds):
            provider.expire()
            for caller in callers:
                caller.stdin.write("call\n")
            assert [caller.stdout.readline() for caller in callers] == ["read\n"] * 8
    assert (provider.refreshes(), provider.replays) == (rounds, 0)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".lock"]
