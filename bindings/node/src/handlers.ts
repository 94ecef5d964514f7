// Splits options into the data that the core takes and the callbacks that stay in JavaScript.

import { compute, type Handle, type HostEvent, type HostRequest, type Listener } from "./calls.js";
import { millis } from "./json.js";
import { guarded, logEvent } from "./log.js";
import { signInCallback, storeCallback } from "./oauth.js";
import type { MCPCallOptions, MCPClientOptions, MCPServerEntry } from "./options.js";
import { embedCallback } from "./search.js";

// biome-ignore lint/suspicious/noExplicitAny: the event's type decides each callback's arguments
export type Callbacks = Record<string, ((...args: any[]) => unknown) | undefined>;

let names: { call: string[]; tool: string[]; callbacks: [option: string, type: string][] } | undefined;

/** The core's own lists of options. */
export function optionNames(): NonNullable<typeof names> {
  names ??= compute<NonNullable<typeof names>>("listOptions");
  return names;
}

/** The types of event whose option is not called with the event's params as they are. */
const ADAPTERS: Record<string, ((option: never) => Callbacks[string]) | undefined> = {
  signIn: signInCallback,
  tokenStore: storeCallback,
  embed: embedCallback,
};

/** The types that have a callback. The observer of all events has none. */
export function declared(callbacks: Callbacks): string[] {
  return Object.keys(callbacks).filter((type) => callbacks[type] && type !== "event");
}

export function asOptions(entry: MCPServerEntry): MCPClientOptions {
  if (!("transport" in entry) || "config" in entry) return entry as MCPClientOptions;
  const { transport, ...others } = entry;
  return { ...others, config: transport };
}

/** JSON would write a `Headers` or a `Map` as `{}`, and a request would go out without its credentials. */
function plain(headers: unknown): unknown {
  // Merely naming `Headers` would make Node load its whole HTTP client.
  const iterable =
    typeof headers === "object" && !Array.isArray(headers) && Symbol.iterator in Object(headers);
  return iterable ? Object.fromEntries(headers as Iterable<[string, unknown]>) : headers;
}

function withPlainHeaders(config: object): object {
  const { headers } = config as { headers?: unknown };
  return headers ? { ...config, headers: plain(headers) } : config;
}

/** JSON would leave a function out, and the core must see one that stands where none is called. */
function marked(value: unknown): unknown {
  return typeof value === "function" ? "function" : millis(value);
}

/** The members of an object as `write` gives them, without the functions named in `taken`. */
function rest(group: unknown, write: (member: unknown) => unknown, ...taken: string[]): unknown {
  if (!group || typeof group !== "object" || Array.isArray(group)) return marked(group);
  const left = Object.entries(group).filter(
    ([name, member]) =>
      member !== undefined && member !== null && !(taken.includes(name) && typeof member === "function"),
  );
  return Object.fromEntries(left.map(([name, member]) => [name, write(member)]));
}

function method(owner: object | undefined, name: string): Callbacks[string] {
  const member: unknown = Object(owner)[name];
  return typeof member === "function" ? member.bind(owner) : undefined;
}

/** The options of a client or a pool, as data and as callbacks by event type. */
export function split(options: Partial<MCPClientOptions>): [data: object, callbacks: Callbacks] {
  const given: Callbacks = {
    approval: method(options.policy, "approve"),
    beforeCall: method(options.hooks, "beforeCall"),
    afterCall: method(options.hooks, "afterCall"),
  };
  const others = rest(options, marked) as Record<string, unknown>;
  for (const [name, type] of optionNames().callbacks) {
    const option = Reflect.get(options, name) as never;
    given[type] = option && (ADAPTERS[type]?.(option) ?? option);
    delete others[name];
  }
  const callbacks = Object.fromEntries(Object.entries(given).filter(([, callback]) => callback));
  const data = {
    ...others,
    config: options.config && rest(withPlainHeaders(options.config), marked),
    policy: rest(options.policy, marked, "approve"),
    hooks: rest(options.hooks, (member) => typeof member === "function", "beforeCall", "afterCall"),
    metadata: undefined,
    handles: [...(options.handles ?? []), ...declared(callbacks)],
  };
  return [data, callbacks];
}

/** A call's params with its options beside them. */
export function withOptions(params: object, options: MCPCallOptions | undefined): object {
  if (!options) return params;
  const all: Record<string, unknown> = { ...params };
  for (const name of optionNames().call) all[name] = millis(Reflect.get(options, name));
  all.headers = plain(options.headers);
  all.progress = options.onProgress ? true : undefined;
  return all;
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
