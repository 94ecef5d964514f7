// Hosts tools, resources and prompts. The core speaks the protocol, and hosted.ts calls the handlers.

import { Handle } from "./calls.js";
import { MCPError, MCPErrorCode } from "./errors.js";
import { Mount } from "./fetch.js";
import { optionNames } from "./handlers.js";
import { type Complete, executing, type Get, Hosted, type MCPServerTool, type Read } from "./hosted.js";
import { millis } from "./json.js";
import type { MCPServerConfig } from "./options.js";
import { pathOf } from "./paths.js";
import type { MCPPrompt, MCPToolDefinition } from "./protocol.js";
import type { MCPRequestContext } from "./request-context.js";
import { withStdoutDiverted } from "./stdout.js";
import { ServerSpans, tracer } from "./tracing.js";
import { type Giving, type MCPToolOptions, typedTool } from "./typed-tool.js";

/** A tool as clients see it. `execute` runs it directly. */
export interface MCPHostedTool extends MCPToolDefinition {
  /** Runs the tool in this process, with no client. */
  execute(args: Record<string, unknown>): Promise<unknown>;
}

/** A server's identity, tools and bounds. */
export interface MCPServerOptions {
  /** The name that clients are told. */
  name: string;
  /** The tools to start with. `addTool` adds more at any time. */
  tools?: readonly MCPServerTool[] | undefined;
  /** The version that clients are told. The default is `1.0.0`. */
  version?: string | undefined;
  /** What clients are told that the server is for. */
  description?: string | undefined;
  /** Advice for a model on how to use the server. */
  instructions?: string | undefined;
  /** A secret of 32 bytes or more that signs the state of round trips. Replicas must share it. */
  stateKey?: string | undefined;
  /**
   * An identity provider's `issuer`, and the `audience` and any `scopes` that its tokens must have. With it,
   * each HTTP request must bear a user's token.
   */
  auth?: { issuer: string; audience: string; scopes?: readonly string[]; resource?: string } | undefined;
  /**
   * Users by name, each with a bearer `token` of their own. With them, each HTTP request must bear a user's
   * token.
   */
  users?: Readonly<Record<string, { token: string }>> | undefined;
  /** Whom `fetch` lets in. Without a `token`, `Host` must be a loopback name or one of `allowedHosts`. */
  http?: Pick<MCPHttpOptions, "token" | "allowedHosts" | "allowedOrigins"> | undefined;
  /**
   * Bounds on clients, such as `maxMessageBytes` (16 MiB by default) and `maxCalls` (4,096). Times, such as
   * `stopTimeout` (10,000), are milliseconds.
   */
  limits?:
    | {
        maxMessageBytes?: number | undefined;
        maxDepth?: number | undefined;
        maxCalls?: number | undefined;
        maxCallsPerUser?: number | undefined;
        maxRatePerUser?: number | undefined;
        pageSize?: number | undefined;
        maxSessions?: number | undefined;
        maxConnections?: number | undefined;
        sessionTimeout?: number | undefined;
        stopTimeout?: number | undefined;
        maxTasks?: number | undefined;
        maxTasksPerUser?: number | undefined;
        maxTaskBytes?: number | undefined;
        taskTtl?: number | undefined;
        maxReplayBytes?: number | undefined;
      }
    | undefined;
}

/** Where to listen, and whom to let in. */
export interface MCPHttpOptions {
  /**
   * The address to listen on, by default `127.0.0.1`. Any but loopback needs a `token`, or a server with
   * users.
   */
  host?: string | undefined;
  /** The TCP port to listen on. By default a free one is chosen. */
  port?: number | undefined;
  /** The path of the endpoint's URL. The default is `/mcp`. */
  path?: string | undefined;
  /** The bearer token that every request must carry. */
  token?: string | undefined;
  /**
   * Names to accept in `Host` besides the loopback ones, such as a proxy's. Off loopback, giving none accepts
   * all.
   */
  allowedHosts?: readonly string[] | undefined;
  /** Web origins to accept, with CORS. On loopback, loopback origins are accepted too. */
  allowedOrigins?: readonly string[] | undefined;
  /** A PEM file with a certificate chain. With `tlsKey`, it makes the server speak HTTPS. */
  tlsCert?: string | undefined;
  /** A PEM file with the private key of `tlsCert`. */
  tlsKey?: string | undefined;
}

type Resource = ({ uri: string } | { uriTemplate: string }) & Record<string, unknown>;

/** @internal The method with which the provider host gets a connection whose messages it carries. */
export const OPEN_CONNECTION = Symbol("openConnection");

function needFunction(value: unknown, what: string): void {
  // Calling a generator runs none of its body.
  if (typeof value !== "function" || isClass(value) || /Generator/.test(Object(value)[Symbol.toStringTag]))
    throw new MCPError(`${what} must be a plain or async function`, MCPErrorCode.CONFIG_ERROR);
}

/** A class's `prototype` is read-only. So is that of a frozen function or of `String`, which can be called. */
function isClass(value: { name: string }): boolean {
  const isFixed = Object.getOwnPropertyDescriptor(value, "prototype")?.writable === false;
  return isFixed && !Object.isFrozen(value) && Reflect.get(globalThis, value.name) !== value;
}

/** As JSON, a Zod schema or shape reads as a schema that names no argument and checks none. */
function refuseZod(schema: unknown, tool: unknown): void {
  const parts = [schema, ...Object.values(schema ?? {}), ...Object.values(Object(schema).properties ?? {})];
  if (parts.some((part) => typeof Object(part).safeParse === "function")) {
    const advice = 'use server.tool, or pass z.toJSONSchema(schema, { io: "input" })';
    const message = `tool ${JSON.stringify(tool)} needs JSON Schema, not Zod: ${advice}`;
    throw new MCPError(message, MCPErrorCode.CONFIG_ERROR);
  }
}

/** Serves tools to any MCP client. While it serves on stdio or HTTP it keeps the process alive. */
export class MCPServer implements AsyncDisposable {
  /** The name that clients are told. */
  readonly name: string;
  /** The version that clients are told. The default is `1.0.0`. */
  readonly version: string;
  // Private, so that logging a server shows no secret.
  readonly #options: MCPServerOptions;
  readonly #hosted = new Hosted();
  readonly #handle: Handle;
  #mount: Mount | undefined;
  #release: (() => void) | undefined;

  /** Makes a server, which takes no requests until it is started or mounted. */
  constructor(options: MCPServerOptions) {
    const { tools, limits, http, ...data } = options;
    const finite = Object.fromEntries(
      Object.entries(limits ?? {}).map(([name, limit]) => [name, millis(limit)]),
    );
    this.#handle = Handle.create("server", { ...data, limits: finite }, this.#hosted);
    this.#options = options;
    this.name = options.name;
    this.version = options.version ?? "1.0.0";
    if (http) this.#mount = new Mount(this.#handle, http);
    for (const tool of tools ?? []) this.addTool(tool);
  }

  /** The options that the server was made with. */
  get options(): MCPServerOptions {
    return this.#options;
  }

  /**
   * Adds a function as a tool, or replaces the one of that name. Its schemas also give its types.
   * Without `output`, it returns a string, `{content}`, or any other value to be sent as JSON text.
   */
  tool<
    Args = Record<string, unknown>,
    Result = unknown,
    const Returned extends Giving<Result> = Giving<Result>,
  >(
    name: string,
    options: MCPToolOptions<Args, Result>,
    run: (args: Args, context: MCPRequestContext) => Returned,
  ): this {
    needFunction(run, `the third argument for tool ${JSON.stringify(name)}`);
    const [definition, handler] = typedTool(name, options, run);
    this.#handle.now("addTool", definition);
    this.#hosted.tools.set(name, handler);
    return this;
  }

  /** Adds a tool, or replaces the one of that name. */
  addTool(tool: MCPServerTool): void {
    needFunction(tool?.execute, `execute of tool ${JSON.stringify(tool?.name)}`);
    for (const schema of [tool.parameters, tool.inputSchema, tool.outputSchema]) refuseZod(schema, tool.name);
    // Its other members need not be JSON.
    const fields = Object.fromEntries(optionNames().tool.map((field) => [field, Reflect.get(tool, field)]));
    const names = Object.entries(tool).flatMap(([key, value]) => (value === undefined ? [] : [key]));
    const closed = [Object.prototype, null].includes(Object.getPrototypeOf(tool));
    this.#handle.now("addTool", { ...fields, hostKeys: { names, closed } });
    this.#hosted.tools.set(tool.name, executing(tool));
  }

  /** Stops offering a tool, and says whether there was one of that name. */
  removeTool(name: string): boolean {
    this.#hosted.tools.delete(name);
    return this.#handle.now("removeTool", { name });
  }

  /** The tools, in the order in which clients list them. */
  listTools(): MCPHostedTool[] {
    const definitions = this.#handle.now<MCPToolDefinition[]>("listTools");
    return definitions.map((definition) => ({
      ...definition,
      execute: this.#hosted.directly(definition.name),
    }));
  }

  /** Adds a resource or a template. `read` returns text, bytes, `{contents}`, or nothing for "no such resource". */
  addResource(resource: Resource, read: Read): void {
    needFunction(read, "read");
    this.#handle.now("addResource", resource);
    this.#hosted.resources.set(String(resource.uriTemplate ?? resource.uri), read);
  }

  /** Stops offering a resource or a template, and says whether there was one. */
  removeResource(uri: string): boolean {
    this.#hosted.resources.delete(uri);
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
    this.#hosted.prompts.set(prompt.name, get);
  }

  /** Stops offering a prompt, and says whether there was one of that name. */
  removePrompt(name: string): boolean {
    this.#hosted.prompts.delete(name);
    return this.#handle.now("removePrompt", { name });
  }

  /** Offers the skill in a folder, which is read now and holds a `SKILL.md`. Gives the skill's URI. */
  addSkill(folder: string | URL): string {
    return this.#handle.now("addSkill", { path: pathOf(folder) });
  }

  /** Stops offering the skill with this URI, and says whether there was one. */
  removeSkill(uri: string): boolean {
    return this.#handle.now("removeSkill", { uri });
  }

  /** `complete` suggests values for an argument of a prompt or a template. */
  setCompletionHandler(complete: Complete): void {
    needFunction(complete, "complete");
    this.#hosted.complete = complete;
    this.#handle.now("setCompletionHandler");
  }

  /** Serves on stdin and stdout until input ends or `stop()` is called. Prints go to stderr meanwhile. */
  async startStdio(): Promise<void> {
    await withStdoutDiverted(() => this.#serve("startStdio"));
  }

  /** Starts serving Streamable HTTP in the background, and gives the URL. */
  async startHttp(options: MCPHttpOptions = {}): Promise<string> {
    const { url } = await this.#serve<{ url: string }>("startHttp", options);
    this.#release ??= this.#handle.hold();
    return url;
  }

  /**
   * Answers one Streamable HTTP request, whatever its path, for a web framework such as Hono.
   * It can be passed on without its server. The server's option `http` says whom it lets in.
   */
  readonly fetch = async (request: Request): Promise<Response> => {
    this.#mount ??= new Mount(this.#handle, {});
    return this.#mount.respond(request, (operation, params) => this.#serve(operation, params));
  };

  /** Gives the `config` with which a client or a pool in this process reaches the server. */
  async startInMemory(): Promise<MCPServerConfig> {
    const config = await this.#serve<MCPServerConfig>("startInMemory");
    // The config, which a client keeps, keeps the server from being collected.
    return Object.defineProperty(config, "owner", { value: this });
  }

  /** Refuses new calls, gives running ones `limits.stopTimeout` to finish, and closes every transport. */
  async stop(): Promise<void> {
    this.#release?.();
    this.#release = undefined;
    await this.#handle.call("stop");
  }

  /** Stops the server at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** @internal */
  async [OPEN_CONNECTION](): Promise<Handle> {
    return new Handle(await this.#serve<number>("openConnection"));
  }

  /** Runs an operation that lets requests in. They are traced if OpenTelemetry is set up by now. */
  #serve<T>(operation: string, params?: object): Promise<T> {
    if (tracer()) this.#hosted.spans ??= new ServerSpans(this.#handle);
    return this.#handle.call(operation, params);
  }
}

/** The same as `new MCPServer(options)`. */
export function createMCPServer(options: MCPServerOptions): MCPServer {
  return new MCPServer(options);
}
