// One server, as the interop layer sees it: a view of the core's client, with phases and faults.

import { compute, Handle } from "../calls.js";
import { environment } from "../environment.js";
import { millis } from "../json.js";
import type {
  EndpointPhase,
  EndpointStatus,
  RemoteCallResult,
  RemoteTool,
  RemoteToolRef,
  ServerConfig,
  ServerEndpoint,
} from "./contract.js";
import { type FaultJSON, faultFromJSON, throwAsFault } from "./fault.js";

/** What stands between a server's `id` and a tool's name. */
export const QUALIFIER = "__";

/** Gives the name under which a model sees a tool, which is `{server}__{name}`. */
export function qualifyToolName({ server, name }: RemoteToolRef): string {
  return compute("qualifyToolName", { server, name });
}

/** Whether an endpoint in this phase takes calls. */
export function isUsablePhase(phase: EndpointPhase): boolean {
  return compute("isUsablePhase", { phase });
}

/** Whether an endpoint in this phase has ended for good. */
export function isTerminalPhase(phase: EndpointPhase): boolean {
  return compute("isTerminalPhase", { phase });
}

/** @internal */
export function written(config: ServerConfig): object {
  return { ...config, timeout: millis(config.timeout), ...environment() };
}

/** The {@link ServerEndpoint} that {@link createServerEndpoint} makes. */
export class ServerEndpointImpl implements ServerEndpoint, AsyncDisposable {
  /** The server's `id`, which qualifies the names of its tools. */
  readonly id: string;
  readonly #config: ServerConfig;
  readonly #handle: Handle;

  /** Makes an idle endpoint. Nothing starts until `open()`. */
  constructor(config: ServerConfig);
  /** @internal A fleet's endpoint. */
  constructor(config: ServerConfig, handle: number);
  constructor(config: ServerConfig, handle?: number) {
    this.id = config.id;
    this.#config = config;
    this.#handle = new Handle(
      typeof handle === "number"
        ? handle
        : compute<{ handle: number }>("createServerEndpoint", { config: written(config), inheritEnv: true })
            .handle,
    );
  }

  /** What the endpoint was made from. */
  get config(): ServerConfig {
    return this.#config;
  }

  /** Where the endpoint is in its life. */
  get phase(): EndpointPhase {
    return this.status().phase;
  }

  /** Connects to the server. A closed or faulted endpoint cannot be opened again. */
  async open(): Promise<void> {
    await this.#call("open");
  }

  /** The same as {@link open}. */
  connect(): Promise<void> {
    return this.open();
  }

  /** Gives the server's tools, which are cached until they change. */
  listTools(): Promise<readonly RemoteTool[]> {
    return this.#call("listTools");
  }

  /** What {@link listTools} last gave, or nothing. */
  tools(): readonly RemoteTool[] {
    return this.#handle.now("tools");
  }

  /** Calls a tool by its unqualified name. A failure that the tool reports is returned, not thrown. */
  invoke(name: string, args?: unknown): Promise<RemoteCallResult> {
    return this.#call("invoke", { name, arguments: args });
  }

  /** Gives the phase, the number of tools listed, and the fault if there is one. */
  status(): EndpointStatus {
    const { fault, ...status } = this.#handle.now<Omit<EndpointStatus, "fault"> & { fault?: FaultJSON }>(
      "status",
    );
    return fault ? { ...status, fault: faultFromJSON(fault) } : status;
  }

  /** Stops the server. It is safe at any time, and may be repeated. */
  async close(): Promise<void> {
    await this.#call("close");
  }

  /** Closes the endpoint at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #call<T>(operation: string, params?: object): Promise<T> {
    return this.#handle.call<T>(operation, params).catch(throwAsFault);
  }
}

/** An idle endpoint. Nothing starts until `open()`. */
export function createServerEndpoint(config: ServerConfig): ServerEndpointImpl {
  return new ServerEndpointImpl(config);
}
