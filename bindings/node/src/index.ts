// The package's main entry, which is also `indusagi/mcp`.

/// <reference lib="esnext.disposable" preserve="true" />

export { MCPClient } from "./client.js";
export { isMCPError, isSessionError, MCPError, MCPErrorCode } from "./errors.js";
export type { MCPLogHandler, MCPLogMessage } from "./log.js";
export type { MCPOAuthOptions, MCPSignInHandler, MCPSignInRequest, MCPTokenStore } from "./oauth.js";
export type * from "./options.js";
export { MCPClientPool } from "./pool.js";
export type * from "./protocol.js";
