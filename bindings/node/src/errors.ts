// The one error class, its codes and its guards. Depends on nothing, so every module can throw it.

/** What kind of failure an {@link MCPError} is. */
export enum MCPErrorCode {
  CONNECTION_FAILED = "CONNECTION_FAILED",
  TIMEOUT = "TIMEOUT",
  TOOL_NOT_FOUND = "TOOL_NOT_FOUND",
  INVALID_PARAMETERS = "INVALID_PARAMETERS",
  SERVER_ERROR = "SERVER_ERROR",
  TRANSPORT_ERROR = "TRANSPORT_ERROR",
  NOT_CONNECTED = "NOT_CONNECTED",
  PROTOCOL_ERROR = "PROTOCOL_ERROR",
  CONFIG_ERROR = "CONFIG_ERROR",
  SCHEMA_CONVERSION_ERROR = "SCHEMA_CONVERSION_ERROR",
  RESOURCE_NOT_FOUND = "RESOURCE_NOT_FOUND",
  PROMPT_NOT_FOUND = "PROMPT_NOT_FOUND",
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
  name: string;
  message: string;
  code: MCPErrorCode;
  details?: unknown;
  serverName?: string;
  toolName?: string;
}

/** A failure, with the server and the tool that it concerns. */
export class MCPError extends Error {
  override readonly name = "MCPError";
  readonly code: MCPErrorCode;
  /** Facts for a program. For a JSON-RPC error this is the server's error object. */
  readonly details?: unknown;
  readonly serverName?: string;
  readonly toolName?: string;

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

  toJSON(): ErrorJSON {
    const { name, message, code, details, serverName, toolName } = this;
    return { name, message, code, details, serverName, toolName };
  }

  /** `MCPError [CODE]: message (server: name) (tool: name)` */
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
