// A pool's tools for the Vercel AI SDK: `indusagi-mcp/ai`.

import type { FlexibleSchema, InferSchema, Schema, Tool, ToolResultPart } from "ai";
import { type MCPClientPool, MCPError, MCPErrorCode, type MCPToolCallResult } from "../index.js";
import {
  type Answer,
  answerOf,
  call,
  failure,
  missing,
  onlyText,
  refuseUnknown,
  requiring,
  type Shown,
  type ToolOptions,
} from "./bridge.js";

/** By tool name. `inputSchema` stands in for the server's, and `outputSchema` parses its structured result. */
export type ToolSchemas = Record<string, { inputSchema: FlexibleSchema; outputSchema?: FlexibleSchema }>;

type Typed<Schemas extends ToolSchemas> = {
  [Name in keyof Schemas]: Tool<
    InferSchema<Schemas[Name]["inputSchema"]>,
    Schemas[Name] extends { outputSchema: infer Output } ? InferSchema<Output> : MCPToolCallResult
  >;
};

/** The results that the core has said a model may see as they are. */
const plain = new WeakSet<object>();

/** Only the tools that `schemas` names, with its types. */
export function tools<Schemas extends ToolSchemas>(
  pool: MCPClientPool,
  options: Omit<ToolOptions, "search"> & { schemas: Schemas },
): Promise<Typed<Schemas>>;
/**
 * The pool's tools as they are now, to pass as `tools`. A pool that is not open is opened.
 * A tool's `output` is the server's whole result.
 */
export function tools(
  pool: MCPClientPool,
  options?: ToolOptions & { schemas?: "automatic" },
): Promise<Record<string, Tool<unknown, unknown> & { type: "dynamic" }>>;
export async function tools(
  pool: MCPClientPool,
  {
    search,
    needsApproval,
    schemas: chosen,
    ...unknown
  }: ToolOptions & { schemas?: ToolSchemas | "automatic" } = {},
): Promise<object> {
  refuseUnknown(unknown);
  const schemas = chosen === "automatic" ? undefined : chosen;
  if (schemas && search) throw new MCPError("schemas cannot go with search", MCPErrorCode.CONFIG_ERROR);
  if (needsApproval) pool.checkApproval(needsApproval);
  const ai = await requiring("ai", () => import("ai"));
  // An older version would run a tool without asking for approval.
  if (!("ToolLoopAgent" in ai)) throw missing("ai@latest");
  await pool.ready();
  const definitions = await pool.getTools("framework", { search });
  const wanted = definitions.filter(({ name }) => !schemas || Object.hasOwn(schemas, name));
  const entries = wanted.map(({ name, title, description, inputSchema, annotations, _meta }) => {
    const given = schemas?.[name];
    const outputSchema = given?.outputSchema && ai.asSchema(given.outputSchema);
    const tool: Tool<unknown, unknown> = {
      type: given ? "function" : "dynamic",
      title,
      description,
      metadata: annotations && { annotations },
      inputSchema: given?.inputSchema ?? ai.jsonSchema(inputSchema as object),
      outputSchema,
      needsApproval: needsApproval ? (input) => pool.needsApproval(needsApproval, name, input) : undefined,
      async execute(input, { abortSignal }) {
        const answer = await call(pool, name, input, abortSignal);
        if (answer.shown.isError) throw failure(name, answer);
        if (outputSchema) return parse(outputSchema, name, answer);
        if (answer.shown === answer.result) plain.add(answer.result);
        return answer.result;
      },
      toModelOutput: outputSchema ? undefined : ({ output }) => forModel(output as MCPToolCallResult),
    };
    return [name, { ...tool, _meta }] as const;
  });
  return Object.fromEntries(entries);
}

/** A server that has no structured results writes the same JSON as text. */
async function parse(schema: Schema, toolName: string, { result }: Answer): Promise<unknown> {
  try {
    const text = result.content?.find((block) => block.type === "text")?.text;
    const value = result.structuredContent ?? JSON.parse(text ?? "");
    const checked = (await schema.validate?.(value)) ?? { success: true, value };
    if (!checked.success) throw checked.error;
    return checked.value;
  } catch (cause) {
    const message = `Error: the result of ${toolName} does not fit its outputSchema: ${Object(cause).message}`;
    throw new MCPError(message, MCPErrorCode.SERVER_ERROR, result, { toolName, cause });
  }
}

/** The program may have changed the result since the call, or read it from storage. */
function forModel(result: MCPToolCallResult): ToolResultPart["output"] {
  const asItIs = plain.has(result) ? onlyText(result as Shown) : undefined;
  if (asItIs !== undefined) return { type: "text", value: asItIs };
  const { shown } = answerOf(result);
  const text = onlyText(shown);
  if (text !== undefined) return { type: "text", value: text };
  const value = shown.content.map((block) => {
    if (block.type === "text") return block;
    const type = block.type === "image" ? ("image-data" as const) : ("file-data" as const);
    return { type, data: block.data, mediaType: block.mimeType };
  });
  return { type: "content", value };
}
