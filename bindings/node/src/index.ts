// The package's main entry, which is also `indusagi/mcp`.

/// <reference lib="esnext.disposable" preserve="true" />

export {
  type AgentTool,
  type AgentToolResult,
  createMCPAgentToolFactory,
  createMCPToolsMap,
  createMCPToolsRecord,
  type MCPAgentToolOptions,
  type MCPToolClient,
  type ToolMetadata,
} from "./agent-tools.js";
export { MCPClient } from "./client.js";
export * from "./client-factory.js";
export * from "./config.js";
export * from "./error-factories.js";
export { isMCPError, isSessionError, MCPError, MCPErrorCode } from "./errors.js";
export type { MCPServerTool } from "./hosted.js";
export { loadMCPTools } from "./load-tools.js";
export type { MCPLogHandler, MCPLogMessage } from "./log.js";
export type { MCPOAuthOptions, MCPSignInHandler, MCPSignInRequest, MCPTokenStore } from "./oauth.js";
export type * from "./options.js";
export { MCPClientPool, type MCPConfigWatch } from "./pool.js";
export type * from "./protocol.js";
export * from "./providers.js";
export * from "./registry.js";
export type { MCPQuestion, MCPRequestContext, MCPUser } from "./request-context.js";
export {
  applyPassthrough,
  convertMCPInputSchema,
  convertMCPOutputSchema,
  jsonSchemaToTypeBox,
  type TypeBoxSchema,
} from "./schema.js";
export type { MCPEmbedder, MCPSearchOptions, MCPToolListOptions } from "./search.js";
export type { MCPHostedTool, MCPHttpOptions, MCPServerOptions } from "./server.js";
export { createMCPServer, MCPServer } from "./server.js";
export type { MCPStandardSchema, MCPToolOptions } from "./typed-tool.js";
