// A pool as one of the `mcpServers` of an agent of the OpenAI Agents SDK: `indusagi-mcp/openai-agents`.
// The SDK takes any object of the right shape, so nothing of it is imported.

import type { CallToolResult, MCPServer } from "@openai/agents";
import { isMCPError, type MCPClientPool, MCPError, MCPErrorCode } from "../index.js";
import { call, failure, refuseUnknown, type SearchOptions, type Shown } from "./bridge.js";

const OWN_OPTIONS = [
  "name",
  "toolFilter",
  "toolMetaResolver",
  "customDataExtractor",
  "toolInputGuardrails",
  "toolOutputGuardrails",
  "useStructuredContent",
  "errorFunction",
] as const;

/** `search`, and what the SDK's own servers take. */
export type ServerOptions = SearchOptions & Partial<Pick<MCPServer, (typeof OWN_OPTIONS)[number]>>;

/** All of the pool's servers as one, listed anew at each turn. A pool that is not open is opened. */
export function server(pool: MCPClientPool, { search, ...options }: ServerOptions = {}): MCPServer {
  const known: readonly string[] = OWN_OPTIONS;
  refuseUnknown(Object.fromEntries(Object.entries(options).filter(([name]) => !known.includes(name))));
  if (search && options.toolFilter) {
    const message = "toolFilter would not see the tools behind search; use pool.restrictTools";
    throw new MCPError(message, MCPErrorCode.CONFIG_ERROR);
  }
  let opened: Promise<void> | undefined;
  const poolNames = new Map<string, string>();

  const callToolResult: NonNullable<MCPServer["callToolResult"]> = async (listed, args, meta, given) => {
    const name = poolNames.get(listed) ?? listed;
    const { result, shown } = await call(pool, name, args, given?.signal, meta);
    if (shown.isError) throw failure(name, { result, shown });
    const { structuredContent } = options.useStructuredContent ? shown : result;
    return { content: shown.content.map(forModel), structuredContent, _meta: result._meta } as CallToolResult;
  };

  return {
    name: "indusagi-mcp",
    cacheToolsList: false,
    // The SDK's default tells the model nothing of the cause.
    errorFunction: ({ error }) => (isMCPError(error) ? error.message : "Error: the tool could not be run."),
    ...options,
    connect() {
      opened = pool.ready();
      return opened;
    },
    close: () => pool.disconnectAll(),
    invalidateToolsCache: () => Promise.resolve(),
    async listTools() {
      await (opened ?? this.connect());
      const taken = new Set<string>();
      const tools = (await pool.getTools("framework", { search })).map((tool) => {
        // The SDK writes `-` as `_`, and ends the run if two names then meet.
        let name = tool.name;
        while (taken.has(name.replaceAll("-", "_"))) name += "_";
        taken.add(name.replaceAll("-", "_"));
        poolNames.set(name, tool.name);
        return { ...tool, name };
      });
      return tools as unknown as Awaited<ReturnType<MCPServer["listTools"]>>;
    },
    callToolResult,
    callTool: async (...given) => (await callToolResult(...given)).content,
  };
}

/** One block that the SDK does not know makes it show the model the whole result as JSON, base64 and all. */
function forModel(block: Shown["content"][number]): CallToolResult["content"][number] {
  if (block.type === "text" || block.type === "audio") return { type: "text", text: block.text };
  const media = { data: block.data, mediaType: block.mimeType };
  if (block.type === "image") return { type: "image", image: media };
  return { type: "file", file: { ...media, filename: "result.pdf" } };
}
