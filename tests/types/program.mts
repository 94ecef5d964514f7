// Only checked, never run, with `strict` and `exactOptionalPropertyTypes`.

import type * as sdk2 from "@modelcontextprotocol/client";
import type * as sdk1 from "@modelcontextprotocol/sdk/types.js";
import { Agent } from "@openai/agents";
import type { InferToolOutput, ToolSet } from "ai";
import type * as mcp from "indusagi-mcp";
import { renderToolResults } from "indusagi-mcp";
import * as forAi from "indusagi-mcp/ai";
import * as forLangchain from "indusagi-mcp/langchain";
import { server } from "indusagi-mcp/openai-agents";
import { createAgent } from "langchain";
import type OpenAI from "openai";
import { z } from "zod";

declare const pool: mcp.MCPClientPool;
declare const client: mcp.MCPClient;
declare const written: mcp.MCPToolDefinition;
declare const theirs: sdk1.CallToolResult;

const tools = [...(await client.listTools()), ...(await pool.getTools())];
tools satisfies sdk1.Tool[] satisfies sdk2.Tool[];
written satisfies sdk1.Tool satisfies sdk2.Tool;
const result = await pool.callTool("a");
result satisfies sdk1.CallToolResult satisfies sdk2.CallToolResult;
(await client.callTool("a", {})) satisfies sdk1.CallToolResult satisfies sdk2.CallToolResult;
renderToolResults("openai", [{ id: "1", result: theirs }]) satisfies OpenAI.ChatCompletionMessageParam[];
(await pool.getTools("openai")) satisfies OpenAI.ChatCompletionTool[];
(await pool.getTools("openai-responses")) satisfies OpenAI.Responses.Tool[];
// @ts-expect-error: a listed tool's schema has a real type.
tools[0]?.inputSchema.type satisfies number | undefined;

(await forAi.tools(pool, { search: true, needsApproval: "writes" })) satisfies ToolSet;
const add = { inputSchema: z.object({ a: z.number() }), outputSchema: z.object({ sum: z.number() }) };
const typed = (await forAi.tools(pool, { schemas: { add } })) satisfies ToolSet;
({ sum: 1 }) satisfies InferToolOutput<typeof typed.add>;
// @ts-expect-error: the sum is a number.
({ sum: "1" }) satisfies InferToolOutput<typeof typed.add>;
createAgent({ model: "any", tools: await forLangchain.tools(pool, { needsApproval: ["a"] }) });
new Agent({ name: "a", mcpServers: [server(pool, { search: { always: ["a"] } })] });
// @ts-expect-error: this framework has no approval step for local servers.
server(pool, { needsApproval: true });

/** The optional members that refuse `undefined`. */
type Inexact<T> = {
  [Key in keyof T]-?: object extends Pick<T, Key>
    ? Record<Key, undefined> extends Pick<T, Key>
      ? never
      : Key
    : never;
}[keyof T];
declare function takesUndefined<_ extends never>(): void;
takesUndefined<Inexact<mcp.MCPClientOptions>>();
takesUndefined<Inexact<mcp.MCPClientPoolOptions>>();
takesUndefined<Inexact<mcp.MCPCallOptions>>();
takesUndefined<Inexact<mcp.StdioServerConfig> | Inexact<mcp.HttpServerConfig>>();
takesUndefined<Inexact<mcp.MCPToolPolicy> | Inexact<mcp.MCPToolHooks> | Inexact<mcp.MCPOAuthOptions>>();
takesUndefined<Inexact<mcp.MCPServerOptions> | Inexact<mcp.MCPHttpOptions> | Inexact<mcp.MCPServerTool>>();
takesUndefined<Inexact<mcp.MCPToolOutcome> | Inexact<mcp.MCPElicitResult> | Inexact<mcp.MCPRoot>>();
// @ts-expect-error: the check can fail.
takesUndefined<Inexact<{ timeout?: number }>>();
