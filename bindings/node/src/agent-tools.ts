// MCP tools in the shape that an agent loop calls. The core names them, converts their schemas
// and words their results; this module only makes the call.

import { unlessAborted } from "./abort.js";
import { compute } from "./calls.js";
import { MCPClient } from "./client.js";
import { isMCPError, messageOf } from "./errors.js";
import type { MCPCallOptions, MCPToolOutput } from "./options.js";
import type { MCPProgressNotification, MCPToolDefinition } from "./protocol.js";
import { applyMarks, type MarkedSchema, type TypeBoxSchema } from "./schema.js";

/** What an agent tool needs of a client. {@link MCPClient} is one, and so is a test double. */
export interface MCPToolClient {
  /** The server's name, which goes in front of its agent tools' names. */
  readonly serverName: string;
  /** Whether calls can be made. If not, an agent tool fails without trying. */
  readonly connected: boolean;
  /** Calls a tool by its name on the server, and gives its result. */
  callTool(name: string, args: Record<string, unknown>): Promise<unknown>;
}

/** Stands in for a client, and calls one tool through a pool. */
export class PoolRoute implements MCPToolClient {
  readonly connected = true;
  readonly serverName: string;
  readonly callTool: (
    name: string,
    args: Record<string, unknown>,
    options?: MCPCallOptions,
  ) => Promise<unknown>;

  constructor(serverName: string, callTool: PoolRoute["callTool"]) {
    this.serverName = serverName;
    this.callTool = callTool;
  }
}

/** What the model sees of a call (`content`), and what the program does (`details`). */
export interface AgentToolResult {
  /** The text and images to show the model. */
  content: ({ type: "text"; text: string } | { type: "image"; data: string; mimeType: string })[];
  /** The server's whole result, or facts about a failure, for the program. */
  details: unknown;
  /** Whether the call failed or was aborted. */
  isError?: boolean;
}

/** What a registry is told about a tool. */
export interface ToolMetadata {
  /** The name by which the tool is called. */
  name: string;
  /** The tool's own name on its server, without a prefix. */
  label: string;
  /** The group under which a registry lists the tool. It is `mcp` for the tools that are made here. */
  category: string;
  /** Tells a model what the tool does and when to use it. */
  description?: string;
}

/** A tool for an agent loop. */
export interface AgentTool extends ToolMetadata {
  /** Tells a model what the tool does and when to use it. */
  description: string;
  /** The JSON Schema that the arguments must fit. */
  parameters: TypeBoxSchema;
  /** Never rejects: a failure or an abort is a result with `isError`. `onUpdate` gets progress. */
  execute(
    toolCallId: string,
    params?: unknown,
    signal?: AbortSignal,
    onUpdate?: (update: AgentToolResult) => void,
  ): Promise<AgentToolResult>;
}

/** How agent tools are made. */
export interface MCPAgentToolOptions {
  /** Overrides the client's `toolOutput`. */
  toolOutput?: MCPToolOutput;
}

function failure(params: object): AgentToolResult {
  return compute("agentToolFailure", params);
}

function executor(client: MCPToolClient, toolName: string, toolOutput?: MCPToolOutput): AgentTool["execute"] {
  return async (_toolCallId, params, signal, onUpdate) => {
    const { serverName } = client;
    if (signal?.aborted) return failure({ reason: "alreadyAborted", serverName, toolName });
    if (!client.connected) return failure({ reason: "notConnected", serverName, toolName });
    const args = (params ?? {}) as Record<string, unknown>;
    const onProgress = onUpdate
      ? (progress: MCPProgressNotification) => onUpdate(compute("agentToolUpdate", progress))
      : undefined;
    try {
      const details = await (client instanceof MCPClient || client instanceof PoolRoute
        ? (client as Pick<PoolRoute, "callTool">).callTool(toolName, args, {
            signal,
            onProgress,
            repairArguments: true,
          })
        : unlessAborted(client.callTool(toolName, args), signal));
      return { ...compute<AgentToolResult>("agentToolResult", { result: details, toolOutput }), details };
    } catch (error) {
      if (signal?.aborted) return failure({ reason: "aborted" });
      if (!isMCPError(error)) return failure({ reason: "exception", message: messageOf(error) });
      return failure({ reason: "mcpError", ...error.toJSON(), details: undefined });
    }
  };
}

/** A function that makes the agent tool `{server}_{tool}`. The tool keeps its client alive. */
export function createMCPAgentToolFactory(
  mcpTool: MCPToolDefinition,
  client: MCPToolClient,
  options?: MCPAgentToolOptions & { /** Replaces the tool's whole name. */ name?: string },
): () => AgentTool {
  const own = client instanceof MCPClient ? client.options : undefined;
  const toolOutput = options?.toolOutput ?? own?.toolOutput;
  const request = {
    serverName: client.serverName,
    namespace: own?.namespace,
    name: options?.name,
    tool: mcpTool,
    toolOutput,
    typebox: true,
  };
  return () => {
    const tool = compute<AgentTool & { parameters: MarkedSchema }>("describeAgentTool", request);
    const execute = executor(client, mcpTool.name, toolOutput);
    return { ...tool, parameters: applyMarks(tool.parameters), execute };
  };
}

/** Agent tools by name, in a `Map`. */
export function createMCPToolsMap(
  tools: readonly MCPToolDefinition[],
  client: MCPToolClient,
  options?: MCPAgentToolOptions,
): Map<string, AgentTool> {
  const made = tools.map((tool) => createMCPAgentToolFactory(tool, client, options)());
  return new Map(made.map((tool) => [tool.name, tool]));
}

/** Agent tools by name, in an object. */
export function createMCPToolsRecord(
  tools: readonly MCPToolDefinition[],
  client: MCPToolClient,
  options?: MCPAgentToolOptions,
): Record<string, AgentTool> {
  return Object.fromEntries(createMCPToolsMap(tools, client, options));
}
