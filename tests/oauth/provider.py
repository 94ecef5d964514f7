"""A protected MCP server and its issuer, on two ports of loopback, with knobs for faults.

The issuer is as strict as real ones: a code and a refresh token are each good once, and a
refresh token that is sent again ends the whole login.
"""

import base64
import hashlib
import http.client
import json
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

Reply = tuple[int, dict[str, str], Any]
RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
ISSUER_METADATA = "/.well-known/oauth-authorization-server"


@dataclass
class Seen:
    """A request. `fields` is its query, form or JSON body."""

    side: str
    method: str
    path: str
    headers: dict[str, str]
    fields: dict[str, Any]


@dataclass
class Grant:
    client: str
    scopes: list[str]
    ended: bool = False
    request: dict[str, str] = field(default_factory=dict)


def get(url: str) -> tuple[int, str]:
    """One GET, with no proxy and no redirect: its status and `Location`."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        connection.request("GET", f"{parts.path}?{parts.query}")
        response = connection.getresponse()
        return response.status, response.getheader("Location", "")
    finally:
        connection.close()


def consent(url: str) -> str:
    """Plays a person who agrees, and returns where the browser would go next."""
    status, location = get(url)
    assert status == 302, f"the issuer answered the authorization request with {status}"
    return location


class Provider:
    """Tools: `echo`, and `write`, which needs the scope of that name."""

    def __init__(self, *, expires_in: int | None = None) -> None:
        self.expires_in = expires_in
        self.refresh_delay = 0.0
        self.scheme = "Bearer"
        self.seen: list[Seen] = []
        self.replays = 0
        #: By path: the reply to give instead of the usual one, or None for the usual one.
        self.faults: dict[str, Callable[[Seen], Reply | None]] = {}
        #: Secrets by client id. None marks a public client.
        self.clients: dict[str, str | None] = {}
        self.access: dict[str, Grant] = {}
        self.refresh: dict[str, Grant] = {}
        self.issued: list[str] = []
        self._codes: dict[str, Grant] = {}
        self._spent: dict[str, Grant] = {}
        self._lock = threading.Lock()
        self._servers = [self._listen("server"), self._listen("issuer")]
        self.origin, self.issuer = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        self.url = f"{self.origin}/mcp"
        self.resource_metadata: dict[str, Any] = {
            "resource": self.url,
            "authorization_servers": [self.issuer],
            "scopes_supported": ["read"],
        }
        self.issuer_metadata: dict[str, Any] = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "registration_endpoint": f"{self.issuer}/register",
            "code_challenge_methods_supported": ["S256"],
        }

    def __enter__(self) -> Self:
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def requests(self, path: str, **fields: str) -> list[Seen]:
        """The requests to a path that held these fields."""
        return [seen for seen in self.seen if seen.path == path and fields.items() <= seen.fields.items()]

    def refreshes(self) -> int:
        return len(self.requests("/token", grant_type="refresh_token"))

    def expire(self) -> None:
        """Ends every access token, and leaves the refresh tokens good."""
        self.access.clear()

    def revoke(self) -> None:
        """Ends every login."""
        self.access.clear()
        self.refresh.clear()

    def _listen(self, side: str) -> ThreadingHTTPServer:
        route = self._route

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                target = urlsplit(self.path)
                text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                fields = json.loads(text) if text.startswith("{") else dict(parse_qsl(text or target.query))
                sent = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
                status, headers, body = route(Seen(side, self.command, target.path, sent, fields))
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                usual = {
                    "Content-Type": "application/json",
                    "Content-Length": str(len(data)),
                }
                for name, value in (usual | {"Connection": "close"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_DELETE = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        return Server(("127.0.0.1", 0), Handler)

    def _route(self, seen: Seen) -> Reply:
        self.seen.append(seen)
        if reply := self.faults.get(seen.path, lambda _: None)(seen):
            return reply
        routes: dict[tuple[str, str], Callable[[Seen], Reply]] = {
            ("server", "/mcp"): self._mcp,
            ("server", RESOURCE_METADATA): lambda _: (200, {}, self.resource_metadata),
            ("issuer", ISSUER_METADATA): lambda _: (200, {}, self.issuer_metadata),
            ("issuer", "/register"): self._register,
            ("issuer", "/authorize"): self._authorize,
            ("issuer", "/token"): self._token,
        }
        with self._lock:
            reply = routes.get((seen.side, seen.path), lambda _: (404, {}, {}))(seen)
        if seen.fields.get("grant_type") == "refresh_token":
            time.sleep(self.refresh_delay)
        return reply

    def challenge(self, status: int, extra: str = "") -> Reply:
        header = f'{self.scheme} resource_metadata="{self.origin}{RESOURCE_METADATA}"{extra}'
        return status, {"WWW-Authenticate": header}, b""

    def admit(self, seen: Seen) -> Grant | Reply:
        """What a request's token allows, or the refusal."""
        grant = self.access.get(seen.headers.get("authorization", "").removeprefix("Bearer "))
        return grant if grant and not grant.ended else self.challenge(401)

    def _mcp(self, seen: Seen) -> Reply:
        grant = self.admit(seen)
        if not isinstance(grant, Grant):
            return grant
        if seen.method != "POST":
            return 405 if seen.method == "GET" else 200, {}, b""
        if "id" not in seen.fields:
            return 202, {}, b""
        params = seen.fields.get("params", {})
        if params.get("name") == "write" and "write" not in grant.scopes:
            return self.challenge(403, ', error="insufficient_scope", scope="write"')
        about = {"name": "protected", "version": "1"}
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": about,
            },
            "tools/list": {"tools": [{"name": name, "inputSchema": {}} for name in ("echo", "write")]},
            "tools/call": {"content": [{"type": "text", "text": " ".join(grant.scopes)}]},
        }.get(seen.fields["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "unknown method"}}
        return (
            200,
            {"Mcp-Session-Id": "one"},
            {"jsonrpc": "2.0", "id": seen.fields["id"], **outcome},
        )

    def _register(self, seen: Seen) -> Reply:
        client = f"client-{secrets.token_hex(4)}"
        self.clients[client] = None
        return 201, {}, {**seen.fields, "client_id": client}

    def _authorize(self, seen: Seen) -> Reply:
        asked = seen.fields
        if asked["client_id"] not in self.clients:
            return 400, {}, {"error": "invalid_client"}
        code = self._mint("code")
        self._codes[code] = Grant(asked["client_id"], asked.get("scope", "").split(), request=asked)
        query = urlencode({"code": code, "state": asked["state"]})
        return 302, {"Location": f"{asked['redirect_uri']}?{query}"}, b""

    def _token(self, seen: Seen) -> Reply:
        client, secret = (
            seen.fields.get("client_id", ""),
            seen.fields.get("client_secret"),
        )
        if basic := seen.headers.get("authorization"):
            client, secret = map(unquote_plus, base64.b64decode(basic.split()[1]).decode().split(":"))
        if client not in self.clients or self.clients[client] != secret:
            return 401, {}, {"error": "invalid_client"}
        if seen.fields.get("resource") != self.resource_metadata["resource"]:
            return 400, {}, {"error": "invalid_target"}
        grant = self._redeem(client, seen.fields)
        if not grant or grant.ended or grant.client != client:
            return 400, {}, {"error": "invalid_grant"}
        self.access = {token: held for token, held in self.access.items() if held is not grant}
        tokens = {
            "access_token": self._mint("access"),
            "token_type": "Bearer",
            "expires_in": self.expires_in,
        }
        self.access[self.issued[-1]] = grant
        if seen.fields["grant_type"] != "client_credentials":
            tokens["refresh_token"] = self._mint("refresh")
            self.refresh[self.issued[-1]] = grant
        return 200, {}, tokens

    def _redeem(self, client: str, fields: dict[str, str]) -> Grant | None:
        if fields["grant_type"] == "client_credentials":
            return Grant(client, fields.get("scope", "").split())
        if fields["grant_type"] == "refresh_token":
            token = fields["refresh_token"]
            if token in self._spent:
                self.replays += 1
                self._spent[token].ended = True
            if grant := self.refresh.pop(token, None):
                self._spent[token] = grant
            return grant
        grant = self._codes.pop(fields["code"], None)
        digest = hashlib.sha256(fields["code_verifier"].encode()).digest()
        proof = {
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "redirect_uri": fields["redirect_uri"],
        }
        return grant if grant and proof.items() <= grant.request.items() else None

    def _mint(self, kind: str) -> str:
        self.issued.append(f"{kind}-{secrets.token_hex(12)}")
        return self.issued[-1]
