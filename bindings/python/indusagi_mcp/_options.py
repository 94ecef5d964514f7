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
    args: Sequence[_Path] | None = field(default=None, repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: _Path | None = None
    inheritEnv: bool | None = None


@record
class HttpServerConfig:
    """A server at a URL. `fetch` is ignored. Its `repr` hides the URL, which often holds a key."""

    url: str = field(repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    fetch: object = field(default=None, repr=False)
    transport: Literal["auto", "http", "sse", "sse-first"] | None = None
    caFile: _Path | None = None


MCPServerConfig: TypeAlias = StdioServerConfig | HttpServerConfig


class MCPToolPolicy(TypedDict, total=False):
    """Which tools may be called.

    `approve` gets `{serverName, toolName, arguments, meta?, tool}`, and `True` allows the call.
    """

    exclude: Sequence[str]
    readOnly: bool
    approve: _Hook


class MCPToolHooks(TypedDict, total=False):
    """`beforeCall` may return `{"arguments": ...}` to replace them, and `afterCall` `{"result": ...}`."""

    beforeCall: _Hook
    afterCall: _Hook


class MCPCallOptions(TypedDict, total=False):
    """The keyword arguments of any request."""

    timeout: float | None
    maxTotalTimeout: float | None
    headers: Mapping[str, str] | None
    meta: Mapping[str, Any] | None
    onProgress: MCPProgressHandler | None
    repairArguments: bool | None


@record
class _Connection:
    """What the facade says of a server in a pool."""

    name: str
    config: MCPServerConfig | Mapping[str, Any] = field(repr=False)
    timeout: float | None = None


@record
class _Observers:
    """What it adds for a client."""

    logger: MCPLogHandler | Logger | None = None
    enableServerLogs: bool | None = None
    enableProgressTracking: bool | None = None
    roots: Sequence[MCPRoot] | None = None


@record
class _Defaults:
    """What a pool can set for all of its servers, beside `logger` and `roots`."""

    reconnect: bool | None = None
    inheritEnv: bool | None = None
    quiet: bool | None = None
    onElicitation: MCPElicitationHandler | None = None
    onSampling: MCPSamplingHandler | None = None
    onProgress: MCPProgressHandler | None = None
    onEvent: MCPEventHandler | None = None
    onSignIn: MCPSignInHandler | None = None
    tokenStore: MCPTokenStore | None = field(default=None, repr=False)
    handles: Sequence[Literal["urlElicitation", "samplingTools"]] | None = None


@record
class _Entry(_Defaults, _Observers, _Connection):
    """The fields of both classes below, whose methods are slow to generate twice."""

    connectTimeout: float | None = None
    maxTotalTimeout: float | None = None
    protocolVersion: str | None = None
    logLevel: MCPLoggingLevel | None = None
    clientInfo: Mapping[str, Any] | None = None
    validateOutput: bool | None = None
    limits: Mapping[str, int] | None = None
    toolOutput: Literal["preview", "full"] | None = None
    namespace: str | None = None
    displayName: str | None = None
    tools: Sequence[str | MCPToolDefinition | Mapping[str, Any]] | None = None
    metadata: Any = None
    policy: MCPToolPolicy | None = None
    hooks: MCPToolHooks | None = None
    oauth: MCPOAuthOptions | bool | None = None
    lazy: bool | None = None
    idleTimeout: float | None = None
    catalogCache: _Path | bool | None = None
    perUser: bool | None = None
    enabled: bool | None = None
    mask: Sequence[str] | None = field(default=None, repr=False)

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
    timeout: float | None = None
    enableServerLogs: bool | None = None
    enableProgressTracking: bool | None = None
    roots: Sequence[MCPRoot] | None = None


ServerEntry: TypeAlias = MCPClientOptions | MCPConnectionOptions | Mapping[str, Any]


@record
class _Servers:
    """What only a pool has, and the first of its defaults."""

    servers: Sequence[ServerEntry] = field(repr=False)
    logger: MCPLogHandler | Logger | None = None
    roots: Sequence[MCPRoot] | None = None


@record
class MCPClientPoolOptions(_Defaults, _Servers):
    """A pool's servers, and defaults for all of them."""

    lazy: bool | None = None
    idleTimeout: float | None = None
    catalogCache: _Path | bool | None = None
    resultBudget: int | None = None
    embed: MCPEmbedder | None = None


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
