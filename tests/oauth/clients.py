"""What the OAuth tests do again and again."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import pytest
from indusagi_mcp import HttpServerConfig, MCPClient, MCPClientOptions, MCPError, MCPSignInRequest
from oauth.provider import Provider, consent


class Person:
    """A sign-in handler that always agrees, and remembers what it was asked."""

    def __init__(self) -> None:
        self.asked: list[MCPSignInRequest] = []

    async def __call__(self, request: MCPSignInRequest) -> str:
        self.asked.append(request)
        return await asyncio.to_thread(consent, request.url)


@asynccontextmanager
async def connected(
    url: str, headers: dict[str, str] | None = None, **options: Any
) -> AsyncIterator[MCPClient]:
    client = MCPClient(MCPClientOptions("remote", HttpServerConfig(url, headers), **options))
    try:
        await client.connect()
        yield client
    finally:
        await client.disconnect()


async def granted(client: MCPClient, tool: str = "echo") -> str:
    """Calls a tool, and returns the scopes that the server saw."""
    return str((await client.callTool(tool, {})).content[0]["text"])


async def refusal(url: str, **options: Any) -> MCPError:
    with pytest.raises(MCPError) as caught:
        async with connected(url, **options):
            pass
    return caught.value


async def sign_in(provider: Provider, folder: Path) -> None:
    async with connected(provider.url, oauth={"storeDir": str(folder)}, onSignIn=Person()):
        pass


def login_file(folder: Path, url: str) -> Path:
    """As docs/oauth.md derives it."""
    key = hashlib.sha256(f"{url}\n\nauthorization_code".encode()).hexdigest()[:32]
    return folder / f"{key}.json"
