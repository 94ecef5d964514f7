// A client of one server.

import { Handle } from "./calls.js";
import { environment } from "./environment.js";
import { asOptions, type Callbacks, declared, Handlers, split, withOptions } from "./handlers.js";
import { millis } from "./json.js";
import type {
  MCPCallOptions,
  MCPClientOptions,
  MCPElicitationHandler,
  MCPEventHandler,
  MCPProgressHandler,
  MCPSamplingHandler,
  MCPServerConfig,
  MCPServerEntry,
} from "./options.js";
import type {
  MCPCompleteResult,
  MCPCompletionRef,
  MCPGetPromptResult,
  MCPImplementation,
  MCPObjectSchema,
  MCPPrompt,
  MCPProtocolVersion,
  MCPReadResourceResult,
  MCPResource,
  MCPResourceContents,
  MCPResourceTemplate,
  MCPRoot,
  MCPSignOut,
  MCPSkill,
  MCPStartedTask,
  MCPTask,
  MCPToolCallResult,
  MCPToolDefinition,
} from "./protocol.js";

interface Standing {
  /** Where the client stands with its server. */
  state: "idle" | "connecting" | "ready" | "reconnecting" | "closed" | "faulted" | "dormant";
  /** The revision of the protocol in use, such as `2025-11-25`. */
  protocolVersion?: MCPProtocolVersion | undefined;
  /** The `name` and `version` that the server gave. */
  serverInfo?: MCPImplementation | undefined;
  /** The features that the server offers, such as `tools` and `resources`. */
  capabilities?: Record<string, unknown> | undefined;
  /** The server's advice to a model, if it gave any. */
  instructions?: string | null | undefined;
}

/**
 * A client of one server. While it is idle it does not keep the process alive;
 * a pending call or a subscription does. It stops its server when it is collected.
 */
export class MCPClient implements AsyncDisposable {
  /** The `name` from the options, which errors, logs and tool names use. */
  readonly serverName: string;
  /** How many milliseconds a request may go without an answer or progress. The default is 60,000. */
  readonly timeout: number;
  // Private, so that logging a client shows no secret.
  readonly #options: MCPClientOptions;
  readonly #handle: Handle;
  readonly #handlers: Handlers;

  /** Makes a client of one server. Nothing starts until `connect()`. */
  constructor(options: MCPServerEntry);
  /** @internal A pool's client. */
  constructor(options: MCPServerEntry, handle: number, handlers: Handlers);
  constructor(options: MCPServerEntry, handle?: number, handlers?: Handlers) {
    this.#options = asOptions(options);
    this.serverName = options.name;
    this.timeout = options.timeout ?? 60_000;
    const [data, callbacks] = split({ ...this.#options, inheritEnv: options.inheritEnv ?? true });
    this.#handlers = handlers ?? new Handlers(callbacks);
    this.#handle = handle
      ? new Handle(handle, this.#handlers)
      : Handle.create("client", { ...data, ...environment() }, this.#handlers);
  }

  /** The options that it was made with. */
  get options(): MCPClientOptions {
    return this.#options;
  }

  /** How its server is reached. */
  get config(): MCPServerConfig {
    return this.#options.config;
  }

  /** Whether calls can be made. That is so for a dormant server too, which a call starts. */
  get connected(): boolean {
    return this.#handle.now("isConnected");
  }

  /** Where it stands with its server. */
  get state(): Standing["state"] {
    return this.#standing().state;
  }

  /** The revision in use, while connected. */
  get protocolVersion(): MCPProtocolVersion | undefined {
    return this.#standing().protocolVersion;
  }

  /** The server's own name and version, while connected. */
  get serverInfo(): MCPImplementation | undefined {
    return this.#standing().serverInfo;
  }

  /** What the server offers, while connected. */
  get capabilities(): Record<string, unknown> | undefined {
    return this.#standing().capabilities;
  }

  /** The server's advice to a model, if it gave any. */
  get instructions(): string | undefined {
    return this.#standing().instructions ?? undefined;
  }

  /** The roots on offer. */
  get roots(): MCPRoot[] {
    return this.#handle.now("getRoots");
  }

  /** Connects, unless it is connected. Concurrent calls share one attempt. */
  async connect(options?: { signal?: AbortSignal | undefined }): Promise<void> {
    await this.#handle.call("connect", {}, options);
  }

  /** Stops the server or ends the session, and waits until that is done. Safe at any time. */
  async disconnect(): Promise<void> {
    await this.#handle.call("disconnect");
  }

  /** Disconnects, removes the login from this client's store, and asks the issuer to revoke it. */
  signOut(): Promise<MCPSignOut> {
    return this.#handle.call("signOut");
  }

  /** Disconnects at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnect();
  }

  /** Every tool that the options let through. */
  listTools(options?: MCPCallOptions): Promise<MCPToolDefinition<MCPObjectSchema>[]> {
    return this.#ask("listTools", {}, options);
  }

  /** With `raw`, resolves with the result's JSON text, in which no large integer is rounded. */
  callTool(
    name: string,
    args: Record<string, unknown> | undefined,
    options: MCPCallOptions & { raw: true },
  ): Promise<string>;
  /** Calls a tool. A failure that the tool reports is returned with `isError`, not thrown. */
  callTool(
    name: string,
    args?: Record<string, unknown>,
    options?: MCPCallOptions,
  ): Promise<MCPToolCallResult>;
  callTool(name: string, args?: Record<string, unknown>, options?: MCPCallOptions): Promise<unknown> {
    return this.#ask("callTool", { name, arguments: args }, options);
  }

  /**
   * Starts a tool as a task, which the server is asked to keep for `ttl` milliseconds.
   * If the server makes no task, this waits for the call, and gives its `result` with no `taskId`.
   */
  startTask(
    name: string,
    args?: Record<string, unknown>,
    options?: MCPCallOptions & { ttl?: number | undefined },
  ): Promise<MCPStartedTask> {
    return this.#ask("startTask", { name, arguments: args, ttl: millis(options?.ttl) }, options);
  }

  /** How a task stands. Another process may have started it. */
  getTask(taskId: string, options?: MCPCallOptions): Promise<MCPTask> {
    return this.#ask("getTask", { taskId }, options);
  }

  /**
   * Waits for a task's result, and answers its questions meanwhile. Giving up does not cancel the task.
   * A client with an `afterCall` hook or `validateOutput` must be told the `toolName`.
   */
  getTaskResult(
    taskId: string,
    options?: MCPCallOptions & { toolName?: string | undefined },
  ): Promise<MCPToolCallResult> {
    return this.#ask("getTaskResult", { taskId, toolName: options?.toolName }, options);
  }

  /** Asks the server to stop a task. One that has ended stays as it is. */
  async cancelTask(taskId: string, options?: MCPCallOptions): Promise<void> {
    await this.#ask("cancelTask", { taskId }, options);
  }

  /** Every resource; none if the server offers none. */
  listResources(options?: MCPCallOptions): Promise<MCPResource[]> {
    return this.#ask("listResources", {}, options);
  }

  /** Every resource template. */
  listResourceTemplates(options?: MCPCallOptions): Promise<MCPResourceTemplate[]> {
    return this.#ask("listResourceTemplates", {}, options);
  }

  /** Reads a resource. */
  readResource(uri: string, options?: MCPCallOptions): Promise<MCPReadResourceResult> {
    return this.#ask("readResource", { uri }, options);
  }

  /** The entry of every skill that the server lists. No file is read. */
  listSkills(options?: MCPCallOptions): Promise<MCPSkill[]> {
    return this.#ask("listSkills", {}, options);
  }

  /** The current entry of the skill whose `SKILL.md` is at `uri`, listed or not. */
  getSkill(uri: string, options?: MCPCallOptions): Promise<MCPSkill> {
    return this.#ask("getSkill", { uri }, options);
  }

  /** Reads a skill's `SKILL.md`, or its file at `path`. A file that differs from the entry is an error. */
  readSkill(skill: MCPSkill, path?: string, options?: MCPCallOptions): Promise<MCPResourceContents> {
    return this.#ask("readSkill", { skill, path }, options);
  }

  /** Asks for updates to a resource, also after a reconnect. Keeps the process alive until it ends. */
  async subscribeResource(uri: string, options?: MCPCallOptions): Promise<void> {
    await this.#ask("subscribeResource", { uri }, options);
    if (this.connected) this.#handlers.hold(uri, this.#handle);
  }

  /** Ends a subscription. */
  async unsubscribeResource(uri: string, options?: MCPCallOptions): Promise<void> {
    this.#handlers.release(uri);
    await this.#ask("unsubscribeResource", { uri }, options);
  }

  /** Every prompt; none if the server offers none. */
  listPrompts(options?: MCPCallOptions): Promise<MCPPrompt[]> {
    return this.#ask("listPrompts", {}, options);
  }

  /** Fills in a prompt. */
  getPrompt(
    name: string,
    args?: Record<string, unknown>,
    options?: MCPCallOptions,
  ): Promise<MCPGetPromptResult> {
    return this.#ask("getPrompt", { name, arguments: args }, options);
  }

  /** Suggests values for an argument of a prompt or a resource template. */
  complete(
    ref: MCPCompletionRef,
    argument: { name: string; value: string },
    context?: { arguments?: Record<string, string> },
    options?: MCPCallOptions,
  ): Promise<MCPCompleteResult> {
    return this.#ask("complete", { ref, argument, context }, options);
  }

  /** Sends any request, as for an extension, and resolves with the server's result. */
  request<T = Record<string, unknown>>(
    method: string,
    params?: Record<string, unknown>,
    options?: MCPCallOptions,
  ): Promise<T> {
    return this.#ask("request", { method, params }, options);
  }

  /** Replaces the roots, and tells the server. */
  async setRoots(roots: readonly MCPRoot[]): Promise<void> {
    await this.#handle.call("setRoots", { roots });
  }

  /** `handler` runs when a subscribed resource changes. */
  setResourceUpdatedHandler(handler: (update: { uri: string }) => unknown): void {
    this.#set({ resourceUpdated: handler });
  }

  /** `handler` runs when the server's tools change. */
  setToolListChangedHandler(handler: () => unknown): void {
    this.#set({ toolListChanged: handler });
  }

  /** `handler` runs when the server's resources change. */
  setResourceListChangedHandler(handler: () => unknown): void {
    this.#set({ resourceListChanged: handler });
  }

  /** `handler` runs when the server's prompts change. */
  setPromptListChangedHandler(handler: () => unknown): void {
    this.#set({ promptListChanged: handler });
  }

  /** `handler` answers the server's questions for the user. Set it before `connect()`. */
  setElicitationHandler(handler: MCPElicitationHandler): void {
    this.#set({ elicitation: handler });
  }

  /** `handler` answers the server's requests for a model's reply. Set it before `connect()`. */
  setSamplingHandler(handler: MCPSamplingHandler): void {
    this.#set({ sampling: handler });
  }

  /** `handler` gets the progress of every call. */
  setProgressHandler(handler: MCPProgressHandler): void {
    this.#set({ progress: handler });
  }

  /** `handler` gets every notification, `stateChanged` included. */
  setEventHandler(handler: MCPEventHandler): void {
    this.#set({ event: handler });
  }

  #ask<T>(operation: string, params: object, options: MCPCallOptions | undefined): Promise<T> {
    return this.#handle.call(operation, withOptions(params, options), options);
  }

  #standing(): Standing {
    return this.#handle.now("getState");
  }

  #set(callbacks: Callbacks): void {
    Object.assign(this.#handlers.callbacks, callbacks);
    this.#handle.now("handle", { handles: declared(callbacks) });
  }
}
