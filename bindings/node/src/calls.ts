// The call path: operations go to the addon as JSON text, and this thread's queue brings back
// completions, notifications and requests. Promises live here, keyed by call id.

import { AsyncResource } from "node:async_hooks";
import timers from "node:timers";
import { onAbort } from "./abort.js";
import { type ErrorJSON, errorFromJSON, isMCPError, MCPError, MCPErrorCode, messageOf } from "./errors.js";
import { stringify } from "./json.js";
import { type Controller, lazyController } from "./lazy-signal.js";
import { guarded } from "./log.js";
import { addon } from "./native.js";
import { assemble, type Parts } from "./parts.js";
import type { MCPProgressNotification } from "./protocol.js";
import { inClientSpan, tracer } from "./tracing.js";

/** A notification or a request from the core. */
export interface HostEvent {
  type: string;
  serverName: string;
  // biome-ignore lint/suspicious/noExplicitAny: `type` decides the shape, and the core guarantees it
  params: any;
}

/** Receives the events whose source is one {@link Handle}. */
export interface Listener {
  notify(event: HostEvent): unknown;
  /** What it returns or throws is the response. */
  answer(event: HostEvent, request: HostRequest): unknown;
}

/** How a caller waits for one call. */
export interface Waiting {
  signal?: AbortSignal;
  onProgress?: (progress: MCPProgressNotification) => unknown;
  /** Resolve with the reply's text instead of parsing it. */
  raw?: boolean;
  /** Let the process exit meanwhile. It cannot be combined with `signal`. */
  background?: boolean;
}

interface Pending {
  resolve(value: unknown): void;
  reject(reason: unknown): void;
  /** Held so that the target is not collected under its own call. */
  target: Target;
  /** The caller's `AsyncLocalStorage`, for the handlers that its call causes. */
  caller: AsyncResource;
  waiting: Waiting | undefined;
  stopWatching: (() => void) | undefined;
}

const pending = new Map<number, Pending>();
/** The pending calls whose callers want the reply as text. */
const rawCalls = new Set<number>();
const requests = new Map<number, HostRequest>();
const listening = new Map<number, WeakRef<Listener>>();
const held = new Set<{ handle: Handle }>();
const collected = new FinalizationRegistry(release);

/** Events taken in one turn of the loop, so that a flood leaves room for the host's other work. */
const BATCH = 256;
const TURN_MS = 2;
/** How long a large result is put together before the loop gets a turn. */
const ASSEMBLY_MS = 10;
// Taken now, so that a test's fake timers cannot stop calls from completing.
const { setImmediate } = timers;
const NEUTRAL = new AsyncResource("indusagi-mcp");
const RESOLVED = Promise.resolve();
const LONGEST_TIMER = 2 ** 31 - 1;

/** Does nothing but keep the process alive while it is referenced. */
let anchor: NodeJS.Timeout | undefined;
let alive = false;
/** How many pending calls do not keep the process alive. */
let background = 0;
/** Our share of this turn of the loop, and whether work was put off to the next. */
let turn: { ends: number; deferred: boolean } | undefined;
let willLinger = false;
/** A large result is being put together. Later events wait for it, so that they keep their order. */
let isAssembling = false;

/** The addon, with this thread's queue open. Merely importing the package opens nothing. */
function native(): typeof addon {
  if (!anchor) {
    addon.start(() => dispatch());
    anchor = setInterval(() => {}, LONGEST_TIMER).unref();
  }
  return addon;
}

function updateKeepAlive(): void {
  const wanted = pending.size > background || held.size > 0;
  if (wanted === alive) return;
  alive = wanted;
  if (wanted) anchor?.ref();
  else anchor?.unref();
}

function release(id: number): void {
  listening.delete(id);
  addon.close(id);
}

function fromAddon(thrown: unknown): MCPError {
  if (isMCPError(thrown)) return thrown;
  const message = messageOf(thrown);
  return message.startsWith("{")
    ? errorFromJSON(JSON.parse(message))
    : new MCPError(message, MCPErrorCode.INVALID_PARAMETERS, undefined, { cause: thrown });
}

function callNow<T>(target: number, operation: string, params: unknown): T {
  try {
    return JSON.parse(native().call(target, operation, stringify(params)));
  } catch (thrown) {
    throw fromAddon(thrown);
  }
}

/** Runs an operation that has no target and never waits. */
export function compute<T>(operation: string, params: unknown = {}): T {
  return callNow(0, operation, params);
}

/** An object of the core, on which operations run. */
export class Target {
  readonly id: number;

  constructor(id: number) {
    this.id = id;
  }

  /** Submits an operation. Until it ends, the process and this object stay alive. */
  call<T>(operation: string, params: unknown = {}, waiting?: Waiting): Promise<T> {
    const spans = tracer();
    if (!spans) return this.#submit(operation, params, waiting);
    return inClientSpan(spans, new Target(0), operation, params, (tied) =>
      this.#submit(operation, tied, waiting),
    );
  }

  #submit<T>(operation: string, params: unknown, waiting: Waiting | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      const signal = waiting?.signal;
      signal?.throwIfAborted();
      let id: number;
      try {
        id = native().submit(this.id, operation, stringify(params));
      } catch (thrown) {
        throw fromAddon(thrown);
      }
      const stopWatching = signal ? onAbort(signal, () => abandon(id, signal.reason)) : undefined;
      const caller = new AsyncResource("indusagi-mcp");
      pending.set(id, { resolve, reject, target: this, caller, waiting, stopWatching });
      if (waiting?.raw) rawCalls.add(id);
      if (waiting?.background) background += 1;
      else lingerSoon();
      if (!alive) updateKeepAlive();
    });
  }

  /** Runs an operation that never waits. */
  now<T>(operation: string, params: unknown = {}): T {
    return callNow(this.id, operation, params);
  }
}

/** One owned reference to an object of the core, released by `close()` or when this is collected. */
export class Handle extends Target {
  /** The only strong reference that this module keeps, so a listener may point back at its owner. */
  readonly listener: Listener | undefined;

  static create(kind: string, options: unknown, listener?: Listener): Handle {
    try {
      return new Handle(native().create(kind, stringify(options)), listener);
    } catch (thrown) {
      throw fromAddon(thrown);
    }
  }

  /** Takes over a handle that came in a reply. */
  constructor(id: number, listener?: Listener) {
    super(id);
    this.listener = listener;
    if (listener) listening.set(id, new WeakRef(listener));
    native().own(id);
    collected.register(this, id, this);
  }

  /** Keeps the process and this handle alive until the returned function is called. */
  hold(): () => void {
    const hold = { handle: this };
    held.add(hold);
    updateKeepAlive();
    return () => {
      held.delete(hold);
      updateKeepAlive();
    };
  }

  close(): void {
    if (collected.unregister(this)) release(this.id);
  }
}

/** A question that the core waits to have answered. It is closed once that is done. */
export class HostRequest extends Target {
  // Most handlers never ask for the signal.
  #withdrawal: Controller | undefined;

  /** Aborts when the answer is no longer wanted. */
  get signal(): AbortSignal {
    this.#withdrawal ??= new AbortController();
    return this.#withdrawal.signal;
  }

  /** @internal The same signal, for a function that is handed it without asking. */
  get unaskedSignal(): AbortSignal {
    this.#withdrawal ??= lazyController();
    return this.#withdrawal.signal;
  }

  withdraw(): void {
    this.#withdrawal ??= new AbortController();
    this.#withdrawal.abort();
  }
}

/** The call stays pending until its completion, so that the server is told before the process may exit. */
function abandon(id: number, reason: unknown): void {
  const call = pending.get(id);
  if (!call) return;
  call.stopWatching?.();
  call.waiting = { raw: true };
  call.reject(reason);
  addon.cancel(id);
}

function complete(id: number, status: number, outcome: unknown): void {
  const call = pending.get(id);
  if (!call) return;
  pending.delete(id);
  if (rawCalls.size > 0) rawCalls.delete(id);
  if (call.waiting?.background) background -= 1;
  call.stopWatching?.();
  try {
    if (status === 0) call.resolve(outcome);
    else call.reject(errorFromJSON(outcome as ErrorJSON));
  } catch (thrown) {
    call.reject(thrown);
  }
}

function notify(source: number, call: number, event: HostEvent): void {
  const description = `[${event.serverName}] The ${event.type} handler`;
  const onProgress = event.type === "progress" && pending.get(call)?.waiting?.onProgress;
  if (onProgress) guarded(description, () => onProgress(event.params));
  guarded(description, () => listening.get(source)?.deref()?.notify(event));
}

async function answer(source: number, id: number, event: HostEvent): Promise<void> {
  const request = new HostRequest(id);
  requests.set(id, request);
  try {
    const listener = listening.get(source)?.deref();
    if (!listener) return;
    const result = await listener.answer(event, request);
    request.now("respond", { result: result ?? null });
  } catch (thrown) {
    request.now("respond", { error: { message: messageOf(thrown) } });
  } finally {
    requests.delete(id);
    addon.close(id);
    lingerSoon();
  }
}

/** What one handler enters into an `AsyncLocalStorage` must not reach another. */
function deliverApart(kind: number, source: number, call: number, id: number, event: HostEvent): void {
  new AsyncResource("indusagi-mcp").runInAsyncScope(() => {
    if (kind === 2) notify(source, call, event);
    else if (kind === 3) guarded("Answering a request", () => answer(source, id, event));
    else if (kind === 4) requests.get(id)?.withdraw();
  });
}

function resume(): void {
  const deferred = turn?.deferred;
  turn = undefined;
  if (deferred) dispatch(true);
}

/** Looks for events once the promises that are ready have run, before the loop goes to sleep. */
function lingerSoon(): void {
  if (willLinger) return;
  willLinger = true;
  // A tick that is queued from a microtask runs when no microtask is left.
  RESOLVED.then(queueLinger);
}

function queueLinger(): void {
  process.nextTick(linger);
}

function linger(): void {
  willLinger = false;
  dispatch(true);
}

function dispatch(lingering = false): void {
  if (isAssembling) return;
  // Neither a chain of quick calls nor a thousand wake-ups in a row would let timers and I/O run.
  if (!turn) {
    turn = { ends: performance.now() + TURN_MS, deferred: false };
    setImmediate(resume);
  } else if (performance.now() > turn.ends) {
    turn.deferred = true;
    return;
  }
  const taken = addon.take(BATCH, lingering, rawCalls.size > 0);
  const batch: unknown[] = taken ? JSON.parse(taken[0]) : [];
  // The queue wakes us again only once it has been empty.
  if (batch.length === 5 * BATCH) turn.deferred = true;
  if (lingering && batch.length > 0 && pending.size > background + batch.length / 5) lingerSoon();
  if (taken && taken.length > 1) deliverOnceFilled(batch, fillIn(batch, taken));
  else deliver(batch);
}

/** Puts the JSON that came apart in its places in the batch. */
function* fillIn(batch: unknown[], taken: (string | Parts)[]): Generator<void, void> {
  for (let at = 0, next = 1; at < batch.length; at += 5) {
    const [kind, call, , status] = batch.slice(at, at + 4) as [number, number, number, number];
    if (kind > 0) continue;
    const json = taken[next++] as string | Parts;
    batch[at] = -kind;
    if (kind === -1 && status === 0 && pending.get(call)?.waiting?.raw) batch[at + 4] = json;
    else batch[at + 4] = typeof json === "string" ? JSON.parse(json) : yield* assemble(json);
  }
}

function deliverOnceFilled(batch: unknown[], filling: Generator<void, void>): void {
  const [ends, wasAssembling] = [performance.now() + ASSEMBLY_MS, isAssembling];
  isAssembling = false;
  while (!filling.next().done) {
    if (performance.now() < ends) continue;
    isAssembling = true;
    setImmediate(deliverOnceFilled, batch, filling);
    return;
  }
  deliver(batch);
  if (wasAssembling) lingerSoon();
}

function deliver(batch: unknown[]): void {
  for (let at = 0; at < batch.length; at += 5) {
    const kind = batch[at] as number;
    const call = batch[at + 1] as number;
    const source = batch[at + 2] as number;
    const statusOrRequest = batch[at + 3] as number;
    const value = batch[at + 4];
    if (kind === 1) complete(call, statusOrRequest, value);
    else {
      // Never the context of whoever happens to drain the queue.
      const scope = pending.get(call)?.caller ?? NEUTRAL;
      scope.runInAsyncScope(deliverApart, undefined, kind, source, call, statusOrRequest, value as HostEvent);
    }
  }
  updateKeepAlive();
}
