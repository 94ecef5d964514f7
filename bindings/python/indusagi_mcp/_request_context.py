"""What a hosted tool, resource or prompt is given besides its arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ._calls import Handle
from ._errors import MCPError
from ._json import pick
from ._log import print_log
from ._protocol import MCPLoggingLevel

_UPDATE_FIELDS = ("progress", "total", "message", "content")


class CancelToken:
    """Tells a tool that its call was cancelled. It has the members of the framework's token."""

    __slots__ = ("_callbacks", "cancelled", "reason")

    def __init__(self) -> None:
        self.cancelled = False
        """Whether the call has been cancelled."""
        self.reason: str | None = None
        """Why the call was cancelled, or `None` while it has not been."""
        self._callbacks: dict[object, Callable[[], object]] = {}

    @property
    def aborted(self) -> bool:
        """The same as `cancelled`."""
        return self.cancelled

    def cancel(self, reason: str | None = "the request was cancelled") -> None:
        """Runs the callbacks, once."""
        if self.cancelled:
            return
        self.cancelled, self.reason = True, reason
        for callback in list(self._callbacks.values()):
            try:
                callback()
            except Exception as error:
                print_log("error", f"[MCP Server] A cancellation callback failed: {error!r}")

    def add_callback(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Calls `callback()` on cancellation, or now if that is past. Returns the way to take it back."""
        key = object()
        if self.cancelled:
            callback()
        else:
            self._callbacks[key] = callback
        return lambda: self._callbacks.pop(key, None)

    def child(self) -> CancelToken:
        """A token that is cancelled with this one, or alone."""
        child = CancelToken()
        self.add_callback(lambda: child.cancel(self.reason))
        return child

    def raise_if_cancelled(self) -> None:
        """Raises `asyncio.CancelledError` once the token is cancelled."""
        if self.cancelled:
            import asyncio

            raise asyncio.CancelledError(self.reason)


class MCPUser(NamedTuple):
    """A caller whose token has been checked: its `sub` or its name in `users`, and its scopes."""

    name: str
    """The token's `sub`, or the caller's name in the server's `users`."""
    scopes: tuple[str, ...]
    """What the token allows. A token from `users` has no scopes."""


class MCPRequestContext:
    """The request being served. It works the same for clients of every revision.

    For a stateless client, a question ends this run of the handler, which runs again from the top
    once the client has answered. So ask before any side effect. A question whose wording differs
    from run to run needs a `key`.
    """

    __slots__ = ("_request", "signal")

    def __init__(self, request: Handle) -> None:
        self._request = request
        self.signal = CancelToken()
        """Fires when the client cancels the request."""
        request.on_withdrawn = self.signal.cancel

    @property
    def protocolVersion(self) -> str:
        """The revision that the client speaks."""
        return str(self._request.now("getCaller")["protocolVersion"])

    @property
    def capabilities(self) -> dict[str, Any]:
        """The client's capabilities."""
        return dict(self._request.now("getCaller")["capabilities"])

    @property
    def meta(self) -> dict[str, Any]:
        """The request's `_meta`."""
        return dict(self._request.now("getCaller").get("meta", {}))

    @property
    def user(self) -> MCPUser | None:
        """Who is calling. It is known for HTTP requests to a server with `auth` or `users`."""
        user = self._request.now("getCaller").get("user")
        return MCPUser(user["name"], tuple(user["scopes"])) if user else None

    @property
    def headers(self) -> dict[str, str]:
        """The HTTP request's headers, by their names in lower case. Other transports have none."""
        return dict(self._request.now("getHeaders"))

    def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Reports progress, if the client asked for it. Any thread may call it."""
        self._tell("progress", {"progress": progress, "total": total, "message": message})

    def log(self, level: MCPLoggingLevel, data: object) -> None:
        """Sends a log message, if the client wants this level. Any thread may call it."""
        self._tell("log", {"level": level, "data": data})

    async def elicit(self, params: Mapping[str, Any], *, key: str | None = None) -> dict[str, Any]:
        """Asks the user, with `{message, requestedSchema}`. Gives `{action, content?}`."""
        return dict(await self._request.call("elicit", {**params, "key": key}))

    async def sample(self, params: Mapping[str, Any], *, key: str | None = None) -> dict[str, Any]:
        """Asks the client's model, with `{messages, maxTokens, ...}`. Gives `{role, content, model}`."""
        return dict(await self._request.call("sample", {**params, "key": key}))

    async def listRoots(self, *, key: str | None = None) -> dict[str, Any]:
        """Asks for the client's roots. Gives `{roots}`."""
        return dict(await self._request.call("listRoots", {"key": key}))

    async def ask(self, questions: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Asks several `{kind, params?, key?}` in one round trip. The kinds: elicitation, sampling, roots."""
        return list(await self._request.call("ask", {"questions": questions}))

    def startTask(self) -> str | None:
        """Turns a tool's call into a task from here on, and gives its id. `None` if the client takes none."""
        taskId: str | None = self._request.now("startTask")
        return taskId

    def closeStream(self) -> None:
        """Closes the HTTP connection of a 2025-11-25 client, which comes back while the call goes on."""
        self._tell("closeStream", None)

    def _update(self, update: object) -> None:
        """A tool's `onUpdate`. The `details` of a partial result stay here, and need not be JSON."""
        self._tell("progress", update if isinstance(update, str) else pick(update, _UPDATE_FIELDS))

    def _tell(self, operation: str, params: object) -> None:
        try:
            self._request.now(operation, params)
        except MCPError as error:
            # The handle is closed once the request is over, and a late report is no fault.
            if error.code != "NOT_CONNECTED":
                raise
