"""The options of `_options`, as dicts. Only type checkers need these, so a program loads them on first use.

A test holds their keys to the fields of the dataclasses.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NoReturn, TypeAlias, TypedDict

from ._log import Logger
from ._oauth import MCPOAuthOptions, MCPSignInHandler, MCPTokenStore
from ._options import (
    MCPClientOptions,
    MCPConnectionOptions,
    MCPServerConfig,
    MCPToolHooks,
    MCPToolPolicy,
    _Path,
)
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
from ._search import MCPEmbedder

Untyped: TypeAlias = Mapping[str, NoReturn]
"""A `dict[str, Any]` fits this, as one read from a file must. A literal does not, so its keys are checked."""


class _ConfigDict(TypedDict, total=False):
    kind: Literal["stdio", "http", "sse"]
    """Says which transport this config is for."""
    command: str
    """The program that runs the server. No shell reads it, and it is not split at spaces."""
    args: Sequence[_Path] | None
    """The arguments to start the program with, one word in each item."""
    env: Mapping[str, str] | None
    """Environment variables for the program, set over those that it inherits."""
    cwd: _Path | None
    """The program's working directory. By default it is the caller's."""
    inheritEnv: bool | None
    """Whether the program gets the whole environment rather than an allow-list. It is off by default."""
    url: str
    """The `http://` or `https://` address of the server's endpoint."""
    headers: Mapping[str, str] | None
    """HTTP headers to send with every request, such as `Authorization`."""
    fetch: object
    """This is ignored. It is accepted so that options written for `indusagi` still fit."""
    transport: Literal["auto", "http", "sse", "sse-first"] | None
    """Which HTTP transport to speak. The default, `auto`, tries Streamable HTTP and then legacy SSE."""
    caFile: _Path | None
    """A PEM file of certificates to trust beside the system's."""


class _Defaults(TypedDict, total=False):
    logger: MCPLogHandler | Logger | None
    """Gets log messages of every level. Without it, errors go to stderr."""
    roots: Sequence[MCPRoot | Mapping[str, str]] | None
    """The folders and files that a server is told it may work in. By default none are offered."""
    reconnect: bool | None
    """Whether a server that dies is restarted. It is off by default."""
    lazy: bool | None
    """In a pool, starts a server only at its first request, once its catalogue has been saved.

    It is off by default.
    """
    idleTimeout: float | None
    """Stops a server after this many milliseconds without a request; by default, never.

    It starts again on demand, without its state.
    """
    catalogCache: _Path | bool | None
    """The folder for lazy servers' catalogues, or `False` to save none.

    The default is `indusagi-mcp/catalogs` in the system's cache folder.
    """
    inheritEnv: bool | None
    """Whether a child process gets the whole environment rather than an allow-list. It is off by default."""
    quiet: bool | None
    """Without a logger, prints not even errors unless `INDUSAGI_DEBUG` is set. It is off by default."""
    onElicitation: MCPElicitationHandler | None
    """Answers a server's questions for the user. Without it, servers are told that they cannot ask."""
    onSampling: MCPSamplingHandler | None
    """Answers a server's requests for a model's reply. Without it, servers are told that they cannot ask."""
    onProgress: MCPProgressHandler | None
    """Gets the progress that a server reports for any call."""
    onEvent: MCPEventHandler | None
    """Gets every notification, changes of the connection's state included."""
    onSignIn: MCPSignInHandler | None
    """Shows a person the URL at which to sign in to a server."""
    tokenStore: MCPTokenStore | None
    """Keeps OAuth logins in storage of your own. By default they are kept in memory."""
    handles: Sequence[Literal["urlElicitation", "samplingTools"]] | None
    """Declares that `onElicitation` also takes URL mode, or that `onSampling` also takes tools."""


class _Named(TypedDict):
    name: str
    """The server's name in errors, logs and tool names."""


class MCPClientOptionsDict(_Named, _Defaults, total=False):
    """`MCPClientOptions` as a dict, in which `config` may also be called `transport`."""

    config: MCPServerConfig | _ConfigDict | Untyped
    """How the server is reached: a `command` to run, or a `url`."""
    transport: MCPServerConfig | _ConfigDict | Untyped
    """Another name for `config`."""
    timeout: float | None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""
    enableServerLogs: bool | None
    """Whether the server's own log messages are passed on. It is on by default."""
    enableProgressTracking: bool | None
    """Whether the progress of every call is passed on. By default it is when there is a progress handler."""
    connectTimeout: float | None
    """How many milliseconds starting and the handshake may take. The default is `timeout`."""
    maxTotalTimeout: float | None
    """How many milliseconds a call may take, whatever its progress. The default is ten times `timeout`."""
    protocolVersion: str | None
    """The revision of the protocol to speak, or else fail. By default it is detected."""
    logLevel: MCPLoggingLevel | None
    """The least severe level of the server's log messages to pass on. By default a logger gets them all."""
    clientInfo: Mapping[str, Any] | None
    """The `name` and `version` that the server is told. By default they are this library's."""
    validateOutput: bool | None
    """Whether results are checked against their tool's `outputSchema`. It is off by default."""
    limits: Mapping[str, int] | None
    """Bounds on the server, with their defaults: `maxMessageBytes` (64 MiB), `maxDepth` (200), `maxPages`
    (10,000), `maxStderrBytes` (16 KiB), `maxQueuedEvents` (10,000) and `maxConnections` (256).
    """
    toolOutput: Literal["preview", "full"] | None
    """How much of a result an agent tool shows the model.

    The default, `preview`, is 4 lines and 500 characters.
    """
    namespace: str | None
    """The prefix of the names under which a model sees this server's tools. The default is `name`."""
    displayName: str | None
    """A label for people, which a pool's routes give. It does not change any tool's name."""
    perUser: bool | None
    """Gives each user of a gateway an instance of their own. Anywhere else, such a server does not start."""
    enabled: bool | None
    """With `False`, a pool leaves the server out, and a client refuses to connect. It is on by default."""
    mask: Sequence[str] | None
    """More values to hide in errors and logs, beside those that are recognised as secrets."""
    tools: Sequence[str | MCPToolDefinition | Mapping[str, Any]] | None
    """The only tools to list and call, by their names on the server.

    An item may be a definition, whose fields replace the server's.
    """
    metadata: Any
    """Your own data, which is carried along and never read."""
    policy: MCPToolPolicy | None
    """Which tools may be called, and who approves each call. By default all may be."""
    hooks: MCPToolHooks | None
    """Functions that run before and after every tool call."""
    oauth: MCPOAuthOptions | bool | None
    """How to sign in to the server. `False` leaves a 401 unanswered."""


Entry: TypeAlias = MCPClientOptions | MCPConnectionOptions | MCPClientOptionsDict | Untyped
"""One server's options, as a dataclass or as a dict."""


class _Servers(TypedDict):
    servers: Sequence[Entry]
    """The options of each server, such as the list that `loadMCPConfig` returns."""


class MCPClientPoolOptionsDict(_Servers, _Defaults, total=False):
    """`MCPClientPoolOptions` as a dict."""

    resultBudget: int | None
    """The most characters of a result that a model is shown at once; it reads on with `read_result`.

    By default nothing is cut.
    """
    embed: MCPEmbedder | None
    """Turns texts into vectors, so that searches for tools go by meaning as well as by words."""
