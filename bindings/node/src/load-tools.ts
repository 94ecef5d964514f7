// From config paths to agent tools in one call.

import { type AgentTool, createMCPAgentToolFactory, type MCPAgentToolOptions } from "./agent-tools.js";
import { compute } from "./calls.js";
import { printLog } from "./log.js";
import type { MCPClientOptions } from "./options.js";
import { pathOf } from "./paths.js";
import { MCPClientPool } from "./pool.js";

/**
 * Starts the servers that `paths` configure, and returns their tools. Each keeps its server running.
 *
 * A path is a file or a directory to search. `tools` keeps only those named, ignoring case, `_` and `-`.
 * Both may be joined with commas. Whatever fails is skipped, silently unless INDUSAGI_DEBUG is set.
 */
export async function loadMCPTools(
  paths: string | URL | readonly (string | URL)[] | undefined,
  tools?: string | readonly string[] | null,
  options?: MCPAgentToolOptions,
): Promise<AgentTool[]> {
  const { servers, errors } = compute<{ servers: MCPClientOptions[]; errors: string[] }>("loadServers", {
    paths: paths ? [paths].flat().map(pathOf) : undefined,
  });
  for (const error of errors) printLog("warning", error);
  const pool = new MCPClientPool({ servers, quiet: true });
  if (tools !== undefined && tools !== null) pool.restrictTools(tools);
  await pool.connectAll();
  const report = await pool.inspectTools();
  const clients = new Map(pool.getAllClients().map((client) => [client.serverName, client]));
  return report.routes.flatMap(({ name, serverName, toolName }, at) => {
    const [tool, client] = [report.tools[at], clients.get(serverName)];
    return tool && client
      ? createMCPAgentToolFactory({ ...tool, name: toolName }, client, { ...options, name })()
      : [];
  });
}
