"""The one error class, its codes and its guards."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeGuard

from ._compat import StrEnum


class MCPErrorCode(StrEnum):
    """What kind of failure an `MCPError` is."""

    CONNECTION_FAILED = "CONNECTION_FAILED"
    """The server could not be started or reached, or the handshake failed."""
    TIMEOUT = "TIMEOUT"
    """`timeout`, `maxTotalTimeout` or `connectTimeout` passed."""
    TOOL_NOT_FOUND = "TOOL_NOT_FOUND"
    """The server has no such tool, or a filter hides it."""
    INVALID_PARAMETERS = "INVALID_PARAMETERS"
    """The server refused the parameters, or they cannot be sent."""
    SERVER_ERROR = "SERVER_ERROR"
    """The server answered with a JSON-RPC error, which is in `details`."""
    TRANSPORT_ERROR = "TRANSPORT_ERROR"
    """An HTTP request failed, or its response held no reply."""
    NOT_CONNECTED = "NOT_CONNECTED"
    """There is no connection, or it ended."""
    PROTOCOL_ERROR = "PROTOCOL_ERROR"
    """The reply was unreadable, failed validation, or broke a limit."""
    CONFIG_ERROR = "CONFIG_ERROR"
    """Options or a config entry cannot be used."""
    SCHEMA_CONVERSION_ERROR = "SCHEMA_CONVERSION_ERROR"
    """A schema cannot be used."""
    RESOURCE_NOT_FOUND = "RESOURCE_NOT_FOUND"
    """The server has no such resource."""
    PROMPT_NOT_FOUND = "PROMPT_NOT_FOUND"
    """The server has no such prompt."""
    SESSION_ERROR = "SESSION_ERROR"
    """An HTTP session was lost and could not be renewed."""


# The enum is the facade's, so the three codes that only C and Rust have take their nearest member.
_NEAREST = {"CANCELLED": "CONNECTION_FAILED", "MISUSE": "NOT_CONNECTED", "INTERNAL": "TRANSPORT_ERROR"}


class MCPError(Exception):
    """A failure, with the server and the tool that it concerns.

    `options` may hold `serverName`, `toolName` and `cause`.
    """

    name = "MCPError"
    """This is always `MCPError`, for code that tells errors apart by name."""

    def __init__(
        self,
        message: str,
        code: MCPErrorCode,
        details: object = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        options = options or {}
        self.message = message
        """Says what went wrong, for a person."""
        self.code = code
        """The kind of failure, for a program to branch on."""
        self.details: Any = details
        """Facts for a program. For a JSON-RPC error this is the server's error object."""
        self.serverName: str | None = options.get("serverName")
        """The server that the failure concerns, if there is one."""
        self.toolName: str | None = options.get("toolName")
        """The tool that the failure concerns, if there is one."""
        if isinstance(cause := options.get("cause"), BaseException):
            self.__cause__ = cause

    def toJSON(self) -> dict[str, Any]:
        """The error as plain data."""
        return {
            "name": self.name,
            "message": self.message,
            "code": str(self.code),
            "details": self.details,
            "serverName": self.serverName,
            "toolName": self.toolName,
        }

    def __str__(self) -> str:
        server = f" (server: {self.serverName})" if self.serverName else ""
        tool = f" (tool: {self.toolName})" if self.toolName else ""
        return f"MCPError [{self.code}]: {self.message}{server}{tool}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.code), self.__dict__


def isMCPError(error: object) -> TypeGuard[MCPError]:
    """Whether a value is an `MCPError`."""
    return isinstance(error, MCPError)


def isSessionError(error: object) -> bool:
    """Whether the connection or its session is gone, so that `connect()` may mend it."""
    return isMCPError(error) and error.code in (MCPErrorCode.SESSION_ERROR, MCPErrorCode.NOT_CONNECTED)


def error_from_json(error: Mapping[str, Any]) -> MCPError:
    code = MCPErrorCode(_NEAREST.get(error["code"], error["code"]))
    return MCPError(error["message"], code, error.get("details"), error)
