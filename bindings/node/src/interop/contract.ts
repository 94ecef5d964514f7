// The data and interfaces of the interop layer.

import type { JSONSchema } from "../protocol.js";
import type { ProtocolFault } from "./fault.js";

/** How a server is reached. `sse` tries legacy SSE, then Streamable HTTP. */
export type TransportKind = "stdio" | "sse";

/** A server that runs as a child process. */
export interface StdioServerConfig {
  readonly id: string;
  readonly kind: "stdio";
  readonly command: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  /** Milliseconds that a request may go without an answer or progress. 60,000. */
  readonly timeout?: number;
}

/** A server at a URL. */
export interface SseServerConfig {
  readonly id: string;
  readonly kind: "sse";
  readonly url: string | URL;
  readonly headers?: Readonly<Record<string, string>>;
  /** Milliseconds that a request may go without an answer or progress. 60,000. */
  readonly timeout?: number;
}

/** One server. Its `id` qualifies the names of its tools. */
export type ServerConfig = StdioServerConfig | SseServerConfig;

/** The servers of a fleet. Of two with one `id`, the last is used. */
export interface BridgeConfig {
  readonly servers: readonly ServerConfig[];
}

/** Where an endpoint is in its life. */
export type EndpointPhase = "idle" | "connecting" | "ready" | "closing" | "closed" | "faulted";

/** A tool's server, and its name there. */
export interface RemoteToolRef {
  readonly server: string;
  readonly name: string;
}

/** What a model is told about a tool. */
export interface ToolDescriptor {
  readonly name: string;
  readonly description: string;
  readonly parameters: JSONSchema;
}

/** A server's tool. The descriptor has the qualified name and the server's own schema. */
export interface RemoteTool {
  readonly ref: RemoteToolRef;
  readonly descriptor: ToolDescriptor;
}

/** What a tool returned. */
export interface RemoteCallResult {
  readonly content: readonly unknown[];
  readonly isError: boolean;
  readonly structuredContent?: unknown;
}

/** An endpoint at one moment. `toolCount` is 0 until its tools have been listed. */
export interface EndpointStatus {
  readonly server: string;
  readonly phase: EndpointPhase;
  readonly toolCount: number;
  readonly fault?: ProtocolFault;
}

/** The status of each endpoint, by `id`. */
export type FleetStatus = Readonly<Record<string, EndpointStatus>>;

/** The connection to one server. Its methods reject with a {@link ProtocolFault}. */
export interface ServerEndpoint {
  readonly config: ServerConfig;
  readonly phase: EndpointPhase;
  /** Connects. A closed or faulted endpoint cannot be opened again. */
  open(): Promise<void>;
  /** The server's tools, cached until they change. */
  listTools(): Promise<readonly RemoteTool[]>;
  /** Calls a tool by its unqualified name. A result with `isError` is returned, not thrown. */
  invoke(name: string, args?: unknown): Promise<RemoteCallResult>;
  status(): EndpointStatus;
  /** Stops the server. Safe at any time, and repeatable. */
  close(): Promise<void>;
}

/** Many endpoints. One that fails stays in the fleet, faulted, and harms no other. */
export interface ServerFleet {
  /** Starts the last config again. */
  spinUp(): Promise<void>;
  /** Closes every endpoint. */
  tearDown(): Promise<void>;
  endpoint(server: string): ServerEndpoint | undefined;
  /** In the order of the config. */
  endpoints(): readonly ServerEndpoint[];
  status(): FleetStatus;
}

/** A model's call of a tool. `input` is an object or its JSON text. */
export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly input?: unknown;
}

/** How a call ended. `output` is a string for one text block, the block for one other, else a list. */
export interface ToolOutcome {
  readonly id: string;
  readonly output: unknown;
  readonly isError: boolean;
}

/** Tools, and the means to run them. */
export interface ToolBox {
  descriptors(): readonly ToolDescriptor[];
  readonly runner: { run(call: ToolCall, signal?: AbortSignal): Promise<ToolOutcome> };
}

/** The tools of a fleet's ready servers, and the fleet behind them. */
export interface MountedProtocolBridge {
  readonly box: ToolBox;
  readonly fleet: ServerFleet;
}

/** A mounted fleet with a count of its tools, for a caller's own bookkeeping. */
export interface MountedBridge {
  readonly fleet: ServerFleet;
  readonly toolBox: ToolBox;
  readonly toolCount: number;
}
