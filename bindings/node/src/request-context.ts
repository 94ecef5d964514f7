// What a hosted tool, resource or prompt is given besides its arguments.

import type { HostRequest } from "./calls.js";
import { isMCPError, MCPErrorCode } from "./errors.js";
import type { MCPElicitResult, MCPLoggingLevel, MCPProtocolVersion, MCPRoot } from "./protocol.js";

type Fields = Record<string, unknown>;

/** One of several things to ask a client at once. */
export interface MCPQuestion {
  /** Whether to ask the user, ask the client's model, or ask for the client's roots. */
  kind: "elicitation" | "sampling" | "roots";
  /** What `elicit` or `sample` would take for this question. */
  params?: Fields;
  /**
   * Identifies the question when the handler runs again. It is needed if the wording differs from run to run.
   */
  key?: string;
}

/** A caller whose token has been checked: its `sub` or its name in `users`, and its scopes. */
export interface MCPUser {
  /** The token's `sub`, or the caller's name in the server's `users`. */
  name: string;
  /** What the token allows. A token from `users` has no scopes. */
  scopes: string[];
}

/**
 * The request being served. It works the same for clients of every revision.
 *
 * For a stateless client, a question ends this run of the handler, which runs again from the top once
 * the client has answered. So ask before any side effect. A question whose wording differs from run
 * to run needs a `key`.
 */
export class MCPRequestContext {
  readonly #request: HostRequest;

  /** @internal */
  constructor(request: HostRequest) {
    this.#request = request;
  }

  /** Aborts when the request is cancelled. */
  get signal(): AbortSignal {
    return this.#request.signal;
  }

  /** The revision that the client speaks. */
  get protocolVersion(): MCPProtocolVersion {
    return this.#request.now<{ protocolVersion: MCPProtocolVersion }>("getCaller").protocolVersion;
  }

  /** The client's capabilities. */
  get capabilities(): Fields {
    return this.#request.now<{ capabilities: Fields }>("getCaller").capabilities;
  }

  /** The request's `_meta`. */
  get meta(): Fields {
    return this.#request.now<{ meta?: Fields }>("getCaller").meta ?? {};
  }

  /** Who is calling. It is known for HTTP requests to a server with `auth` or `users`. */
  get user(): MCPUser | undefined {
    return this.#request.now<{ user?: MCPUser }>("getCaller").user;
  }

  /** The HTTP request's headers, by their names in lower case. Other transports have none. */
  get headers(): Record<string, string> {
    return this.#request.now("getHeaders");
  }

  /** Reports progress, if the client asked for it. */
  progress(progress: number, total?: number, message?: string): void {
    tell(this.#request, "progress", { progress, total, message });
  }

  /** Sends a log message, if the client wants this level. */
  log(level: MCPLoggingLevel, data: unknown): void {
    tell(this.#request, "log", { level, data });
  }

  /** Asks the user, with `{message, requestedSchema}`. */
  elicit(params: Fields & { message: string }, options?: { key?: string }): Promise<MCPElicitResult> {
    return this.#ask("elicit", { ...params, key: options?.key });
  }

  /** Asks the client's model. Gives `{role, content, model}`. */
  sample(
    params: Fields & { messages: unknown[]; maxTokens: number },
    options?: { key?: string },
  ): Promise<Fields> {
    return this.#ask("sample", { ...params, key: options?.key });
  }

  /** Asks for the client's roots. */
  listRoots(options?: { key?: string }): Promise<{ roots: MCPRoot[] }> {
    return this.#ask("listRoots", { key: options?.key });
  }

  /** Asks several things in one round trip. The answers come in the same order. */
  ask(questions: readonly MCPQuestion[]): Promise<Fields[]> {
    return this.#ask("ask", { questions });
  }

  /** Turns a tool's call into a task from here on, and gives its id, unless the client takes none. */
  startTask(): string | undefined {
    return this.#request.now<string | null>("startTask") ?? undefined;
  }

  /** Closes the HTTP connection of a 2025-11-25 client, which comes back while the call goes on. */
  closeStream(): void {
    tell(this.#request, "closeStream", {});
  }

  #ask<T>(operation: string, params: unknown): Promise<T> {
    return this.#request.call(operation, params, { signal: this.signal });
  }
}

/** @internal A tool's `onUpdate`. The `details` of a partial result stay here, and need not be JSON. */
export function reportUpdate(request: HostRequest, update: unknown): void {
  const { progress, total, message, content } = Object(update);
  tell(request, "progress", typeof update === "string" ? update : { progress, total, message, content });
}

function tell(request: HostRequest, operation: string, params: unknown): void {
  try {
    request.now(operation, params);
  } catch (thrown) {
    // The handle is closed once the request is over, and a late report is no fault.
    if (!isMCPError(thrown) || thrown.code !== MCPErrorCode.NOT_CONNECTED) throw thrown;
  }
}
