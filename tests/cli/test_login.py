"""`login` and `logout`, against an issuer on loopback."""

import asyncio
import re
import subprocess
import sys
from collections.abc import Iterator

import harness
import pytest
from cli.command import Command
from oauth.clients import login_file, sign_in
from oauth.provider import Provider, Reply, consent

BROWSER = f"""#!{sys.executable}
import sys
from oauth.provider import consent, get
get(consent(sys.argv[1]))
"""


@pytest.fixture
def provider() -> Iterator[Provider]:
    with Provider() as provider:
        yield provider


def test_a_login_through_the_browser_serves_later_commands_until_logout(
    mcp: Command, provider: Provider
) -> None:
    browser = mcp.home / "browser"
    browser.write_text(BROWSER)
    browser.chmod(0o700)
    mcp.env["BROWSER"] = str(browser)
    mcp.configure(local={"command": "true"}, remote={"url": provider.url})
    assert "indusagi-mcp login" in mcp("status", "remote", status=1).stdout

    signed_in = mcp("login")
    assert signed_in.stdout == "Signed in to remote.\n"
    listed = mcp("tools", "remote", "--verbose")
    assert "remote_echo" in listed.stdout
    assert provider.issued and not any(token in signed_in.stderr + listed.stderr for token in provider.issued)

    assert mcp.json("logout", "remote") == {"server": "remote", "removed": True}
    assert mcp("logout", "remote").stdout == "Was not signed in to remote.\n"
    mcp("tools", "remote", status=1)


@pytest.mark.parametrize(
    ("refresh", "access", "revoked"),
    [
        ((200, {}, b""), (200, {}, b""), True),
        ((200, {}, b""), (400, {}, {"error": "unsupported_token_type"}), True),
        ((503, {}, b""), (200, {}, b""), False),
    ],
)
def test_logout_revokes_both_tokens_and_removes_the_login_whatever_the_answer(
    mcp: Command, provider: Provider, refresh: Reply, access: Reply, revoked: bool
) -> None:
    asyncio.run(sign_in(provider, mcp.home))
    mcp.configure(remote={"url": provider.url, "oauth": {"storeDir": str(mcp.home)}})
    provider.issuer_metadata["revocation_endpoint"] = f"{provider.issuer}/revoke"
    provider.faults["/revoke"] = lambda seen: refresh if seen.fields["token"] in provider.refresh else access
    done = mcp("logout")
    assert (done.stdout, "may still work" in done.stderr) == ("Signed out of remote.\n", not revoked)
    assert [seen.fields["token"] for seen in provider.requests("/revoke")] == [
        *provider.refresh,
        *provider.access,
    ]
    assert not login_file(mcp.home, provider.url).exists()


def test_logout_shows_tokens_from_a_configured_url_to_no_other_origin(
    mcp: Command, provider: Provider
) -> None:
    asyncio.run(sign_in(provider, mcp.home))
    oauth = {"storeDir": str(mcp.home), "tokenUrl": f"{provider.issuer}/token"}
    mcp.configure(remote={"url": provider.url, "oauth": oauth})
    provider.issuer_metadata["revocation_endpoint"] = f"{provider.origin}/revoke"
    assert mcp.json("logout") == {"server": "remote", "removed": True, "revoked": False}
    assert provider.requests("/revoke") == []


def test_logout_removes_a_login_that_it_cannot_read(mcp: Command, provider: Provider) -> None:
    login_file(mcp.home, provider.url).write_text('{"version": 2}')
    mcp.configure(remote={"url": provider.url, "oauth": {"storeDir": str(mcp.home)}})
    assert "Nothing was revoked" in mcp("logout").stderr
    assert not login_file(mcp.home, provider.url).exists()


def test_the_last_address_can_be_pasted_from_a_browser_elsewhere(mcp: Command, provider: Provider) -> None:
    command, pipe = [harness.COMMAND, "login", provider.url, "--no-browser"], subprocess.PIPE
    with harness.running(command, env=mcp.variables(), stdin=pipe, stderr=pipe, text=True) as process:
        assert process.stderr
        address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        process.communicate(f"\n{consent(address)}\n", 60)
    assert process.returncode == 0
    assert "echo" in mcp("tools", provider.url).stdout


def test_ctrl_c_ends_a_login_that_is_waiting(mcp: Command, provider: Provider) -> None:
    with mcp.on_terminal("login", provider.url, "--no-browser") as terminal:
        terminal.answer("paste the address", "\x03")
        assert terminal.status() == 130


def test_login_needs_one_server_with_a_url(mcp: Command) -> None:
    mcp.configure(local={"command": "true"}, a={"url": "http://127.0.0.1:1"}, b={"url": "http://127.0.0.1:1"})
    assert "name the server: a, b" in mcp("login", status=2).stderr
    assert "with a url" in mcp("login", "local", status=2).stderr


def test_a_server_given_as_a_url_is_told_to_log_in_by_its_url(mcp: Command, provider: Provider) -> None:
    assert "`indusagi-mcp login` with the server's URL" in mcp("tools", provider.url, status=1).stderr
