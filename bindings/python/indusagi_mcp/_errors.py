"""The one error class, its codes and its guards."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeGuard

from ._compat import StrEnum


class MCPErrorCode(StrEnum):
    """What kind of failure an `MCPError` is."""

    CONNECTION_FAILED = "CONNECTION_FAILED"
    TIMEOUT = "TIMEOUT"
    TOOL_NOT_FOUND = "TOOL_NOT_FOUND"
    INVALID_PARAMETERS = "INVALID_PARAMETERS"
    SERVER_ERROR = "SERVER_ERROR"
    TRANSPORT_ERROR = "TRANSPORT_ERROR"
    NOT_CONNECTED = "NOT_CONNECTED"
    PROTOCOL_ERROR = "PROTOCOL_ERROR"
    CONFIG_ERROR = "CONFIG_ERROR"
    SCHEMA_CONVERSION_ERROR = "SCHEMA_CONVERSION_ERROR"
    RESOURCE_NOT_FOUND = "RESOURCE_NOT_FOUND"
    PROMPT_NOT_FOUND = "PROMPT_NOT_FOUND"
    SESSION_ERROR = "SESSION_ERROR"


# The enum is the facade's, so the three codes that only C and Rust have take their nearest member.
_NEAREST = {"CANCELLED": "CONNECTION_FAILED", "MISUSE": "NOT_CONNECTED", "INTERNAL": "TRANSPORT_ERROR"}


class MCPError(Exception):
    """A failure, with the server and the tool that it concerns.

    `options` may hold `serverName`, `toolName` and `cause`.
    """

    name = "MCPError"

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
        self.code = code
        self.details: Any = details
        self.serverName: str | None = options.get("serverName")
        self.toolName: str | None = options.get("toolName")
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
