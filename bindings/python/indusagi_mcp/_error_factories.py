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
    """A CONNECTION_FAILED error."""
    return _create("connection", cause, serverName, cause=cause)


def createTimeoutError(operation: str, serverName: str | None = None) -> MCPError:
    """A TIMEOUT error."""
    return _create("timeout", operation, serverName)


def createToolNotFoundError(toolName: str, serverName: str | None = None) -> MCPError:
    """A TOOL_NOT_FOUND error."""
    return _create("toolNotFound", toolName, serverName)


def createInvalidParametersError(toolName: str, details: object, serverName: str | None = None) -> MCPError:
    """An INVALID_PARAMETERS error."""
    return _create("invalidParameters", toolName, serverName, details)


def createServerError(message: str, serverName: str | None = None, details: object = None) -> MCPError:
    """A SERVER_ERROR error."""
    return _create("server", message, serverName, details)


def createNotConnectedError(serverName: str | None = None) -> MCPError:
    """A NOT_CONNECTED error."""
    return _create("notConnected", None, serverName)


def createConfigError(message: str, details: object = None) -> MCPError:
    """A CONFIG_ERROR error."""
    return _create("config", message, None, details)


def createSchemaConversionError(toolName: str, details: object, serverName: str | None = None) -> MCPError:
    """A SCHEMA_CONVERSION_ERROR error."""
    return _create("schemaConversion", toolName, serverName, details)
