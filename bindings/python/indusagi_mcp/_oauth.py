"""Signing in with OAuth: the options, and the two things that the core asks of the host."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from ._protocol import read
from ._record import record


class MCPOAuthOptions(TypedDict, total=False):
    """How to sign in. The defaults suit a server that lets clients register themselves."""

    clientId: str
    clientSecret: str
    clientMetadataUrl: str
    clientName: str
    issuer: str
    authorizationUrl: str
    tokenUrl: str
    scopes: str | Sequence[str]
    redirectUri: str
    callbackPort: int
    signInTimeout: float
    grant: Literal["authorization_code", "device_code", "client_credentials", "jwt_bearer", "token_exchange"]
    privateKey: str
    privateKeyFile: str | os.PathLike[str]
    signingAlgorithm: str
    keyId: str
    workloadToken: str
    workloadTokenFile: str | os.PathLike[str]
    idToken: str
    idTokenFile: str | os.PathLike[str]
    idpIssuer: str
    idpClientId: str
    idpClientSecret: str
    dpop: bool
    store: Literal["memory", "file"]
    storeDir: str | os.PathLike[str]


@record
class MCPSignInRequest:
    """A `url` for a person to visit, after which their browser is sent to `redirectUri`.

    In the device flow they must be shown `userCode` too, and `redirectUri` is empty.
    """

    url: str
    redirectUri: str
    serverName: str
    userCode: str | None = None


MCPSignInHandler: TypeAlias = Callable[[MCPSignInRequest], object]
"""Returns the URL that the browser ended at, `False` to decline, or anything else to have it caught."""


class MCPTokenStore(Protocol):
    """Keeps logins. A value is a secret. Either method may be async."""

    def get(self, key: str, /) -> str | Awaitable[str | None] | None:
        """The value last set, or `None`."""

    def set(self, key: str, value: str, /) -> object:
        """Replaces the value."""


def sign_in_callback(handler: MCPSignInHandler) -> Callable[[dict[str, Any]], object]:
    return lambda params: _readable(handler(read(MCPSignInRequest, params)))


def store_callback(store: MCPTokenStore) -> Callable[[dict[str, Any]], object]:
    def answer(params: dict[str, Any]) -> object:
        key = params["key"]
        return store.get(key) if params["operation"] == "get" else _readable(store.set(key, params["value"]))

    return answer


def _readable(outcome: Any) -> object:
    """Keeps of an outcome only what the core reads: a launcher's process object is no JSON."""
    if not hasattr(outcome, "__await__"):
        return outcome if isinstance(outcome, str | bool) else None

    async def later() -> object:
        return _readable(await outcome)

    return later()
