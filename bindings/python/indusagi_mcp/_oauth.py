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
    """The id of a client that is already registered with the issuer."""
    clientSecret: str
    """The secret of `clientId`. Set `issuer` with it, or the server chooses who is sent the secret."""
    clientMetadataUrl: str
    """The HTTPS URL of your client ID document, which is the client id at issuers that accept one."""
    clientName: str
    """The name to register under, which the consent page shows. The default is `indusagi-mcp`."""
    issuer: str
    """The only authorization server to deal with. By default the MCP server names it."""
    authorizationUrl: str
    """The authorization endpoint, in place of the one that the issuer publishes."""
    tokenUrl: str
    """The token endpoint, in place of the one that the issuer publishes."""
    scopes: str | Sequence[str]
    """The scopes to ask for, as a list or a string of words. Those in the server's challenge are added."""
    redirectUri: str
    """Where the browser is sent afterwards: an HTTPS URL, or HTTP on loopback.

    The default is `/callback` on a free port of 127.0.0.1.
    """
    callbackPort: int
    """This is short for a `redirectUri` of `http://localhost:PORT/callback`."""
    signInTimeout: float
    """How many milliseconds a person may take to sign in. The default is 300,000."""
    grant: Literal["authorization_code", "device_code", "client_credentials", "jwt_bearer", "token_exchange"]
    """The OAuth flow that gets the token.

    The default is `authorization_code`, in which a person uses a browser.
    """
    privateKey: str
    """A key in PKCS #8 PEM. The client then proves itself with a signed JWT instead of a secret."""
    privateKeyFile: str | os.PathLike[str]
    """A file that holds `privateKey`."""
    signingAlgorithm: str
    """The `alg` of the JWT that `privateKey` signs.

    By default it is ES256, RS256 or EdDSA, according to the key.
    """
    keyId: str
    """The `kid` of the JWT that `privateKey` signs."""
    workloadToken: str
    """For `jwt_bearer`, the JWT that a platform gave this program."""
    workloadTokenFile: str | os.PathLike[str]
    """A file that holds `workloadToken`. It is read for each token request."""
    idToken: str
    """For `token_exchange`, a person's ID token from `idpIssuer`."""
    idTokenFile: str | os.PathLike[str]
    """A file that holds `idToken`. It is read for each token request."""
    idpIssuer: str
    """For `token_exchange`, the identity provider that the person signed in to."""
    idpClientId: str
    """The client at `idpIssuer` to which `idToken` was issued."""
    idpClientSecret: str
    """The secret of `idpClientId`, if it has one."""
    dpop: bool
    """Whether tokens are bound to a key with DPoP. By default they are if the server requires it."""
    store: Literal["memory", "file"]
    """Where logins are kept. The default is your `tokenStore` if there is one, and otherwise memory."""
    storeDir: str | os.PathLike[str]
    """The file store's folder. Setting it chooses that store."""


@record
class MCPSignInRequest:
    """A `url` for a person to visit, after which their browser is sent to `redirectUri`.

    In the device flow they must be shown `userCode` too, and `redirectUri` is empty.
    """

    url: str
    """The page that the person must open to sign in."""
    redirectUri: str
    """Where their browser is sent afterwards. It is empty in the device flow."""
    serverName: str
    """The server that wants the sign-in."""
    userCode: str | None = None
    """In the device flow, the code that the person must be shown."""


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
