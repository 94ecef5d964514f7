"""A Model Context Protocol client, pool and server on a Rust core. Also importable as `indusagi.mcp`."""

import importlib
from typing import TYPE_CHECKING

from ._client import MCPClient
from ._errors import MCPError, MCPErrorCode, isMCPError, isSessionError
from ._native import VERSION as __version__
from ._oauth import MCPOAuthOptions, MCPSignInHandler, MCPSignInRequest, MCPTokenStore
from ._options import (
    BaseServerOptions,
    HttpServerConfig,
    MCPCallOptions,
    MCPClientOptions,
    MCPClientPoolOptions,
    MCPConnectionOptions,
    MCPServerConfig,
    MCPToolHooks,
    MCPToolPolicy,
    StdioServerConfig,
)
from ._pool import MCPClientPool
from ._protocol import (
    MCPClientState,
    MCPContentBlock,
    MCPElicitationHandler,
    MCPElicitRequest,
    MCPElicitResult,
    MCPEventHandler,
    MCPInitializeResult,
    MCPLoggingLevel,
    MCPLogHandler,
    MCPLogMessage,
    MCPProgressHandler,
    MCPProgressNotification,
    MCPPrompt,
    MCPResource,
    MCPResourceTemplate,
    MCPRoot,
    MCPSamplingHandler,
    MCPServerStatus,
    MCPSignOut,
    MCPSkill,
    MCPTask,
    MCPToolCallRequest,
    MCPToolCallResult,
    MCPToolDefinition,
)
from ._providers import (
    MCPToolFormat,
    MCPToolLoss,
    MCPToolOutcome,
    MCPToolReport,
    MCPToolRoute,
    renderToolResults,
)
from ._search import MCPEmbedder, MCPSearchOptions
from ._watch import MCPConfigWatch

if TYPE_CHECKING:
    from ._agent_tools import (
        AgentTool,
        MCPToolClient,
        createMCPAgentToolFactory,
        createMCPToolsMap,
        createMCPToolsRecord,
    )
    from ._client_factory import MCPFactoryClient, createMCPClientFactory
    from ._config import (
        EXAMPLE_CONFIG,
        MCPConfigFile,
        MCPConfigProblem,
        MCPConfigReport,
        MCPConfigReportEntry,
        MCPServerConfigEntry,
        MCPServerConfigValue,
        createDefaultConfig,
        ensureProjectConfigDir,
        ensureUserConfigDir,
        getProjectConfigPath,
        getUserConfigPath,
        inspectMCPConfig,
        loadMCPConfig,
        saveConfig,
        saveProjectConfig,
        saveUserConfig,
    )
    from ._error_factories import (
        createConfigError,
        createConnectionError,
        createInvalidParametersError,
        createNotConnectedError,
        createSchemaConversionError,
        createServerError,
        createTimeoutError,
        createToolNotFoundError,
    )
    from ._load_tools import loadMCPTools
    from ._option_dicts import MCPClientOptionsDict, MCPClientPoolOptionsDict
    from ._registry import InitializedMCP, ToolRegistry, initializeMCP, registerMCPToolsInRegistry
    from ._request_context import MCPRequestContext, MCPUser
    from ._schema import applyPassthrough, convertMCPInputSchema, convertMCPOutputSchema, jsonSchemaToTypeBox
    from ._server import MCPHostedTool, MCPServer, MCPServerOptions, createMCPServer
else:
    # These load on first use: a client needs none of them, and they would double the time to import.
    _LATER = (
        "config error_factories schema agent_tools registry load_tools client_factory request_context server"
        " option_dicts"
    )

    def __getattr__(name: str) -> object:
        for module in _LATER.split() if name in __all__ else ():
            if name in (found := vars(importlib.import_module(f"._{module}", __name__))):
                return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "EXAMPLE_CONFIG",
    "AgentTool",
    "BaseServerOptions",
    "HttpServerConfig",
    "InitializedMCP",
    "MCPCallOptions",
    "MCPClient",
    "MCPClientOptions",
    "MCPClientOptionsDict",
    "MCPClientPool",
    "MCPClientPoolOptions",
    "MCPClientPoolOptionsDict",
    "MCPClientState",
    "MCPConfigFile",
    "MCPConfigProblem",
    "MCPConfigReport",
    "MCPConfigReportEntry",
    "MCPConfigWatch",
    "MCPConnectionOptions",
    "MCPContentBlock",
    "MCPElicitRequest",
    "MCPElicitResult",
    "MCPElicitationHandler",
    "MCPEmbedder",
    "MCPError",
    "MCPErrorCode",
    "MCPEventHandler",
    "MCPFactoryClient",
    "MCPHostedTool",
    "MCPInitializeResult",
    "MCPLogHandler",
    "MCPLogMessage",
    "MCPLoggingLevel",
    "MCPOAuthOptions",
    "MCPProgressHandler",
    "MCPProgressNotification",
    "MCPPrompt",
    "MCPRequestContext",
    "MCPResource",
    "MCPResourceTemplate",
    "MCPRoot",
    "MCPSamplingHandler",
    "MCPSearchOptions",
    "MCPServer",
    "MCPServerConfig",
    "MCPServerConfigEntry",
    "MCPServerConfigValue",
    "MCPServerOptions",
    "MCPServerStatus",
    "MCPSignInHandler",
    "MCPSignInRequest",
    "MCPSignOut",
    "MCPSkill",
    "MCPTask",
    "MCPTokenStore",
    "MCPToolCallRequest",
    "MCPToolCallResult",
    "MCPToolClient",
    "MCPToolDefinition",
    "MCPToolFormat",
    "MCPToolHooks",
    "MCPToolLoss",
    "MCPToolOutcome",
    "MCPToolPolicy",
    "MCPToolReport",
    "MCPToolRoute",
    "MCPUser",
    "StdioServerConfig",
    "ToolRegistry",
    "__version__",
    "applyPassthrough",
    "convertMCPInputSchema",
    "convertMCPOutputSchema",
    "createConfigError",
    "createConnectionError",
    "createDefaultConfig",
    "createInvalidParametersError",
    "createMCPAgentToolFactory",
    "createMCPClientFactory",
    "createMCPServer",
    "createMCPToolsMap",
    "createMCPToolsRecord",
    "createNotConnectedError",
    "createSchemaConversionError",
    "createServerError",
    "createTimeoutError",
    "createToolNotFoundError",
    "ensureProjectConfigDir",
    "ensureUserConfigDir",
    "getProjectConfigPath",
    "getUserConfigPath",
    "initializeMCP",
    "inspectMCPConfig",
    "isMCPError",
    "isSessionError",
    "jsonSchemaToTypeBox",
    "loadMCPConfig",
    "loadMCPTools",
    "registerMCPToolsInRegistry",
    "renderToolResults",
    "saveConfig",
    "saveProjectConfig",
    "saveUserConfig",
]
