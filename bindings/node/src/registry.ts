// Puts agent tools in a registry: the framework's, the small one here, or any with `register`.

import {
  type AgentTool,
  createMCPAgentToolFactory,
  type MCPToolClient,
  type ToolMetadata,
} from "./agent-tools.js";
import { loadMCPConfig } from "./config.js";
import { createToolNotFoundError } from "./error-factories.js";
import { messageOf } from "./errors.js";
import { printLog } from "./log.js";
import { MCPClientPool } from "./pool.js";
import type { MCPToolDefinition } from "./protocol.js";

/** What {@link registerMCPToolsInRegistry} needs of a registry. */
export interface MCPToolRegistry {
  /** Takes a tool's metadata, and a function that makes the tool. */
  register(meta: ToolMetadata & { category: "mcp" }, create: () => AgentTool): unknown;
}

/** Tools by name, for programs that do not use the framework's registry. */
export class ToolRegistry implements MCPToolRegistry {
  readonly #entries = new Map<string, { meta: ToolMetadata; create: () => AgentTool }>();

  /** Adds a tool's metadata and its factory, in place of any with the same `name`. */
  register(meta: ToolMetadata, create: () => AgentTool): void {
    this.#entries.set(meta.name, { meta, create });
  }

  /** Makes one tool. An unknown name is a TOOL_NOT_FOUND error. */
  create(name: string): AgentTool {
    const entry = this.#entries.get(name);
    if (!entry) throw createToolNotFoundError(name);
    return entry.create();
  }

  /** Makes these tools. */
  createMany(names: readonly string[]): AgentTool[] {
    return names.map((name) => this.create(name));
  }

  /** Each tool's `name`, `label`, `category` and `description`. */
  listMetadata(): ToolMetadata[] {
    return Array.from(this.#entries.values(), ({ meta }) => meta);
  }
}

/** Calls `registry.register(meta, factory)` for each tool, and counts those that it took. */
export async function registerMCPToolsInRegistry(
  registry: MCPToolRegistry,
  client: MCPToolClient,
  tools: readonly MCPToolDefinition[],
): Promise<number> {
  let count = 0;
  for (const tool of tools) {
    try {
      const create = createMCPAgentToolFactory(tool, client);
      const { name, label, description } = create();
      registry.register({ name, label, category: "mcp", description }, create);
      count += 1;
    } catch (error) {
      printLog(
        "error",
        `[${client.serverName}] Failed to register tool ${JSON.stringify(tool?.name)}: ${messageOf(error)}`,
      );
    }
  }
  return count;
}

/** Loads the config for `cwd`, connects its servers and registers their tools. Failures are skipped. */
export async function initializeMCP(
  registry: MCPToolRegistry,
  cwd?: string,
): Promise<{ pool: MCPClientPool; toolCount: number }> {
  const pool = new MCPClientPool({ servers: loadMCPConfig(cwd) });
  await pool.connectAll();
  const listed = await pool.listAllTools();
  let toolCount = 0;
  for (const client of pool.getAllClients()) {
    const tools = Object.hasOwn(listed, client.serverName) ? listed[client.serverName] : undefined;
    toolCount += await registerMCPToolsInRegistry(registry, client, tools ?? []);
  }
  return { pool, toolCount };
}
