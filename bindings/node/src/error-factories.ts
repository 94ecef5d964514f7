// Ready-made errors. The core words them, so that they read the same in every language.

import { compute } from "./calls.js";
import { type ErrorJSON, errorFromJSON, type MCPError, messageOf } from "./errors.js";

/** `details` stays the caller's own object: it need not be JSON. */
function create(params: object, details?: unknown, cause?: unknown): MCPError {
  const json = compute<ErrorJSON>("createError", params);
  return errorFromJSON({ ...json, details: details ?? json.details }, cause);
}

/** A CONNECTION_FAILED error. */
export function createConnectionError(serverName: string, cause?: unknown): MCPError {
  const text = cause === undefined ? undefined : messageOf(cause);
  return create({ factory: "connection", serverName, subject: text }, undefined, cause);
}

/** A TIMEOUT error. */
export function createTimeoutError(operation: string, serverName?: string): MCPError {
  return create({ factory: "timeout", subject: operation, serverName });
}

/** A TOOL_NOT_FOUND error. */
export function createToolNotFoundError(toolName: string, serverName?: string): MCPError {
  return create({ factory: "toolNotFound", subject: toolName, serverName });
}

/** An INVALID_PARAMETERS error. */
export function createInvalidParametersError(
  toolName: string,
  details: unknown,
  serverName?: string,
): MCPError {
  return create({ factory: "invalidParameters", subject: toolName, serverName }, details);
}

/** A SERVER_ERROR error. */
export function createServerError(message: string, serverName?: string, details?: unknown): MCPError {
  return create({ factory: "server", subject: message, serverName }, details);
}

/** A NOT_CONNECTED error. */
export function createNotConnectedError(serverName?: string): MCPError {
  return create({ factory: "notConnected", serverName });
}

/** A CONFIG_ERROR error. */
export function createConfigError(message: string, details?: unknown): MCPError {
  return create({ factory: "config", subject: message }, details);
}

/** A SCHEMA_CONVERSION_ERROR error. */
export function createSchemaConversionError(
  toolName: string,
  details: unknown,
  serverName?: string,
): MCPError {
  return create({ factory: "schemaConversion", subject: toolName, serverName }, details);
}
