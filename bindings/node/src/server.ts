// Hosts tools, resources and prompts. The core speaks the protocol; this module calls the handlers.

import { Handle, type HostEvent, type HostRequest, type Listener } from "./calls.js";
import { MCPError, MCPErrorCode } from "./errors.js";
import { millis } from "./json.js";
import type { MCPServerConfig } from "./options.js";
import type { MCPCompletionRef, MCPPrompt, MCPToolDefinition } from "./protocol.js";
import { MCPRequestContext } from "./request-context.js";

/** A tool to host. An agent tool is one. */
export interface MCPServerTool {
  name: string;
  description?: string;
  label?: string;
  title?: string;
  /** The JSON Schema that arguments must fit. */
  parameters?: object;
  outputSchema?: object;
  annotations?: object;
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

/** A tool as clients see it. `execute` runs it directly. */
export interface MCPHostedTool extends MCPToolDefinition {
  execute(args: Record<string, unknown>): Promise<unknown>;
}

/** A server's identity, tools and bounds. */
export interface MCPServerOptions {
  name: string;
  tools?: readonly MCPServerTool[];
  version?: string;
  description?: string;
  /** How to use the server, for a model. */
  instructions?: string;
  /** A secret of 32 bytes or more that signs the state of round trips. Replicas must share it. */
  stateKey?: string;
  limits?: {
    maxMessageBytes?: number;
    maxDepth?: number;
    maxCalls?: number;
    maxSessions?: number;
    maxConnections?: number;
    sessionTimeout?: number;
    stopTimeout?: number;
  };
}

/** Where to listen, and whom to let in. */
export interface MCPHttpOptions {
  /** `127.0.0.1`. Any host but loopback needs a `token`. */
  host?: string;
  /** A free one. */
  port?: number;
  /** `/mcp`. */
  path?: string;
  /** The bearer token that every request must carry. */
  token?: string;
  allowedHosts?: readonly string[];
  allowedOrigins?: readonly string[];
}

type Resource = ({ uri: string } | { uriTemplate: string }) & Record<string, unknown>;
type Read = (uri: string, variables: Record<string, string>, context: MCPRequestContext) => unknown;
type Get = (args: Record<string, string>, context: MCPRequestContext) => unknown;
type Complete = (
  request: {
    ref: MCPCompletionRef;
    argument: { name: string; value: string };
    context?: { arguments?: Record<string, string> };
  },
  context: MCPRequestContext,
) => readonly string[] | Promise<readonly string[]>;

let calls = 0;

/** Listens to a server's handle. */
class Handlers implements Listener {
  readonly tools = new Map<string, MCPServerTool>();
  readonly resources = new Map<string, Read>();
  readonly prompts = new Map<string, Get>();
  complete: Complete | undefined;

  /** A server sends no notifications. */
  notify(): void {}

  async answer({ type, params }: HostEvent, request: HostRequest): Promise<unknown> {
    const context = new MCPRequestContext(request);
    if (type === "callTool") {
      const tool = find(this.tools, params.name);
      const signal = (canSeeSignal(tool.execute) ? request.signal : undefined) as AbortSignal;
      const onUpdate = (update: unknown) => context.update(update);
      const result = await tool.execute(`mcp_${++calls}`, params.arguments, signal, onUpdate, context);
      // A result's `details` are for the program, and need not be JSON.
      const { content, structuredContent, isError, _meta } = Object(result);
      return Array.isArray(content) || structuredContent !== undefined
        ? { content, structuredContent, isError, _meta }
        : result;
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

const signalTakers = new WeakMap<object, boolean>();

/**
 * An AbortSignal takes 4 µs to make, which is much of a small call. A function with at most two plain
 * parameters and no other way to its arguments cannot tell that it got none.
 */
function canSeeSignal(execute: MCPServerTool["execute"]): boolean {
  let sees = signalTakers.get(execute);
  if (sees === undefined) {
    const source = Function.prototype.toString.call(execute);
    const plain = /^[\w$\s]*\([\w$\s,:{}]*\)/.test(source) && !/arguments|eval|\[native code\]/.test(source);
    sees = !plain || execute.length > 2;
    signalTakers.set(execute, sees);
  }
  return sees;
}

function find<T>(handlers: Map<string, T>, name: string): T {
  const handler = handlers.get(name);
  if (!handler) throw new Error(`${name} has just been removed`);
  return handler;
}

function needFunction(value: unknown, what: string): void {
  if (typeof value !== "function")
    throw new MCPError(`${what} must be a function`, MCPErrorCode.CONFIG_ERROR);
}

/** As JSON, a Zod schema or shape reads as a schema that names no argument and checks none. */
function refuseZod(schema: unknown, tool: unknown): void {
  const parts = [schema, ...Object.values(schema ?? {}), ...Object.values(Object(schema).properties ?? {})];
  if (parts.some((part) => typeof Object(part).safeParse === "function")) {
    const message = `tool ${JSON.stringify(tool)} needs JSON Schema, not Zod: pass z.toJSONSchema(schema)`;
    throw new MCPError(message, MCPErrorCode.CONFIG_ERROR);
  }
}

/** Serves tools to any MCP client. While it serves on stdio or HTTP it keeps the process alive. */
export class MCPServer implements AsyncDisposable {
  readonly name: string;
  readonly version: string;
  // Private, so that logging a server shows no secret.
  readonly #options: MCPServerOptions;
  readonly #handlers = new Handlers();
  readonly #handle: Handle;
  #release: (() => void) | undefined;

  constructor(options: MCPServerOptions) {
    const { tools, limits, ...data } = options;
    const finite = Object.fromEntries(
      Object.entries(limits ?? {}).map(([name, limit]) => [name, millis(limit)]),
    );
    this.#handle = Handle.create("server", { ...data, limits: finite }, this.#handlers);
    this.#options = options;
    this.name = options.name;
    this.version = options.version ?? "1.0.0";
    for (const tool of tools ?? []) this.addTool(tool);
  }

  /** The options that it was made with. */
  get options(): MCPServerOptions {
    return this.#options;
  }

  /** Adds a tool, or replaces the one of that name. */
  addTool(tool: MCPServerTool): void {
    const {
      name,
      title,
      description,
      label,
      parameters,
      inputSchema,
      outputSchema,
      annotations,
      icons,
      _meta,
    } = Object(tool);
    needFunction(tool?.execute, `execute of tool ${JSON.stringify(name)}`);
    for (const schema of [parameters, inputSchema, outputSchema]) refuseZod(schema, name);
    this.#handle.now("addTool", {
      name,
      title,
      description,
      label,
      parameters,
      inputSchema,
      outputSchema,
      annotations,
      icons,
      _meta,
    });
    this.#handlers.tools.set(name, tool);
  }

  /** Whether there was such a tool. */
  removeTool(name: string): boolean {
    this.#handlers.tools.delete(name);
    return this.#handle.now("removeTool", { name });
  }

  /** The tools, in the order in which clients list them. */
  listTools(): MCPHostedTool[] {
    return this.#handle.now<MCPToolDefinition[]>("listTools").map((definition) => {
      const tool = find(this.#handlers.tools, definition.name);
      return {
        ...definition,
        execute: async (args) => Reflect.apply(tool.execute, tool, [`mcp_${++calls}`, args]),
      };
    });
  }

  /** Adds a resource or a template. `read` returns text, bytes, `{contents}`, or nothing for "no such resource". */
  addResource(resource: Resource, read: Read): void {
    needFunction(read, "read");
    this.#handle.now("addResource", resource);
    this.#handlers.resources.set(String(resource.uriTemplate ?? resource.uri), read);
  }

  /** Whether there was such a resource or template. */
  removeResource(uri: string): boolean {
    this.#handlers.resources.delete(uri);
    return this.#handle.now("removeResource", { uri });
  }

  /** Tells the resource's subscribers that it changed. */
  notifyResourceUpdated(uri: string): void {
    this.#handle.now("notifyResourceUpdated", { uri });
  }

  /** Adds a prompt. `get` returns text, a list of messages, or `{messages}`. */
  addPrompt(prompt: MCPPrompt, get: Get): void {
    needFunction(get, "get");
    this.#handle.now("addPrompt", prompt);
    this.#handlers.prompts.set(prompt.name, get);
  }

  /** Whether there was such a prompt. */
  removePrompt(name: string): boolean {
    this.#handlers.prompts.delete(name);
    return this.#handle.now("removePrompt", { name });
  }

  /** `complete` suggests values for an argument of a prompt or a template. */
  setCompletionHandler(complete: Complete): void {
    needFunction(complete, "complete");
    this.#handlers.complete = complete;
    this.#handle.now("setCompletionHandler");
  }

  /** Serves on stdin and stdout until input ends or `stop()` is called. Prints go to stderr meanwhile. */
  async startStdio(): Promise<void> {
    await this.#handle.call("startStdio");
  }

  /** Starts serving Streamable HTTP in the background, and gives the URL. */
  async startHttp(options: MCPHttpOptions = {}): Promise<string> {
    const { url } = await this.#handle.call<{ url: string }>("startHttp", options);
    this.#release ??= this.#handle.hold();
    return url;
  }

  /** Gives the `config` with which a client or a pool in this process reaches the server. */
  async startInMemory(): Promise<MCPServerConfig> {
    const config = await this.#handle.call<MCPServerConfig>("startInMemory");
    // The config, which a client keeps, keeps the server from being collected.
    return Object.defineProperty(config, "owner", { value: this });
  }

  /** Refuses new calls, gives running ones `limits.stopTimeout` to finish, and closes every transport. */
  async stop(): Promise<void> {
    this.#release?.();
    this.#release = undefined;
    await this.#handle.call("stop");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** @internal A connection whose messages the caller carries. */
  async openConnection(): Promise<Handle> {
    return new Handle(await this.#handle.call<number>("openConnection"));
  }
}

/** The same as `new MCPServer(options)`. */
export function createMCPServer(options: MCPServerOptions): MCPServer {
  return new MCPServer(options);
}
