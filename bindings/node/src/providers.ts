// Tools and results in the shapes that model providers take.

import { compute } from "./calls.js";
import { MCPError, MCPErrorCode, messageOf } from "./errors.js";
import type { MCPObjectSchema, MCPToolCallResult, MCPToolDefinition } from "./protocol.js";

interface Named {
  /** The name by which the tool is called. */
  name: string;
  /** Tells a model what the tool does and when to use it. */
  description?: string;
}

type Schema = { type: "object"; properties: Record<string, unknown>; [keyword: string]: unknown };
type Text = { type: "text"; text: string };
type Source<Type> = { type: "base64"; media_type: Type; data: string };

type OpenAIPart =
  | Text
  | { type: "image_url"; image_url: { url: string } }
  | { type: "input_audio"; input_audio: { data: string; format: "wav" | "mp3" } }
  | { type: "file"; file: { filename: string; file_data: string } };

type ResponsesPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image_url: string; detail: "auto" }
  | { type: "input_file"; filename: string; file_data: string };

type AnthropicBlock =
  | Text
  | { type: "image"; source: Source<"image/png" | "image/jpeg" | "image/webp" | "image/gif"> }
  | { type: "document"; source: Source<"application/pdf"> };

type GeminiPart =
  | { functionResponse: { id?: string; name: string; response: { output: string } | { error: string } } }
  | { text: string }
  | { inlineData: { mimeType: string; data: string } };

/** `text` is a note to show if the media cannot be. */
type FrameworkMedia = { type: "image" | "audio" | "file"; mimeType: string; data: string; text: string };

/** For each format, an element of a request's `tools`, and a message that carries results. */
export interface MCPProviderShapes {
  /** The protocol's own shapes, with only the tools' names changed. */
  mcp: { tool: MCPToolDefinition<MCPObjectSchema>; message: MCPToolCallResult };
  /** The shapes of OpenAI's Chat Completions API. */
  openai: {
    tool: { type: "function"; function: Named & { parameters: Schema; strict: boolean } };
    message:
      | { role: "tool"; tool_call_id: string; content: string }
      | { role: "user"; content: OpenAIPart[] };
  };
  /** The shapes of OpenAI's Responses API. */
  "openai-responses": {
    tool: Named & { type: "function"; parameters: Schema; strict: boolean };
    message: { type: "function_call_output"; call_id: string; output: string | ResponsesPart[] };
  };
  /** The shapes of Anthropic's Messages API. */
  anthropic: {
    tool: Named & { input_schema: Schema; strict?: true };
    message: {
      role: "user";
      content: { type: "tool_result"; tool_use_id: string; content: AnthropicBlock[]; is_error: boolean }[];
    };
  };
  /** The shapes of Google's Gemini API. */
  gemini: {
    tool: { functionDeclarations: (Named & { parametersJsonSchema: Schema })[] };
    message: { role: "user"; parts: GeminiPart[] };
  };
  /** The shapes that an adapter for an agent framework starts from. */
  framework: {
    tool: MCPToolDefinition<MCPObjectSchema>;
    message: { content: (Text | FrameworkMedia)[]; isError: boolean; structuredContent?: unknown };
  };
}

/** Whose shape tools and results should have. */
export type MCPToolFormat = keyof MCPProviderShapes;

/** For each format that has a search of its own, an element of `tools` with `defer`. */
export interface MCPDeferredShapes {
  /** A tool of the Messages API, or the search tool that finds deferred ones. */
  anthropic:
    | (MCPProviderShapes["anthropic"]["tool"] & { defer_loading?: true })
    | { type: "tool_search_tool_bm25_20251119"; name: "tool_search_tool_bm25" };
  /** An element of `tools` for the Responses API's own tool search. */
  "openai-responses":
    | (MCPProviderShapes["openai-responses"]["tool"] & { defer_loading?: true })
    | { type: "tool_search" };
}

/** Where the tool that a model knows as `name` lives. */
export interface MCPToolRoute {
  /** The name under which a model sees the tool. */
  name: string;
  /** The server that has the tool. */
  serverName: string;
  /** That server's label for people. */
  displayName: string;
  /** The tool's own name on its server. */
  toolName: string;
}

/** Something that a provider could not be told. */
export interface MCPToolLoss {
  /** The server that has the tool. */
  serverName: string | null;
  /** The name under which a model sees the tool. */
  name: string | null;
  /** A JSON Pointer into the tool's original schema. */
  path: string;
  /** Says what was left out or changed. */
  message: string;
}

/** What `getTools` returns, where each tool lives, and what was lost on the way. */
export interface MCPToolReport<Format extends MCPToolFormat = MCPToolFormat> {
  /** The same list that `getTools` returns. */
  tools: MCPProviderShapes[Format]["tool"][];
  /** The server and the original name of each tool. */
  routes: MCPToolRoute[];
  /** Everything that this format could not express. */
  losses: MCPToolLoss[];
}

/** One of a model's calls: its `id` (and for Gemini its `name`), with a `result` or an `error`. */
export interface MCPToolOutcome {
  /** The id that the model gave the call, which ties the result to it. */
  id?: string | undefined;
  /** The name by which the model called the tool. */
  name?: string | undefined;
  /** What `callTool` returned. */
  result?: MCPToolCallResult | undefined;
  /** What `callTool` threw, if it gave no result. */
  error?: unknown;
}

/**
 * The messages to append to the conversation for all the calls of one turn.
 * No text is cut, unless the pool that gave the result has a `resultBudget`.
 */
export function renderToolResults<Format extends MCPToolFormat>(
  format: Format,
  calls: readonly MCPToolOutcome[],
): MCPProviderShapes[Format]["message"][] {
  const worded = calls.map(({ id, name, result, error }, at) => {
    if (result instanceof Promise) {
      throw new MCPError(`calls[${at}].result is a promise: await it first`, MCPErrorCode.INVALID_PARAMETERS);
    }
    return { id, name, result, error: error === undefined || error === null ? undefined : messageOf(error) };
  });
  return compute("renderToolResults", { format, calls: worded });
}
