// A pool's tools for the Vercel AI SDK: `indusagi-mcp/ai`.

import type { Tool, ToolResultPart } from "ai";
import type { MCPClientPool, MCPToolCallResult } from "../index.js";
import {
  call,
  checkRule,
  failure,
  missing,
  onlyText,
  refuseUnknown,
  requiring,
  show,
  type ToolOptions,
} from "./bridge.js";

/**
 * The pool's tools as they are now, to pass as `tools`. A pool that is not open is opened.
 * A tool's `output` is the server's whole result.
 */
export async function tools(
  pool: MCPClientPool,
  { search, needsApproval, ...unknown }: ToolOptions = {},
): Promise<Record<string, Tool<unknown, unknown> & { type: "dynamic" }>> {
  refuseUnknown(unknown);
  await checkRule(needsApproval);
  const ai = await requiring("ai", () => import("ai"));
  // An older version would run a tool without asking for approval.
  if (!("ToolLoopAgent" in ai)) throw missing("ai@latest");
  const { dynamicTool, jsonSchema } = ai;
  await pool.ready();
  const definitions = await pool.getTools("framework", { search });
  const entries = definitions.map(({ name, title, description, inputSchema, annotations, _meta }) => {
    const tool = dynamicTool({
      title,
      description,
      metadata: annotations && { annotations },
      inputSchema: jsonSchema(inputSchema as object),
      needsApproval: needsApproval ? (input) => pool.needsApproval(needsApproval, name, input) : undefined,
      async execute(input, { abortSignal }) {
        const result = await call(pool, name, input, { signal: abortSignal });
        if (result.isError) throw failure(name, result);
        return result;
      },
      toModelOutput: ({ output }) => forModel(output as MCPToolCallResult),
    });
    return [name, { ...tool, _meta }] as const;
  });
  return Object.fromEntries(entries);
}

function forModel(result: MCPToolCallResult): ToolResultPart["output"] {
  const shown = show(result);
  const text = onlyText(shown);
  if (text !== undefined) return { type: "text", value: text };
  const value = shown.content.map((block) => {
    if (block.type === "text") return block;
    const type = block.type === "image" ? ("image-data" as const) : ("file-data" as const);
    return { type, data: block.data, mediaType: block.mimeType };
  });
  return { type: "content", value };
}
