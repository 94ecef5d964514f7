// What a caller may say about a server, a pool and a call. Times are milliseconds.

import type { MCPLogHandler } from "./log.js";
import type { MCPOAuthOptions, MCPSignInHandler, MCPTokenStore } from "./oauth.js";
import type {
  MCPElicitRequest,
  MCPElicitResult,
  MCPHandlerContext,
  MCPImplementation,
  MCPLoggingLevel,
  MCPProgressNotification,
  MCPProtocolVersion,
  MCPRoot,
  MCPSamplingRequest,
  MCPSamplingResult,
  MCPToolCallResult,
  MCPToolDefinition,
} from "./protocol.js";
import type { MCPEmbedder } from "./search.js";

type Awaitable<T> = T | Promise<T>;

/** A server that runs as a child process. No shell is involved. */
export interface StdioServerConfig {
  kind?: "stdio" | undefined;
  command: string;
  args?: readonly string[] | undefined;
  /** Set over the inherited variables. */
  env?: Record<string, string | undefined> | undefined;
  cwd?: string | undefined;
  /** False passes on only an allow-list of variables. */
  inheritEnv?: boolean | undefined;
}

/** A server at a URL. */
export interface HttpServerConfig {
  kind?: "http" | "sse" | undefined;
  url: URL | string;
  headers?: Record<string, string> | undefined;
  /** Ignored. */
  fetch?: unknown;
  /** `auto` tries Streamable HTTP, then legacy SSE. */
  transport?: "auto" | "http" | "sse" | "sse-first" | undefined;
  /** A PEM file of certificates to trust beside the system's. */
  caFile?: string | undefined;
}

/** How a server is reached. */
export type MCPServerConfig = StdioServerConfig | HttpServerConfig;

/** How much of a result an agent tool shows the model. */
export type MCPToolOutput = "preview" | "full";

/** Receives progress. */
export type MCPProgressHandler = (progress: MCPProgressNotification) => unknown;
/** Answers a server's question for the user. */
export type MCPElicitationHandler = (
  request: MCPElicitRequest,
  context: MCPHandlerContext,
) => Awaitable<MCPElicitResult>;
/** Answers a server's request for a model's reply. */
export type MCPSamplingHandler = (
  request: MCPSamplingRequest,
  context: MCPHandlerContext,
) => Awaitable<MCPSamplingResult>;
/** Receives every notification, `stateChanged` included. */
export type MCPEventHandler = (event: {
  type: string;
  serverName: string;
  params: Record<string, unknown>;
}) => unknown;

interface GatedCall {
  serverName: string;
  toolName: string;
  arguments: Record<string, unknown>;
  /** The call's option `meta`. */
  meta?: Record<string, unknown> | undefined;
}

/** Which tools may be called. */
export interface MCPToolPolicy {
  exclude?: readonly string[] | undefined;
  /** Only those that the server marks with `readOnlyHint`. */
  readOnly?: boolean | undefined;
  /** Only `true` lets a call go ahead. */
  approve?:
    | ((call: GatedCall & { tool?: MCPToolDefinition }, context: MCPHandlerContext) => Awaitable<boolean>)
    | undefined;
}

/** Code that runs around every tool call. */
export interface MCPToolHooks {
  /** May return `{arguments}` to replace them. Throwing stops the call. */
  beforeCall?: ((call: GatedCall, context: MCPHandlerContext) => unknown) | undefined;
  /** May return `{result}` to replace it. Throwing withholds it. */
  afterCall?:
    | ((
        call: GatedCall & { result?: MCPToolCallResult; error?: { code: string; message: string } },
        context: MCPHandlerContext,
      ) => unknown)
    | undefined;
}

/** The options of a client that do not say which server it is for. */
export interface BaseServerOptions {
  /** Gets log messages of every level, in place of stderr. */
  logger?: MCPLogHandler | undefined;
  /** How long a request may go without an answer or progress. 60,000. */
  timeout?: number | undefined;
  enableServerLogs?: boolean | undefined;
  enableProgressTracking?: boolean | undefined;
  roots?: readonly MCPRoot[] | undefined;
}

/** What a pool can set for all of its servers. */
interface Defaults extends Pick<BaseServerOptions, "logger" | "roots"> {
  /** In a pool, start a server at its first request if its catalogue is saved. */
  lazy?: boolean | undefined;
  /** Stop a server after this long without a request. It starts again on demand, without its state. */
  idleTimeout?: number | undefined;
  /** The folder for lazy servers' catalogues, or `false` to save none. */
  catalogCache?: string | boolean | undefined;
  /** Restart a server that dies. */
  reconnect?: boolean | undefined;
  inheritEnv?: boolean | undefined;
  /** Print nothing unless INDUSAGI_DEBUG is set. */
  quiet?: boolean | undefined;
  onElicitation?: MCPElicitationHandler | undefined;
  onSampling?: MCPSamplingHandler | undefined;
  onProgress?: MCPProgressHandler | undefined;
  onEvent?: MCPEventHandler | undefined;
  /** Shows a person the URL at which to sign in to a server. */
  onSignIn?: MCPSignInHandler | undefined;
  tokenStore?: MCPTokenStore | undefined;
  /** What else the two handlers can take. */
  handles?: readonly ("urlElicitation" | "samplingTools")[] | undefined;
}

/** Everything about one server. */
export interface MCPClientOptions extends BaseServerOptions, Defaults {
  name: string;
  config: MCPServerConfig;
  /** With `false`, a pool leaves the server out, and a client refuses to connect. */
  enabled?: boolean | undefined;
  /** More values to hide in errors and logs. */
  mask?: readonly string[] | undefined;
  /** How long starting and the handshake may take. `timeout`. */
  connectTimeout?: number | undefined;
  /** How long a call may take, whatever its progress. Ten times `timeout`. */
  maxTotalTimeout?: number | undefined;
  /** Speak this revision or fail, instead of detecting one. */
  protocolVersion?: MCPProtocolVersion | undefined;
  logLevel?: MCPLoggingLevel | undefined;
  clientInfo?: MCPImplementation | undefined;
  /** Check results against their tool's output schema. */
  validateOutput?: boolean | undefined;
  limits?:
    | Partial<
        Record<
          | "maxMessageBytes"
          | "maxDepth"
          | "maxPages"
          | "maxStderrBytes"
          | "maxQueuedEvents"
          | "maxConnections",
          number | undefined
        >
      >
    | undefined;
  toolOutput?: MCPToolOutput | undefined;
  /** The prefix of its tools' names for a model. `name`. */
  namespace?: string | undefined;
  displayName?: string | undefined;
  /** The only tools to list and call. */
  tools?: readonly (string | (Partial<MCPToolDefinition> & { name: string }))[] | undefined;
  /** Yours; never read. */
  metadata?: unknown;
  policy?: MCPToolPolicy | undefined;
  hooks?: MCPToolHooks | undefined;
  /** How to sign in. `false` leaves a 401 unanswered. */
  oauth?: MCPOAuthOptions | boolean | undefined;
  /** Each user of a gateway gets an instance of their own. Anywhere else the server does not start. */
  perUser?: boolean | undefined;
}

/** One server of a pool or a config file. */
export type MCPConnectionOptions = MCPClientOptions;

/** A server, whose config may also be called `transport`. */
export type MCPServerEntry =
  MCPClientOptions | (Omit<MCPClientOptions, "config"> & { transport: MCPServerConfig });

/** A pool's servers, and defaults for all of them. */
export interface MCPClientPoolOptions extends Defaults {
  servers: readonly MCPServerEntry[];
  /** The most characters of a result that a model is shown at once. It reads on with `read_result`. */
  resultBudget?: number | undefined;
  /** Makes searches for tools go by meaning too. */
  embed?: MCPEmbedder | undefined;
}

/** The last argument of any request. */
export interface MCPCallOptions {
  /** Cancels the request, which rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  timeout?: number | undefined;
  maxTotalTimeout?: number | undefined;
  /** HTTP headers, over the configured ones. */
  headers?: Record<string, string> | undefined;
  /** Members for the request's `_meta`. */
  meta?: Record<string, unknown> | undefined;
  /** The arguments are a model's: put them right against the tool's schema, as a pool always does. */
  repairArguments?: boolean | undefined;
  onProgress?: MCPProgressHandler | undefined;
}
