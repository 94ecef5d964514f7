// The one error class, its codes and its guards. Depends on nothing, so every module can throw it.

/** What kind of failure an {@link MCPError} is. */
export enum MCPErrorCode {
  /** The server could not be started or reached, or the handshake failed. */
  CONNECTION_FAILED = "CONNECTION_FAILED",
  /** `timeout`, `maxTotalTimeout` or `connectTimeout` passed. */
  TIMEOUT = "TIMEOUT",
  /** The server has no such tool, or a filter hides it. */
  TOOL_NOT_FOUND = "TOOL_NOT_FOUND",
  /** The server refused the parameters, or they cannot be sent. */
  INVALID_PARAMETERS = "INVALID_PARAMETERS",
  /** The server answered with a JSON-RPC error, which is in `details`. */
  SERVER_ERROR = "SERVER_ERROR",
  /** An HTTP request failed, or its response held no reply. */
  TRANSPORT_ERROR = "TRANSPORT_ERROR",
  /** There is no connection, or it ended. */
  NOT_CONNECTED = "NOT_CONNECTED",
  /** The reply was unreadable, failed validation, or broke a limit. */
  PROTOCOL_ERROR = "PROTOCOL_ERROR",
  /** Options or a config entry cannot be used. */
  CONFIG_ERROR = "CONFIG_ERROR",
  /** A schema cannot be used. */
  SCHEMA_CONVERSION_ERROR = "SCHEMA_CONVERSION_ERROR",
  /** The server has no such resource. */
  RESOURCE_NOT_FOUND = "RESOURCE_NOT_FOUND",
  /** The server has no such prompt. */
  PROMPT_NOT_FOUND = "PROMPT_NOT_FOUND",
  /** An HTTP session was lost and could not be renewed. */
  SESSION_ERROR = "SESSION_ERROR",
}

/** The enum is the facade's, so the three codes that only C and Rust have take their nearest member. */
const NEAREST: Record<string, MCPErrorCode> = {
  CANCELLED: MCPErrorCode.CONNECTION_FAILED,
  MISUSE: MCPErrorCode.NOT_CONNECTED,
  INTERNAL: MCPErrorCode.TRANSPORT_ERROR,
};

/** An error as data: what `toJSON()` returns and the core sends. */
export interface ErrorJSON {
  /** This is always `MCPError`, for code that tells errors apart by name. */
  name: string;
  /** Says what went wrong, for a person. */
  message: string;
  /** The kind of failure, for a program to branch on. */
  code: MCPErrorCode;
  /** Facts for a program. For a JSON-RPC error this is the server's error object. */
  details?: unknown;
  /** The server that the failure concerns, if there is one. */
  serverName?: string;
  /** The tool that the failure concerns, if there is one. */
  toolName?: string;
}

/** A failure, with the server and the tool that it concerns. */
export class MCPError extends Error {
  /** This is always `MCPError`, for code that tells errors apart by name. */
  override readonly name = "MCPError";
  /** The kind of failure, for a program to branch on. */
  readonly code: MCPErrorCode;
  /** Facts for a program. For a JSON-RPC error this is the server's error object. */
  readonly details?: unknown;
  /** The server that the failure concerns, if there is one. */
  readonly serverName?: string;
  /** The tool that the failure concerns, if there is one. */
  readonly toolName?: string;

  /** Makes an error. `options` names the server and the tool that it concerns, and its cause. */
  constructor(
    message: string,
    code: MCPErrorCode,
    details?: unknown,
    options?: { serverName?: string; toolName?: string; cause?: unknown },
  ) {
    super(message, options?.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.details = details;
    this.serverName = options?.serverName;
    this.toolName = options?.toolName;
  }

  /** Gives the error as plain data, which `JSON.stringify` then writes. */
  toJSON(): ErrorJSON {
    const { name, message, code, details, serverName, toolName } = this;
    return { name, message, code, details, serverName, toolName };
  }

  /** Gives one line, as in `MCPError [CODE]: message (server: name) (tool: name)`. */
  override toString(): string {
    const server = this.serverName ? ` (server: ${this.serverName})` : "";
    const tool = this.toolName ? ` (tool: ${this.toolName})` : "";
    return `MCPError [${this.code}]: ${this.message}${server}${tool}`;
  }
}

/** Whether a caught value is an {@link MCPError}. */
export function isMCPError(error: unknown): error is MCPError {
  return error instanceof MCPError;
}

/** Whether an error means that the connection or its session is gone, so that `connect()` may mend it. */
export function isSessionError(error: unknown): boolean {
  return (
    isMCPError(error) &&
    (error.code === MCPErrorCode.SESSION_ERROR || error.code === MCPErrorCode.NOT_CONNECTED)
  );
}

/** @internal The core writes `null` for what is unset; callers expect `undefined`. */
export function errorFromJSON(json: ErrorJSON, cause?: unknown): MCPError {
  return new MCPError(json.message, NEAREST[json.code] ?? json.code, json.details ?? undefined, {
    serverName: json.serverName ?? undefined,
    toolName: json.toolName ?? undefined,
    cause,
  });
}

/** @internal The text of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
