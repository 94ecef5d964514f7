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
    command: str
    args: Sequence[_Path] | None
    env: Mapping[str, str] | None
    cwd: _Path | None
    inheritEnv: bool | None
    url: str
    headers: Mapping[str, str] | None
    fetch: object
    transport: Literal["auto", "http", "sse", "sse-first"] | None
    caFile: _Path | None


class _Defaults(TypedDict, total=False):
    logger: MCPLogHandler | Logger | None
    roots: Sequence[MCPRoot | Mapping[str, str]] | None
    reconnect: bool | None
    lazy: bool | None
    idleTimeout: float | None
    catalogCache: _Path | bool | None
    inheritEnv: bool | None
    quiet: bool | None
    onElicitation: MCPElicitationHandler | None
    onSampling: MCPSamplingHandler | None
    onProgress: MCPProgressHandler | None
    onEvent: MCPEventHandler | None
    onSignIn: MCPSignInHandler | None
    tokenStore: MCPTokenStore | None
    handles: Sequence[Literal["urlElicitation", "samplingTools"]] | None


class _Named(TypedDict):
    name: str


class MCPClientOptionsDict(_Named, _Defaults, total=False):
    """`MCPClientOptions` as a dict, in which `config` may also be called `transport`."""

    config: MCPServerConfig | _ConfigDict | Untyped
    transport: MCPServerConfig | _ConfigDict | Untyped
    timeout: float | None
    enableServerLogs: bool | None
    enableProgressTracking: bool | None
    connectTimeout: float | None
    maxTotalTimeout: float | None
    protocolVersion: str | None
    logLevel: MCPLoggingLevel | None
    clientInfo: Mapping[str, Any] | None
    validateOutput: bool | None
    limits: Mapping[str, int] | None
    toolOutput: Literal["preview", "full"] | None
    namespace: str | None
    displayName: str | None
    perUser: bool | None
    enabled: bool | None
    mask: Sequence[str] | None
    tools: Sequence[str | MCPToolDefinition | Mapping[str, Any]] | None
    metadata: Any
    policy: MCPToolPolicy | None
    hooks: MCPToolHooks | None
    oauth: MCPOAuthOptions | bool | None


Entry: TypeAlias = MCPClientOptions | MCPConnectionOptions | MCPClientOptionsDict | Untyped


class _Servers(TypedDict):
    servers: Sequence[Entry]


class MCPClientPoolOptionsDict(_Servers, _Defaults, total=False):
    """`MCPClientPoolOptions` as a dict."""

    resultBudget: int | None
    embed: MCPEmbedder | None
