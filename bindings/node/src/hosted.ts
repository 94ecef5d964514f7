// Calls the handlers of a server's tools, resources and prompts when the core asks.

import type { HostEvent, HostRequest, Listener } from "./calls.js";
import type { MCPCompletionRef } from "./protocol.js";
import { MCPRequestContext, reportUpdate } from "./request-context.js";
import type { ServerSpans } from "./tracing.js";

/** A tool to host. An agent tool is one. */
export interface MCPServerTool {
  /** The name by which the tool is called. */
  name: string;
  /** Tells a model what the tool does and when to use it. */
  description?: string | undefined;
  /** Stands in for `description` when there is none. */
  label?: string | undefined;
  /** A name to show to people. */
  title?: string | undefined;
  /** The JSON Schema that arguments must fit. */
  parameters?: object | undefined;
  /** Another name for `parameters`. */
  inputSchema?: object | undefined;
  /** The JSON Schema of the tool's structured results, if it gives any. */
  outputSchema?: object | undefined;
  /** Hints about how the tool behaves, such as `readOnlyHint`. They are the server's own claims. */
  annotations?: object | undefined;
  /** Images that a user interface may show for the tool, each with a `src`. */
  icons?: readonly object[] | undefined;
  /** Extra data that the protocol carries for programs rather than models. */
  _meta?: Record<string, unknown> | undefined;
  /** Runs it as a task for clients that take one. `required` refuses those that could and do not. */
  taskSupport?: "optional" | "required" | "forbidden" | undefined;
  /** Returns `{content, structuredContent?, isError?}`, a string, or any other value to be sent as JSON text. */
  execute(
    toolCallId: string,
    // biome-ignore lint/suspicious/noExplicitAny: `parameters` decides the shape, and the core checks it
    params: any,
    signal: AbortSignal,
    onUpdate: (update: unknown) => void,
    context: MCPRequestContext,
  ): unknown;
}

export type Read = (uri: string, variables: Record<string, string>, context: MCPRequestContext) => unknown;
export type Get = (args: Record<string, string>, context: MCPRequestContext) => unknown;
export type Complete = (
  request: {
    ref: MCPCompletionRef;
    argument: { name: string; value: string };
    context?: { arguments?: Record<string, string> } | undefined;
  },
  context: MCPRequestContext,
) => readonly string[] | Promise<readonly string[]>;

/** @internal A tool's handler. When a tool is run directly, there is no request. */
export type Run = (args: unknown, context?: MCPRequestContext, request?: HostRequest) => unknown;

let calls = 0;

/** @internal The handler of a tool that has `execute`. */
export function executing(tool: MCPServerTool): Run {
  return (args, context, request) => {
    const id = `mcp_${++calls}`;
    if (!context || !request) return Reflect.apply(tool.execute, tool, [id, args]);
    return tool.execute(id, args, request.unaskedSignal, (update) => reportUpdate(request, update), context);
  };
}

/** @internal A server's handlers. It listens to that server's handle. */
export class Hosted implements Listener {
  readonly tools = new Map<string, Run>();
  readonly resources = new Map<string, Read>();
  readonly prompts = new Map<string, Get>();
  complete: Complete | undefined;
  spans: ServerSpans | undefined;

  /** Runs a tool with no client. */
  directly(name: string): (args: Record<string, unknown>) => Promise<unknown> {
    const run = find(this.tools, name);
    return async (args) => run(args);
  }

  notify({ params }: HostEvent): void {
    this.spans?.end(params);
  }

  answer(event: HostEvent, request: HostRequest): Promise<unknown> {
    return this.spans?.around(request, () => this.#run(event, request)) ?? this.#run(event, request);
  }

  async #run({ type, params }: HostEvent, request: HostRequest): Promise<unknown> {
    const context = new MCPRequestContext(request);
    if (type === "callTool") {
      return sendable(await find(this.tools, params.name)(params.arguments, context, request));
    }
    if (type === "readResource") {
      const content = await find(this.resources, params.uriTemplate ?? params.uri)(
        params.uri,
        params.variables,
        context,
      );
      return content instanceof Uint8Array ? { blob: Buffer.from(content).toString("base64") } : content;
    }
    if (type === "getPrompt") return find(this.prompts, params.name)(params.arguments, context);
    return this.complete?.(params, context);
  }
}

const BLOCK_TYPES = ["text", "image", "audio", "resource", "resource_link"];

/** The core tells a result from data. But a result may have getters, and its `details` are for the program. */
function sendable(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { content, structuredContent, isError, _meta, details } = value as Record<string, unknown>;
  if (details === undefined && (content === undefined || Object.hasOwn(value, "content"))) return value;
  const items = content ?? (structuredContent === undefined ? undefined : []);
  if (!Array.isArray(items)) return value;
  const own = { content, structuredContent, isError, _meta };
  const blocks = items.filter((item) => typeof item !== "string");
  if (blocks.length > 0) return blocks.every((block) => BLOCK_TYPES.includes(block?.type)) ? own : value;
  return Object.keys(value).every((key) => key === "details" || Object.hasOwn(own, key)) ? own : value;
}

function find<T>(handlers: Map<string, T>, name: string): T {
  const handler = handlers.get(name);
  if (!handler) throw new Error(`${name} has just been removed`);
  return handler;
}
