// Ready-made errors. The core words them, so that they read the same in every language.

import { compute } from "./calls.js";
import { type ErrorJSON, errorFromJSON, type MCPError, messageOf } from "./errors.js";

/** `details` stays the caller's own object: it need not be JSON. */
function create(params: object, details?: unknown, cause?: unknown): MCPError {
  const json = compute<ErrorJSON>("createError", params);
  return errorFromJSON({ ...json, details: details ?? json.details }, cause);
}

/** Makes the CONNECTION_FAILED error for a server that could not be started or reached. */
export function createConnectionError(serverName: string, cause?: unknown): MCPError {
  const text = cause === undefined ? undefined : messageOf(cause);
  return create({ factory: "connection", serverName, subject: text }, undefined, cause);
}

/** Makes the TIMEOUT error for an operation that took too long. */
export function createTimeoutError(operation: string, serverName?: string): MCPError {
  return create({ factory: "timeout", subject: operation, serverName });
}

/** Makes the TOOL_NOT_FOUND error for a tool that a server does not have. */
export function createToolNotFoundError(toolName: string, serverName?: string): MCPError {
  return create({ factory: "toolNotFound", subject: toolName, serverName });
}

/** Makes the INVALID_PARAMETERS error for arguments that a tool cannot take. */
export function createInvalidParametersError(
  toolName: string,
  details: unknown,
  serverName?: string,
): MCPError {
  return create({ factory: "invalidParameters", subject: toolName, serverName }, details);
}

/** Makes the SERVER_ERROR error for a failure that a server reported. */
export function createServerError(message: string, serverName?: string, details?: unknown): MCPError {
  return create({ factory: "server", subject: message, serverName }, details);
}

/** Makes the NOT_CONNECTED error for a call that has no connection to use. */
export function createNotConnectedError(serverName?: string): MCPError {
  return create({ factory: "notConnected", serverName });
}

/** Makes the CONFIG_ERROR error for options or a file that cannot be used. */
export function createConfigError(message: string, details?: unknown): MCPError {
  return create({ factory: "config", subject: message }, details);
}

/** Makes the SCHEMA_CONVERSION_ERROR error for a tool whose schema cannot be used. */
export function createSchemaConversionError(
  toolName: string,
  details: unknown,
  serverName?: string,
): MCPError {
  return create({ factory: "schemaConversion", subject: toolName, serverName }, details);
}
