// The data and interfaces of the interop layer.

import type { JSONSchema } from "../protocol.js";
import type { ProtocolFault } from "./fault.js";

/** How a server is reached. `sse` tries legacy SSE, then Streamable HTTP. */
export type TransportKind = "stdio" | "sse";

/** A server that runs as a child process. */
export interface StdioServerConfig {
  /** The server's name in its fleet, which also goes in front of its tools' names. */
  readonly id: string;
  /** Says which transport this config is for. */
  readonly kind: "stdio";
  /** The program that runs the server. No shell reads it, and it is not split at spaces. */
  readonly command: string;
  /** The arguments to start the program with, one word in each item. */
  readonly args?: readonly string[];
  /** Environment variables for the program, set over those that it inherits. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** The program's working directory. By default it is the caller's. */
  readonly cwd?: string;
  /** How many milliseconds a request may go without an answer or progress. The default is 60,000. */
  readonly timeout?: number;
}

/** A server at a URL. */
export interface SseServerConfig {
  /** The server's name in its fleet, which also goes in front of its tools' names. */
  readonly id: string;
  /** Says which transport this config is for. */
  readonly kind: "sse";
  /** The `http://` or `https://` address of the server's endpoint. */
  readonly url: string | URL;
  /** HTTP headers to send with every request, such as `Authorization`. */
  readonly headers?: Readonly<Record<string, string>>;
  /** How many milliseconds a request may go without an answer or progress. The default is 60,000. */
  readonly timeout?: number;
}

/** One server. Its `id` qualifies the names of its tools. */
export type ServerConfig = StdioServerConfig | SseServerConfig;

/** The servers of a fleet. Of two with one `id`, the last is used. */
export interface BridgeConfig {
  /** How each server is reached, with its `id`. */
  readonly servers: readonly ServerConfig[];
}

/** Where an endpoint is in its life. */
export type EndpointPhase = "idle" | "connecting" | "ready" | "closing" | "closed" | "faulted";

/** A tool's server, and its name there. */
export interface RemoteToolRef {
  /** The `id` in the server's config. */
  readonly server: string;
  /** The tool's own name on that server, without a prefix. */
  readonly name: string;
}

/** What a model is told about a tool. */
export interface ToolDescriptor {
  /** The name by which the tool is called. */
  readonly name: string;
  /** Tells a model what the tool does and when to use it. */
  readonly description: string;
  /** The JSON Schema that the arguments must fit. */
  readonly parameters: JSONSchema;
}

/** A server's tool. The descriptor has the qualified name and the server's own schema. */
export interface RemoteTool {
  /** Says which server has the tool, and what it is called there. */
  readonly ref: RemoteToolRef;
  /** What a model is told about the tool, under its qualified name. */
  readonly descriptor: ToolDescriptor;
}

/** What a tool returned. */
export interface RemoteCallResult {
  /** The blocks that the tool returned, such as text and images. */
  readonly content: readonly unknown[];
  /** Whether the tool reported a failure, which `content` then explains. */
  readonly isError: boolean;
  /** The result as JSON data, if the tool gave it in that form. */
  readonly structuredContent?: unknown;
}

/** An endpoint at one moment. `toolCount` is 0 until its tools have been listed. */
export interface EndpointStatus {
  /** The `id` in the server's config. */
  readonly server: string;
  /** Where the endpoint is in its life. */
  readonly phase: EndpointPhase;
  /** How many tools have been listed. */
  readonly toolCount: number;
  /** Why the endpoint failed, if it did. */
  readonly fault?: ProtocolFault;
}

/** The status of each endpoint, by `id`. */
export type FleetStatus = Readonly<Record<string, EndpointStatus>>;

/** The connection to one server. Its methods reject with a {@link ProtocolFault}. */
export interface ServerEndpoint {
  /** What the endpoint was made from. */
  readonly config: ServerConfig;
  /** Where the endpoint is in its life. */
  readonly phase: EndpointPhase;
  /** Connects. A closed or faulted endpoint cannot be opened again. */
  open(): Promise<void>;
  /** The server's tools, cached until they change. */
  listTools(): Promise<readonly RemoteTool[]>;
  /** Calls a tool by its unqualified name. A result with `isError` is returned, not thrown. */
  invoke(name: string, args?: unknown): Promise<RemoteCallResult>;
  /** Gives the phase, the number of tools listed, and the fault if there is one. */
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
  /** Gives the endpoint with this `id`, if there is one. */
  endpoint(server: string): ServerEndpoint | undefined;
  /** Gives every endpoint, in the order of the config. */
  endpoints(): readonly ServerEndpoint[];
  /** Gives each endpoint's status, by `id`. */
  status(): FleetStatus;
}

/** A model's call of a tool. `input` is an object or its JSON text. */
export interface ToolCall {
  /** The id that the model gave the call, which ties the result to it. */
  readonly id: string;
  /** The name by which the model called the tool. */
  readonly name: string;
  /** The arguments, as an object or as JSON text. */
  readonly input?: unknown;
}

/** How a call ended. `output` is a string for one text block, the block for one other, else a list. */
export interface ToolOutcome {
  /** The id that the model gave the call, which ties the result to it. */
  readonly id: string;
  /** A string for one text block, the block itself for one of another kind, and otherwise a list. */
  readonly output: unknown;
  /** Whether the call failed, which `output` then explains. */
  readonly isError: boolean;
}

/** Tools, and the means to run them. */
export interface ToolBox {
  /** Gives the name, description and schema of each tool, for a model. */
  descriptors(): readonly ToolDescriptor[];
  /** Runs a model's calls of these tools. */
  readonly runner: { run(call: ToolCall, signal?: AbortSignal): Promise<ToolOutcome> };
}

/** The tools of a fleet's ready servers, and the fleet behind them. */
export interface MountedProtocolBridge {
  /** The tools to give an agent, and the means to run them. */
  readonly box: ToolBox;
  /** The endpoints behind the tools. Tear it down to stop their servers. */
  readonly fleet: ServerFleet;
}

/** A mounted fleet with a count of its tools, for a caller's own bookkeeping. */
export interface MountedBridge {
  /** The endpoints behind the tools. Tear it down to stop their servers. */
  readonly fleet: ServerFleet;
  /** The tools to give an agent, and the means to run them. */
  readonly toolBox: ToolBox;
  /** How many tools have been listed. */
  readonly toolCount: number;
}
