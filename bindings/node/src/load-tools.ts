// From config paths to agent tools in one call.

import {
  type AgentTool,
  createMCPAgentToolFactory,
  type MCPAgentToolOptions,
  PoolRoute,
} from "./agent-tools.js";
import { compute } from "./calls.js";
import { environment } from "./environment.js";
import { printLog } from "./log.js";
import type { MCPClientOptions, MCPClientPoolOptions } from "./options.js";
import { pathOf } from "./paths.js";
import { MCPClientPool } from "./pool.js";
import type { MCPToolListOptions } from "./search.js";

/**
 * Starts the servers that `paths` configure, and returns their tools. Each keeps its server running.
 *
 * A path is a file or a directory to search. `tools` keeps only those named, ignoring case, `_` and `-`.
 * Both may be joined with commas. Whatever fails is skipped, silently unless INDUSAGI_DEBUG is set.
 */
export async function loadMCPTools(
  paths: string | URL | readonly (string | URL)[] | undefined,
  tools?: string | readonly string[] | null,
  options?: MCPAgentToolOptions &
    Pick<MCPToolListOptions, "search"> &
    Pick<MCPClientPoolOptions, "embed" | "resultBudget">,
): Promise<AgentTool[]> {
  const { servers, errors } = compute<{ servers: MCPClientOptions[]; errors: string[] }>("loadServers", {
    paths: paths ? [paths].flat().map(pathOf) : undefined,
    ...environment(),
  });
  for (const error of errors) printLog("warning", error);
  const { toolOutput, search, embed, resultBudget } = options ?? {};
  const pool = new MCPClientPool({ servers, quiet: true, embed, resultBudget });
  if (tools !== undefined && tools !== null) pool.restrictTools(tools);
  await pool.connectAll();
  const report = await pool.inspectTools("mcp", { search });
  const routes = new Map(report.routes.map((route) => [route.name, route]));
  const clients = new Map(pool.getAllClients().map((client) => [client.serverName, client]));
  return report.tools.map((tool) => {
    const [name, route] = [tool.name, routes.get(tool.name)];
    const definition = { ...tool, name: route?.toolName ?? name };
    const client = route && !search && !resultBudget && clients.get(route.serverName);
    if (client) return createMCPAgentToolFactory(definition, client, { toolOutput, name })();
    const through = new PoolRoute(route?.serverName ?? "mcp", (_, ...rest) => pool.callTool(name, ...rest));
    const output = route || name === "call_tool" ? toolOutput : undefined;
    return createMCPAgentToolFactory(definition, through, { toolOutput: output ?? "full", name })();
  });
}
