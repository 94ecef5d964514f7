"""What a caller may say about a server, a pool and a call. Times are milliseconds.

Where a class has several bases, they are listed so that the facade's own fields come first.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal, TypeAlias, TypedDict

from ._json import fields_of
from ._log import Logger
from ._oauth import MCPOAuthOptions, MCPSignInHandler, MCPTokenStore
from ._protocol import (
    MCPElicitationHandler,
    MCPEventHandler,
    MCPLoggingLevel,
    MCPLogHandler,
    MCPProgressHandler,
    MCPRoot,
    MCPSamplingHandler,
    MCPToolDefinition,
)
from ._record import build, record
from ._search import MCPEmbedder

_Path: TypeAlias = str | os.PathLike[str]
_Hook: TypeAlias = Callable[[dict[str, Any]], object]


@record
class StdioServerConfig:
    """A server that runs as a child process. No shell is involved."""

    command: str
    """The program that runs the server. No shell reads it, and it is not split at spaces."""
    args: Sequence[_Path] | None = field(default=None, repr=False)
    """The arguments to start the program with, one word in each item."""
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Environment variables for the program, set over those that it inherits."""
    cwd: _Path | None = None
    """The program's working directory. By default it is the caller's."""
    inheritEnv: bool | None = None
    """Whether the program gets the whole environment rather than an allow-list. It is off by default."""


@record
class HttpServerConfig:
    """A server at a URL. `fetch` is ignored. Its `repr` hides the URL, which often holds a key."""

    url: str = field(repr=False)
    """The `http://` or `https://` address of the server's endpoint."""
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """HTTP headers to send with every request, such as `Authorization`."""
    fetch: object = field(default=None, repr=False)
    """This is ignored. It is accepted so that options written for `indusagi` still fit."""
    transport: Literal["auto", "http", "sse", "sse-first"] | None = None
    """Which HTTP transport to speak. The default, `auto`, tries Streamable HTTP and then legacy SSE."""
    caFile: _Path | None = None
    """A PEM file of certificates to trust beside the system's."""


MCPServerConfig: TypeAlias = StdioServerConfig | HttpServerConfig
"""How a server is reached: as a child process, or at a URL."""


class MCPToolPolicy(TypedDict, total=False):
    """Which tools may be called.

    `approve` gets `{serverName, toolName, arguments, meta?, tool}`, and `True` allows the call.
    """

    exclude: Sequence[str]
    """Tools to hide, by their names on the server. `*` stands for any text, and `?` for one character."""
    readOnly: bool
    """Hides the tools that the server does not mark with `readOnlyHint`. It is off by default."""
    approve: _Hook
    """Is asked before each call, after `beforeCall`. Only `True` lets the call go ahead."""


class MCPToolHooks(TypedDict, total=False):
    """`beforeCall` may return `{"arguments": ...}` to replace them, and `afterCall` `{"result": ...}`."""

    beforeCall: _Hook
    """Runs before each call, and may return new `arguments` in a dict.

    If it raises, the tool is not called.
    """
    afterCall: _Hook
    """Gets each call's `result` or `error`, and may return a new `result` in a dict.

    If it raises, the result is withheld.
    """


class MCPCallOptions(TypedDict, total=False):
    """The keyword arguments of any request."""

    timeout: float | None
    """How many milliseconds this request may go without an answer or progress.

    The default is the client's.
    """
    maxTotalTimeout: float | None
    """How many milliseconds this request may take, whatever its progress."""
    headers: Mapping[str, str] | None
    """HTTP headers for this request alone, set over the configured ones."""
    meta: Mapping[str, Any] | None
    """Members to add to the request's `_meta`."""
    onProgress: MCPProgressHandler | None
    """Gets the progress that the server reports for this request."""
    repairArguments: bool | None
    """Puts a model's arguments right against the tool's schema, as a pool always does.

    For a client it is off by default.
    """


@record
class _Connection:
    """What the facade says of a server in a pool."""

    name: str
    """The server's name in errors, logs and tool names."""
    config: MCPServerConfig | Mapping[str, Any] = field(repr=False)
    """How the server is reached: a `command` to run, or a `url`."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""


@record
class _Observers:
    """What it adds for a client."""

    logger: MCPLogHandler | Logger | None = None
    """Gets log messages of every level. Without it, errors go to stderr."""
    enableServerLogs: bool | None = None
    """Whether the server's own log messages are passed on. It is on by default."""
    enableProgressTracking: bool | None = None
    """Whether the progress of every call is passed on. By default it is when there is a progress handler."""
    roots: Sequence[MCPRoot] | None = None
    """The folders and files that a server is told it may work in. By default none are offered."""


@record
class _Defaults:
    """What a pool can set for all of its servers, beside `logger` and `roots`."""

    reconnect: bool | None = None
    """Whether a server that dies is restarted. It is off by default."""
    inheritEnv: bool | None = None
    """Whether a child process gets the whole environment rather than an allow-list. It is off by default."""
    quiet: bool | None = None
    """Without a logger, prints not even errors unless `INDUSAGI_DEBUG` is set. It is off by default."""
    onElicitation: MCPElicitationHandler | None = None
    """Answers a server's questions for the user. Without it, servers are told that they cannot ask."""
    onSampling: MCPSamplingHandler | None = None
    """Answers a server's requests for a model's reply. Without it, servers are told that they cannot ask."""
    onProgress: MCPProgressHandler | None = None
    """Gets the progress that a server reports for any call."""
    onEvent: MCPEventHandler | None = None
    """Gets every notification, changes of the connection's state included."""
    onSignIn: MCPSignInHandler | None = None
    """Shows a person the URL at which to sign in to a server."""
    tokenStore: MCPTokenStore | None = field(default=None, repr=False)
    """Keeps OAuth logins in storage of your own. By default they are kept in memory."""
    handles: Sequence[Literal["urlElicitation", "samplingTools"]] | None = None
    """Declares that `onElicitation` also takes URL mode, or that `onSampling` also takes tools."""


@record
class _Entry(_Defaults, _Observers, _Connection):
    """The fields of both classes below, whose methods are slow to generate twice."""

    connectTimeout: float | None = None
    """How many milliseconds starting and the handshake may take. The default is `timeout`."""
    maxTotalTimeout: float | None = None
    """How many milliseconds a call may take, whatever its progress. The default is ten times `timeout`."""
    protocolVersion: str | None = None
    """The revision of the protocol to speak, or else fail. By default it is detected."""
    logLevel: MCPLoggingLevel | None = None
    """The least severe level of the server's log messages to pass on. By default a logger gets them all."""
    clientInfo: Mapping[str, Any] | None = None
    """The `name` and `version` that the server is told. By default they are this library's."""
    validateOutput: bool | None = None
    """Whether results are checked against their tool's `outputSchema`. It is off by default."""
    limits: Mapping[str, int] | None = None
    """Bounds on the server, with their defaults: `maxMessageBytes` (64 MiB), `maxDepth` (200), `maxPages`
    (10,000), `maxStderrBytes` (16 KiB), `maxQueuedEvents` (10,000) and `maxConnections` (256).
    """
    toolOutput: Literal["preview", "full"] | None = None
    """How much of a result an agent tool shows the model.

    The default, `preview`, is 4 lines and 500 characters.
    """
    namespace: str | None = None
    """The prefix of the names under which a model sees this server's tools. The default is `name`."""
    displayName: str | None = None
    """A label for people, which a pool's routes give. It does not change any tool's name."""
    tools: Sequence[str | MCPToolDefinition | Mapping[str, Any]] | None = None
    """The only tools to list and call, by their names on the server.

    An item may be a definition, whose fields replace the server's.
    """
    metadata: Any = None
    """Your own data, which is carried along and never read."""
    policy: MCPToolPolicy | None = None
    """Which tools may be called, and who approves each call. By default all may be."""
    hooks: MCPToolHooks | None = None
    """Functions that run before and after every tool call."""
    oauth: MCPOAuthOptions | bool | None = None
    """How to sign in to the server. `False` leaves a 401 unanswered."""
    lazy: bool | None = None
    """In a pool, starts a server only at its first request, once its catalogue has been saved.

    It is off by default.
    """
    idleTimeout: float | None = None
    """Stops a server after this many milliseconds without a request; by default, never.

    It starts again on demand, without its state.
    """
    catalogCache: _Path | bool | None = None
    """The folder for lazy servers' catalogues, or `False` to save none.

    The default is `indusagi-mcp/catalogs` in the system's cache folder.
    """
    perUser: bool | None = None
    """Gives each user of a gateway an instance of their own. Anywhere else, such a server does not start."""
    enabled: bool | None = None
    """With `False`, a pool leaves the server out, and a client refuses to connect. It is on by default."""
    mask: Sequence[str] | None = field(default=None, repr=False)
    """More values to hide in errors and logs, beside those that are recognised as secrets."""

    def __repr__(self) -> str:
        config = self.config if isinstance(self.config, MCPServerConfig) else ...
        return f"{type(self).__name__}(name={self.name!r}, config={config!r}, timeout={self.timeout!r})"


class MCPConnectionOptions(_Entry):
    """One server: its name, how it is reached, and any option of `MCPClientOptions`."""


class MCPClientOptions(_Entry):
    """Everything about one server. Only `name` and `config` are needed."""


@record
class BaseServerOptions:
    """The options of a client that do not say which server it is for."""

    logger: MCPLogHandler | Logger | None = None
    """Gets log messages of every level. Without it, errors go to stderr."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""
    enableServerLogs: bool | None = None
    """Whether the server's own log messages are passed on. It is on by default."""
    enableProgressTracking: bool | None = None
    """Whether the progress of every call is passed on. By default it is when there is a progress handler."""
    roots: Sequence[MCPRoot] | None = None
    """The folders and files that a server is told it may work in. By default none are offered."""


ServerEntry: TypeAlias = MCPClientOptions | MCPConnectionOptions | Mapping[str, Any]
"""One server's options, as a dataclass or as a mapping."""


@record
class _Servers:
    """What only a pool has, and the first of its defaults."""

    servers: Sequence[ServerEntry] = field(repr=False)
    """The options of each server, such as the list that `loadMCPConfig` returns."""
    logger: MCPLogHandler | Logger | None = None
    """Gets log messages of every level. Without it, errors go to stderr."""
    roots: Sequence[MCPRoot] | None = None
    """The folders and files that a server is told it may work in. By default none are offered."""


@record
class MCPClientPoolOptions(_Defaults, _Servers):
    """A pool's servers, and defaults for all of them."""

    lazy: bool | None = None
    """In a pool, starts a server only at its first request, once its catalogue has been saved.

    It is off by default.
    """
    idleTimeout: float | None = None
    """Stops a server after this many milliseconds without a request; by default, never.

    It starts again on demand, without its state.
    """
    catalogCache: _Path | bool | None = None
    """The folder for lazy servers' catalogues, or `False` to save none.

    The default is `indusagi-mcp/catalogs` in the system's cache folder.
    """
    resultBudget: int | None = None
    """The most characters of a result that a model is shown at once; it reads on with `read_result`.

    By default nothing is cut.
    """
    embed: MCPEmbedder | None = None
    """Turns texts into vectors, so that searches for tools go by meaning as well as by words."""


def as_options(entry: object) -> MCPClientOptions | MCPConnectionOptions:
    """Options as they are, or made from a mapping: a caller's, or one from the core."""
    if isinstance(entry, MCPClientOptions | MCPConnectionOptions):
        return entry
    given = fields_of(entry)
    config = given.get("config") or given.get("transport") or {}
    if isinstance(config, Mapping) and "kind" not in config:
        if config.get("command"):
            config = build(StdioServerConfig, config)
        elif config.get("url"):
            config = build(HttpServerConfig, config)
    return build(MCPConnectionOptions, {"name": "", **given, "config": config})
