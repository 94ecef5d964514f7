"""Ready-made errors. The core words them, so that they read the same in every language."""

from __future__ import annotations

from ._calls import compute
from ._errors import MCPError, MCPErrorCode


def _create(
    factory: str,
    subject: object,
    serverName: str | None,
    details: object = None,
    cause: BaseException | None = None,
) -> MCPError:
    # `details` stays the caller's own object: it need not be JSON.
    text = None if subject is None else str(subject)
    made = compute("createError", {"factory": factory, "subject": text, "serverName": serverName})
    options = {"serverName": made["serverName"], "toolName": made["toolName"], "cause": cause}
    return MCPError(made["message"], MCPErrorCode(made["code"]), made["details"] or details, options)


def createConnectionError(serverName: str, cause: BaseException | None = None) -> MCPError:
    """Makes the CONNECTION_FAILED error for a server that could not be started or reached."""
    return _create("connection", cause, serverName, cause=cause)


def createTimeoutError(operation: str, serverName: str | None = None) -> MCPError:
    """Makes the TIMEOUT error for an operation that took too long."""
    return _create("timeout", operation, serverName)


def createToolNotFoundError(toolName: str, serverName: str | None = None) -> MCPError:
    """Makes the TOOL_NOT_FOUND error for a tool that a server does not have."""
    return _create("toolNotFound", toolName, serverName)


def createInvalidParametersError(toolName: str, details: object, serverName: str | None = None) -> MCPError:
    """Makes the INVALID_PARAMETERS error for arguments that a tool cannot take."""
    return _create("invalidParameters", toolName, serverName, details)


def createServerError(message: str, serverName: str | None = None, details: object = None) -> MCPError:
    """Makes the SERVER_ERROR error for a failure that a server reported."""
    return _create("server", message, serverName, details)


def createNotConnectedError(serverName: str | None = None) -> MCPError:
    """Makes the NOT_CONNECTED error for a call that has no connection to use."""
    return _create("notConnected", None, serverName)


def createConfigError(message: str, details: object = None) -> MCPError:
    """Makes the CONFIG_ERROR error for options or a file that cannot be used."""
    return _create("config", message, None, details)


def createSchemaConversionError(toolName: str, details: object, serverName: str | None = None) -> MCPError:
    """Makes the SCHEMA_CONVERSION_ERROR error for a tool whose schema cannot be used."""
    return _create("schemaConversion", toolName, serverName, details)
