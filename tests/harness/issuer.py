"""The identity provider in peers/issuer.mjs, and the people and programs that sign in to it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import mcp
from indusagi_mcp import MCPClient
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from harness.paths import PEERS
from harness.peers import listening

PLATFORM_KEY = "the key of the platform that signs assertions"


class Issuer:
    def __init__(self, url: str) -> None:
        self.url = url

    def token(self, audience: str, scope: str = "read") -> str:
        """An access token of the user `robot`."""
        form = {"grant_type": "client_credentials", "resource": audience, "scope": scope}
        reply = httpx2.post(f"{self.url}/token", data=form, auth=("robot", "beep"), trust_env=False)
        return str(reply.raise_for_status().json()["access_token"])

    def id_token(self, user: str) -> str:
        """The ID token that the client `desk` gets when a person signs in to it."""
        with httpx2.Client(base_url=self.url, auth=("desk", "desk secret"), trust_env=False) as desk:
            ticket = desk.post("/device/auth", data={"scope": "openid"}).raise_for_status().json()
            self.enter_code(ticket["verification_uri"], ticket["user_code"], user)
            form = {"grant_type": "urn:ietf:params:oauth:grant-type:device_code"}
            reply = desk.post("/token", data=form | {"device_code": ticket["device_code"]})
        return str(reply.raise_for_status().json()["id_token"])

    def workload_token(self, name: str, life: int = 300) -> str:
        """The JWT that a platform which this issuer trusts would give a program."""
        return jwt.encode({"sub": name, "aud": self.url, "exp": int(time.time()) + life}, PLATFORM_KEY)

    def enter_code(self, url: str, code: str, user: str, button: str = "confirm") -> None:
        """Plays a person on another device, who presses `confirm` or `abort`."""
        with httpx2.Client(headers={"X-User": user}, follow_redirects=True, trust_env=False) as browser:
            (xsrf,) = re.findall(r'name="xsrf" value="(\w+)"', browser.get(url).text)
            form = {"xsrf": xsrf, "user_code": code, button: "yes"}
            browser.post(f"{self.url}/device", data=form).raise_for_status()

    def rotate(self) -> int:
        """Changes the signing key, and gives how often the keys have been fetched."""
        return int(httpx2.post(f"{self.url}/rotate", trust_env=False).text)

    async def browse(self, url: str, user: str) -> str:
        """Plays a person who signs in and agrees, and gives where their browser is sent at the end."""
        async with httpx2.AsyncClient(headers={"X-User": user}, trust_env=False) as browser:
            while url.startswith(f"{self.url}/"):
                reply = await browser.get(url)
                assert reply.is_redirect, reply.text
                url = str(reply.url.join(reply.headers["Location"]))
        return url

    def our_client(self, url: str, user: str) -> MCPClient:
        async def sign_in(request: Any) -> str:
            return await self.browse(request.url, user)

        return MCPClient({"name": user, "config": {"url": url}, "onSignIn": sign_in})

    @asynccontextmanager
    async def official_client(self, url: str, user: str, era: str) -> AsyncIterator[mcp.Client]:
        landed: asyncio.Queue[str] = asyncio.Queue()

        async def redirect(to: str) -> None:
            await landed.put(await self.browse(to, user))

        async def callback() -> AuthorizationCodeResult:
            return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(await landed.get()).query)))

        metadata = OAuthClientMetadata(redirect_uris=["http://127.0.0.1/callback"])
        auth = OAuthClientProvider(url, metadata, _Storage(), redirect, callback)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60) as http,
            mcp.Client(streamable_http_client(url, http_client=http), mode=era, cache=None) as client,
        ):
            yield client


class _Storage:
    tokens = client = None

    async def get_tokens(self) -> Any:
        return self.tokens

    async def set_tokens(self, tokens: Any) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> Any:
        return self.client

    async def set_client_info(self, client: Any) -> None:
        self.client = client


@contextmanager
def serve_issuer() -> Iterator[Issuer]:
    with listening(["node", PEERS / "issuer.mjs"], path="") as url:
        yield Issuer(url)
