// Splits options into the data that the core takes and the callbacks that stay in JavaScript.

import type { Handle, HostEvent, HostRequest, Listener } from "./calls.js";
import { MCPError, MCPErrorCode } from "./errors.js";
import { millis } from "./json.js";
import { guarded, logEvent } from "./log.js";
import { signInCallback, storeCallback } from "./oauth.js";
import type { MCPCallOptions, MCPClientOptions, MCPServerEntry } from "./options.js";

// biome-ignore lint/suspicious/noExplicitAny: the event's type decides each callback's arguments
export type Callbacks = Record<string, ((...args: any[]) => unknown) | undefined>;

/** The core sends the other types whether or not anyone listens. */
const DECLARED = [
  "log",
  "progress",
  "elicitation",
  "sampling",
  "approval",
  "beforeCall",
  "afterCall",
  "signIn",
  "tokenStore",
];

export function declared(callbacks: Callbacks): string[] {
  return DECLARED.filter((type) => callbacks[type]);
}

export function asOptions(entry: MCPServerEntry): MCPClientOptions {
  if (!("transport" in entry) || "config" in entry) return entry as MCPClientOptions;
  const { transport, ...rest } = entry;
  return { ...rest, config: transport };
}

/** JSON would write a `Headers` or a `Map` as `{}`, and a request would go out without its credentials. */
function plain(headers: unknown): unknown {
  return headers instanceof Headers || headers instanceof Map ? Object.fromEntries(headers) : headers;
}

function withPlainHeaders(config: object): object {
  const { headers } = config as { headers?: unknown };
  return headers ? { ...config, headers: plain(headers) } : config;
}

/** A callback under a misspelt name would never run, and the core never sees it. */
function checkGuards(group: string, given: object | undefined, known: readonly string[]): void {
  for (const [name, value] of Object.entries(given ?? {})) {
    if (known.includes(name) && value !== undefined && value !== null && typeof value !== "function") {
      throw new MCPError(`${group}.${name} must be a function`, MCPErrorCode.CONFIG_ERROR);
    }
    if (typeof value !== "function" || known.includes(name)) continue;
    const message = `${group} has no callback named "${name}"; expected ${known.join(" or ")}`;
    throw new MCPError(message, MCPErrorCode.CONFIG_ERROR);
  }
}

/** Where each guard belongs in a server's entry. */
const GUARDS = {
  tools: "tools",
  includeTools: "tools",
  policy: "policy",
  exclude: "policy.exclude",
  excludeTools: "policy.exclude",
  disabledTools: "policy.exclude",
  readOnly: "policy.readOnly",
  approve: "policy.approve",
  hooks: "hooks",
  beforeCall: "hooks.beforeCall",
  afterCall: "hooks.afterCall",
};

/** Ignored in the wrong place, a guard would let every call through. */
export function refuseStrayGuards(options: object, owner: "server" | "pool"): void {
  for (const [name, place] of Object.entries(GUARDS)) {
    const value: unknown = Reflect.get(options, name);
    if (value === undefined || value === null || (owner === "server" && name === place)) continue;
    const message = `${name} has no effect here; write it as ${place} in a server's entry`;
    throw new MCPError(message, MCPErrorCode.CONFIG_ERROR);
  }
}

/** The options of a client or a pool, as data and as callbacks by event type. JSON leaves functions out. */
export function split(options: Partial<MCPClientOptions>): [data: object, callbacks: Callbacks] {
  refuseStrayGuards(options, "server");
  checkGuards("policy", options.policy, ["approve"]);
  checkGuards("hooks", options.hooks, ["beforeCall", "afterCall"]);
  const given: Callbacks = {
    log: options.logger,
    progress: options.onProgress,
    elicitation: options.onElicitation,
    sampling: options.onSampling,
    event: options.onEvent,
    signIn: options.onSignIn && signInCallback(options.onSignIn),
    tokenStore: options.tokenStore && storeCallback(options.tokenStore),
    approval: options.policy?.approve?.bind(options.policy),
    beforeCall: options.hooks?.beforeCall?.bind(options.hooks),
    afterCall: options.hooks?.afterCall?.bind(options.hooks),
  };
  const callbacks = Object.fromEntries(Object.entries(given).filter(([, callback]) => callback));
  const data = {
    ...options,
    config: options.config && withPlainHeaders(options.config),
    metadata: undefined,
    hooks: undefined,
    tokenStore: undefined,
    timeout: millis(options.timeout),
    connectTimeout: millis(options.connectTimeout),
    maxTotalTimeout: millis(options.maxTotalTimeout),
    handles: [...(options.handles ?? []), ...declared(callbacks)],
  };
  return [data, callbacks];
}

/** A call's params with its options beside them. */
export function withOptions(params: object, options: MCPCallOptions | undefined): object {
  if (!options) return params;
  const { timeout, maxTotalTimeout, headers, meta, onProgress } = options;
  const progress = onProgress ? true : undefined;
  return {
    ...params,
    timeout: millis(timeout),
    maxTotalTimeout: millis(maxTotalTimeout),
    headers: plain(headers),
    meta,
    progress,
  };
}

/** One server's callbacks. It listens to that server's handle. */
export class Handlers implements Listener {
  readonly callbacks: Callbacks;
  /** For each subscription, what lets the process exit again. */
  readonly #holds = new Map<string, () => void>();

  constructor(callbacks: Callbacks) {
    this.callbacks = callbacks;
  }

  hold(uri: string, handle: Handle): void {
    if (!this.#holds.has(uri)) this.#holds.set(uri, handle.hold());
  }

  release(uri: string): void {
    this.#holds.get(uri)?.();
    this.#holds.delete(uri);
  }

  notify(event: HostEvent): unknown {
    if (event.type === "stateChanged" && ["closed", "faulted"].includes(event.params.state)) {
      for (const uri of this.#holds.keys()) this.release(uri);
    }
    const { event: observer, [event.type]: callback } = this.callbacks;
    if (observer) guarded(`[${event.serverName}] The event handler`, () => observer(event));
    if (event.type === "log") return logEvent(event, callback);
    return event.type.endsWith("ListChanged") ? callback?.() : callback?.(event.params);
  }

  answer({ type, serverName, params }: HostEvent, request: HostRequest): unknown {
    const callback = this.callbacks[type];
    if (!callback) throw new Error(`nothing handles ${type} requests`);
    return callback({ ...params, serverName }, request);
  }
}
