// Clients of several servers.

import { Handle, type HostEvent, type HostRequest, type Listener } from "./calls.js";
import { MCPClient } from "./client.js";
import { environment } from "./environment.js";
import { type ErrorJSON, errorFromJSON, MCPError, MCPErrorCode } from "./errors.js";
import { asOptions, type Callbacks, Handlers, split, withOptions } from "./handlers.js";
import { millis } from "./json.js";
import { printLog } from "./log.js";
import type { MCPCallOptions, MCPClientOptions, MCPClientPoolOptions, MCPServerEntry } from "./options.js";
import { pathOf } from "./paths.js";
import type {
  MCPObjectSchema,
  MCPPrompt,
  MCPResource,
  MCPServerStatus,
  MCPStartedTask,
  MCPTask,
  MCPToolCallResult,
  MCPToolDefinition,
} from "./protocol.js";
import type { MCPDeferredShapes, MCPProviderShapes, MCPToolFormat, MCPToolReport } from "./providers.js";
import type { MCPToolListOptions } from "./search.js";

interface Shared {
  name: string;
  id: number;
  handle: number;
  /** Present if a watched file has set them. */
  options?: MCPClientOptions;
}

/** What {@link MCPClientPool.watchConfig} gives. It does not keep the process alive. */
export interface MCPConfigWatch extends Disposable {
  /** Stops watching, and leaves the servers as they are. Safe to repeat. */
  close(): void;
}

interface Member {
  options: MCPClientOptions;
  handlers: Handlers;
  wrapped?: { id: number; client: MCPClient } | undefined;
}

function misshapen(why: string): MCPError {
  return new MCPError(`invalid pool options: ${why}`, MCPErrorCode.CONFIG_ERROR);
}

function listed(servers: readonly MCPServerEntry[]): readonly MCPServerEntry[] {
  if (Array.isArray(servers) && servers.every((server) => server && typeof server === "object"))
    return servers;
  throw misshapen("servers: expected a list of server options, as loadMCPConfig returns");
}

/** Each server's options and callbacks, by name. It listens to the pool's handle. */
class Members implements Listener {
  readonly byName = new Map<string, Member>();
  readonly #defaults: Handlers;

  constructor(defaults: Callbacks) {
    this.#defaults = new Handlers(defaults);
  }

  /** Takes note of the servers, and returns what the core needs of them. */
  enrol(servers: readonly MCPServerEntry[]): object[] {
    const entries = servers.map(asOptions).map((options) => [options, ...split(options)] as const);
    for (const [name, [options, , callbacks]] of new Map(entries.map((entry) => [entry[0].name, entry]))) {
      const member = { handlers: new Handlers({}), ...this.byName.get(name), options };
      Object.assign(member.handlers.callbacks, this.#defaults.callbacks, callbacks);
      this.byName.set(name, member);
    }
    return entries.map(([, data]) => data);
  }

  notify(event: HostEvent): unknown {
    return this.#handlersFor(event).notify(event);
  }

  answer(event: HostEvent, request: HostRequest): unknown {
    return this.#handlersFor(event).answer(event, request);
  }

  #handlersFor(event: HostEvent): Handlers {
    return this.byName.get(event.serverName)?.handlers ?? this.#defaults;
  }
}

/** Clients of several servers, of which any may fail without harm to the rest. */
export class MCPClientPool implements AsyncDisposable {
  readonly #options: MCPClientPoolOptions;
  readonly #handle: Handle;
  readonly #members: Members;
  #configured: readonly MCPServerEntry[];
  /** `options.servers` as it was last read. */
  #seen: readonly MCPServerEntry[];
  #changes = 0;
  readonly #watches = new Set<Handle>();

  /** Makes a pool of `options.servers`. Nothing starts until `connectAll()`. */
  constructor(options: MCPClientPoolOptions) {
    if (Array.isArray(options)) throw misshapen("expected { servers }, not the list itself");
    const [data, callbacks] = split({ ...options, inheritEnv: options.inheritEnv ?? true });
    this.#options = options;
    this.#seen = [...listed(options.servers ?? [])];
    this.#configured = this.#seen;
    this.#members = new Members(callbacks);
    const servers = this.#members.enrol(this.#configured);
    this.#handle = Handle.create("pool", { ...data, servers, ...environment() }, this.#members);
  }

  /** The options that it was made with. */
  get options(): MCPClientPoolOptions {
    return this.#options;
  }

  /** The servers' advice to a model, each under its name, for a system prompt. Empty if none gave any. */
  get instructions(): string {
    return this.#handle.now("getInstructions");
  }

  /** @internal For the adapters: connects a pool that is empty, or waits for whoever is connecting it. */
  ready(): Promise<void> {
    return this.#handle.call("ready");
  }

  /** @internal For the adapters: refuses a malformed rule, and has names that match no tool logged. */
  checkApproval(rule: unknown): void {
    this.#handle.now("checkApproval", { rule });
  }

  /** @internal For the adapters: {@link callTool}, with what a model is shown if that is not the result. */
  callAndShow(
    name: string,
    args: unknown,
    meta: object | null | undefined,
    signal: AbortSignal | undefined,
  ): Promise<{ result: MCPToolCallResult; shown?: MCPProviderShapes["framework"]["message"] }> {
    return this.#handle.call("callAndShow", { name, arguments: args, meta }, { signal });
  }

  /** @internal For the adapters: whether `rule` holds back this call. */
  needsApproval(rule: unknown, name: string, args: unknown): Promise<boolean> {
    return this.#handle.call("needsApproval", { rule, name, arguments: args });
  }

  /** Connects all servers in parallel. One that fails is logged and skipped; see {@link getFailures}. */
  async connectAll(options?: { signal?: AbortSignal | undefined }): Promise<void> {
    await this.#change("connectAll", this.#edits(), options);
  }

  /** Stops every server, waits until all have gone, and empties the pool. */
  async disconnectAll(): Promise<void> {
    await this.#change("disconnectAll", {});
  }

  /** Stops every server at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnectAll();
  }

  /** Restarts the configured servers. Given a new list, touches only the servers that changed. */
  async reload(servers?: readonly MCPServerEntry[]): Promise<void> {
    // An added server may have had the name of a configured one.
    if (!servers) this.#members.enrol(this.#configured);
    await this.#change("reload", servers ? { servers: this.#configure(servers) } : this.#edits());
  }

  /** Adds and connects a server. False if its name is taken or connecting fails. */
  async addServer(config: MCPServerEntry): Promise<boolean> {
    // A server whose name is taken must not replace the callbacks of the one that has it.
    if (this.#names().get(config.name)) return false;
    this.#members.byName.delete(config.name);
    return this.#change("addServer", this.#members.enrol([config])[0]);
  }

  /** Stops a server. False if the pool has none by that name. */
  removeServer(name: string): Promise<boolean> {
    return this.#change("removeServer", { name });
  }

  /**
   * Adds the servers of these files that the pool lacks, and from then on applies each edit of them.
   * Only servers whose entry changed restart. What cannot be read is logged, and stays as it last was.
   */
  watchConfig(
    paths?: string | URL | readonly (string | URL)[],
    options?: { inputs?: Record<string, string> },
  ): MCPConfigWatch {
    const params = {
      paths: paths ? [paths].flat().map(pathOf) : undefined,
      inputs: options?.inputs,
      ...environment(),
    };
    const started = this.#handle.now<{ handle: number; errors: string[] }>("watchConfig", params);
    for (const error of started.errors) printLog("error", error);
    const handle = new Handle(started.handle);
    this.#watches.add(handle);
    const close = () => {
      this.#watches.delete(handle);
      handle.close();
    };
    return { close, [Symbol.dispose]: close };
  }

  /** The client of a server that connected, even if it has dropped since. */
  getClient(name: string): MCPClient | undefined {
    const shared = this.#handle.now<Shared | null>("getClient", { name });
    return shared ? this.#wrap(shared) : undefined;
  }

  /** The clients of all servers that connected, in the config's order. */
  getAllClients(): MCPClient[] {
    return this.#handle.now<Shared[]>("getAllClients").map((shared) => this.#wrap(shared));
  }

  /** Whether that server takes calls. */
  isConnected(name: string): boolean {
    return this.#handle.now("isConnected", { name });
  }

  /** Why each server that could not be connected failed. */
  getFailures(): Record<string, MCPError> {
    const failures = Object.entries(this.#handle.now<Record<string, ErrorJSON>>("getFailures"));
    return Object.fromEntries(failures.map(([name, error]) => [name, errorFromJSON(error)]));
  }

  /** The state and counts of each server that connected. */
  getStatus(): Promise<MCPServerStatus[]> {
    return this.#handle.call("getStatus");
  }

  /** Each connected server's tools. A listing that fails counts as empty. */
  listAllTools(): Promise<Record<string, MCPToolDefinition<MCPObjectSchema>[]>> {
    return this.#handle.call("listAllTools");
  }

  /** Each connected server's resources. */
  listAllResources(): Promise<Record<string, MCPResource[]>> {
    return this.#handle.call("listAllResources");
  }

  /** Each connected server's prompts. */
  listAllPrompts(): Promise<Record<string, MCPPrompt[]>> {
    return this.#handle.call("listAllPrompts");
  }

  /** Every server's tools under unique names, to pass as that provider's `tools`. */
  getTools<Format extends MCPToolFormat = "mcp">(
    format?: Format,
    options?: MCPToolListOptions & { defer?: false | undefined },
  ): Promise<MCPProviderShapes[Format]["tool"][]>;
  /** The provider's own search tool, and every server's tools marked for it. */
  getTools<Format extends keyof MCPDeferredShapes>(
    format: Format,
    options: MCPToolListOptions,
  ): Promise<MCPDeferredShapes[Format][]>;
  getTools(format?: MCPToolFormat, options?: MCPToolListOptions): Promise<unknown[]> {
    const { search, defer, strict } = options ?? {};
    return this.#handle.call("getTools", { format, search, defer, strict });
  }

  /** The tools that best match `query`, as {@link getTools} gives them. `limit` defaults to 5. */
  searchTools<Format extends MCPToolFormat = "mcp">(
    query: string,
    {
      limit,
      format,
      signal,
    }: { limit?: number | undefined; format?: Format; signal?: AbortSignal | undefined } = {},
  ): Promise<MCPProviderShapes[Format]["tool"][]> {
    return this.#handle.call("searchTools", { query, limit, format }, { signal });
  }

  /** {@link getTools}, with where each server's tools live and all that the provider could not be told. */
  inspectTools<Format extends MCPToolFormat = "mcp">(
    format?: Format,
    options?: MCPToolListOptions,
  ): Promise<MCPToolReport<Format>> {
    const { search, defer, strict } = options ?? {};
    return this.#handle.call("inspectTools", { format, search, defer, strict });
  }

  /** Hides all other tools from `getTools` and `callTool`. Case, `_` and `-` are ignored; commas separate. */
  restrictTools(tools: string | readonly string[]): void {
    this.#handle.now("restrictTools", { tools });
  }

  /** Makes a model's call: `name` is from {@link getTools}, and `args` may be JSON text. */
  callTool(name: string, args?: unknown, options?: MCPCallOptions): Promise<MCPToolCallResult> {
    return this.#handle.call("callTool", withOptions({ name, arguments: args }, options), options);
  }

  /** As a client's `startTask`, for a name from {@link getTools}. The `taskId` names the server too. */
  startTask(
    name: string,
    args?: unknown,
    options?: MCPCallOptions & { ttl?: number | undefined },
  ): Promise<MCPStartedTask> {
    const params = { name, arguments: args, ttl: millis(options?.ttl) };
    return this.#handle.call("startTask", withOptions(params, options), options);
  }

  /** How a task stands. Any pool that has its server may have started it. */
  getTask(taskId: string, options?: MCPCallOptions): Promise<MCPTask> {
    return this.#handle.call("getTask", withOptions({ taskId }, options), options);
  }

  /** Waits for a task's result, and answers its questions meanwhile. Giving up does not cancel the task. */
  getTaskResult(taskId: string, options?: MCPCallOptions): Promise<MCPToolCallResult> {
    return this.#handle.call("getTaskResult", withOptions({ taskId }, options), options);
  }

  /** Asks its server to stop a task. One that has ended stays as it is. */
  async cancelTask(taskId: string, options?: MCPCallOptions): Promise<void> {
    await this.#handle.call("cancelTask", withOptions({ taskId }, options), options);
  }

  async #change<T>(
    operation: string,
    params: unknown,
    options?: { signal?: AbortSignal | undefined },
  ): Promise<T> {
    this.#changes += 1;
    const result = await this.#handle.call<T>(operation, params, options).finally(() => this.#changes--);
    this.#forgetDeparted();
    return result;
  }

  /** Forgets the servers that have left, unless another change may be about to bring them in. */
  #forgetDeparted(): void {
    if (this.#changes > 0) return;
    const known = this.#names();
    for (const name of this.#members.byName.keys()) if (!known.has(name)) this.#members.byName.delete(name);
  }

  #names(): Map<string, boolean> {
    return new Map(Object.entries(this.#handle.now<Record<string, boolean>>("getNames")));
  }

  #configure(servers: readonly MCPServerEntry[]): object[] {
    this.#configured = [...listed(servers)];
    this.#seen = [...(this.#options.servers ?? [])];
    return this.#members.enrol(servers);
  }

  /** `options.servers`, if entries have come, gone or been replaced since it was last read. */
  #edits(): object {
    const servers = this.#options.servers ?? [];
    const same =
      servers.length === this.#seen.length && servers.every((entry, at) => entry === this.#seen[at]);
    return same ? {} : { edited: this.#configure(servers) };
  }

  #wrap({ name, id, handle, options }: Shared): MCPClient {
    if (options && !this.#members.byName.has(name)) {
      this.#forgetDeparted();
      this.#members.enrol([options]);
    }
    const member = this.#members.byName.get(name) as Member;
    if (member.wrapped?.id === id) new Handle(handle).close();
    else member.wrapped = { id, client: new MCPClient(options ?? member.options, handle, member.handlers) };
    return member.wrapped.client;
  }
}
