// A pool's tools for LangChain and LangGraph: `indusagi-mcp/langchain`.

import type { DynamicStructuredTool } from "@langchain/core/tools";
import type { MCPClientPool, MCPToolCallResult } from "../index.js";
import {
  type Answer,
  answerOf,
  call,
  failure,
  refuseUnknown,
  requiring,
  type Shown,
  type ToolOptions,
} from "./bridge.js";

/** The pool's tools as they are now. A pool that is not open is opened. */
export async function tools(
  pool: MCPClientPool,
  { search, needsApproval, ...unknown }: ToolOptions = {},
): Promise<DynamicStructuredTool[]> {
  refuseUnknown(unknown);
  if (needsApproval) pool.checkApproval(needsApproval);
  const load = () => Promise.all([import("@langchain/core/tools"), import("@langchain/core/messages")]);
  const [{ DynamicStructuredTool }, { ToolMessage }] = await requiring("@langchain/core", load);
  await pool.ready();
  return (await pool.getTools("framework", { search })).map(
    ({ name, description = "", inputSchema, annotations, _meta }) =>
      new DynamicStructuredTool({
        name,
        description,
        schema: inputSchema as object,
        metadata: { annotations, _meta },
        responseFormat: "content_and_artifact",
        verboseParsingErrors: true,
        async func(args, _, config) {
          const asks = needsApproval && (await pool.needsApproval(needsApproval, name, args));
          const answer =
            (asks && (await refusal(name, args))) || (await call(pool, name, args, config?.signal));
          if (!answer.shown.isError) return [content(answer.shown), artifact(answer.result)];
          const error = failure(name, answer);
          const id: string | undefined = Object(config).toolCall?.id;
          if (!id) throw error;
          return [new ToolMessage({ status: "error", content: error.message, name, tool_call_id: id }), []];
        },
      }),
  );
}

/** Asks and is answered as `humanInTheLoopMiddleware` is, so that the same interface serves both. */
async function refusal(name: string, args: unknown): Promise<Answer | undefined> {
  const { interrupt } = await requiring("@langchain/langgraph", () => import("@langchain/langgraph"));
  const answer: { decisions: [{ type: string; message?: string }] } = interrupt({
    actionRequests: [{ name, args }],
    reviewConfigs: [{ actionName: name, allowedDecisions: ["approve", "reject"] }],
  });
  const [{ type, message: text = `The call to ${name} was not approved.` }] = answer.decisions;
  return type === "approve" ? undefined : answerOf({ content: [{ type: "text", text }], isError: true });
}

/** `@langchain/openai` would show the model audio or a file as base64 text, so those go in the artifact. */
function content(shown: Shown): string | object[] {
  const blocks = shown.content.map((block) =>
    block.type === "image"
      ? { type: block.type, data: block.data, mimeType: block.mimeType }
      : { type: "text", text: block.text },
  );
  return blocks.some(({ type }) => type === "image") ? blocks : blocks.map(({ text }) => text).join("\n");
}

/** In the shape that `@langchain/mcp-adapters` gives. */
function artifact({ content, structuredContent, _meta }: MCPToolCallResult): object[] {
  const data = [
    { type: "mcp_structured_content", data: structuredContent },
    { type: "mcp_meta", data: _meta },
  ].filter(({ data }) => data !== undefined);
  return [...(content ?? []).filter(({ type }) => type === "audio" || type === "resource"), ...data];
}
