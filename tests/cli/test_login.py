"""`login` and `logout`, against an issuer on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator

import harness
import pytest
from cli.command import Command
from oauth.provider import Provider, consent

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
