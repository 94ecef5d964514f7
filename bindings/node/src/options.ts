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
  /** Says which transport this config is for. */
  kind?: "stdio" | undefined;
  /** The program that runs the server. No shell reads it, and it is not split at spaces. */
  command: string;
  /** The arguments to start the program with, one word in each item. */
  args?: readonly string[] | undefined;
  /** Environment variables for the program, set over those that it inherits. */
  env?: Record<string, string | undefined> | undefined;
  /** The program's working directory. By default it is the caller's. */
  cwd?: string | undefined;
  /** Whether the program gets the whole environment rather than an allow-list. It is on by default. */
  inheritEnv?: boolean | undefined;
}

/** A server at a URL. */
export interface HttpServerConfig {
  /** Says which transport this config is for. */
  kind?: "http" | "sse" | undefined;
  /** The `http://` or `https://` address of the server's endpoint. */
  url: URL | string;
  /** HTTP headers to send with every request, such as `Authorization`. */
  headers?: Record<string, string> | undefined;
  /** This is ignored. It is accepted so that options written for `indusagi` still fit. */
  fetch?: unknown;
  /** Which HTTP transport to speak. The default, `auto`, tries Streamable HTTP and then legacy SSE. */
  transport?: "auto" | "http" | "sse" | "sse-first" | undefined;
  /** A PEM file of certificates to trust beside the system's. */
  caFile?: string | undefined;
}

/** How a server is reached. */
export type MCPServerConfig = StdioServerConfig | HttpServerConfig;

/** How much of a result an agent tool shows the model. */
export type MCPToolOutput = "preview" | "full";

/** Receives each report of how far a request has come. */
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
  /** The server that the call goes to. */
  serverName: string;
  /** The tool's name on its server, without a pool's prefix. */
  toolName: string;
  /** The values that the tool is called with. */
  arguments: Record<string, unknown>;
  /** What the caller gave as the call's option `meta`. */
  meta?: Record<string, unknown> | undefined;
}

/** Which tools may be called. */
export interface MCPToolPolicy {
  /** Tools to hide, by their names on the server. `*` stands for any text, and `?` for one character. */
  exclude?: readonly string[] | undefined;
  /** Hides the tools that the server does not mark with `readOnlyHint`. It is off by default. */
  readOnly?: boolean | undefined;
  /** Is asked before each call, after `beforeCall`. Only `true` lets the call go ahead. */
  approve?:
    | ((call: GatedCall & { tool?: MCPToolDefinition }, context: MCPHandlerContext) => Awaitable<boolean>)
    | undefined;
}

/** Code that runs around every tool call. */
export interface MCPToolHooks {
  /**
   * Runs before each call, and may return new `arguments` in an object. If it throws, the tool is not called.
   */
  beforeCall?: ((call: GatedCall, context: MCPHandlerContext) => unknown) | undefined;
  /**
   * Gets each call's `result` or `error`, and may return a new `result` in an object. If it throws, the
   * result is withheld.
   */
  afterCall?:
    | ((
        call: GatedCall & { result?: MCPToolCallResult; error?: { code: string; message: string } },
        context: MCPHandlerContext,
      ) => unknown)
    | undefined;
}

/** The options of a client that do not say which server it is for. */
export interface BaseServerOptions {
  /** Gets log messages of every level. Without it, errors go to stderr. */
  logger?: MCPLogHandler | undefined;
  /** How many milliseconds a request may go without an answer or progress. The default is 60,000. */
  timeout?: number | undefined;
  /** Whether the server's own log messages are passed on. It is on by default. */
  enableServerLogs?: boolean | undefined;
  /** Whether the progress of every call is passed on. By default it is when there is a progress handler. */
  enableProgressTracking?: boolean | undefined;
  /** The folders and files that a server is told it may work in. By default none are offered. */
  roots?: readonly MCPRoot[] | undefined;
}

/** What a pool can set for all of its servers. */
interface Defaults extends Pick<BaseServerOptions, "logger" | "roots"> {
  /**
   * In a pool, starts a server only at its first request, once its catalogue has been saved. It is off by
   * default.
   */
  lazy?: boolean | undefined;
  /**
   * Stops a server after this many milliseconds without a request; by default, never. It starts again on
   * demand, without its state.
   */
  idleTimeout?: number | undefined;
  /**
   * The folder for lazy servers' catalogues, or `false` to save none. The default is `indusagi-mcp/catalogs`
   * in the system's cache folder.
   */
  catalogCache?: string | boolean | undefined;
  /** Whether a server that dies is restarted. It is off by default. */
  reconnect?: boolean | undefined;
  /** Whether a child process gets the whole environment rather than an allow-list. It is on by default. */
  inheritEnv?: boolean | undefined;
  /** Without a logger, prints not even errors unless `INDUSAGI_DEBUG` is set. It is off by default. */
  quiet?: boolean | undefined;
  /** Answers a server's questions for the user. Without it, servers are told that they cannot ask. */
  onElicitation?: MCPElicitationHandler | undefined;
  /** Answers a server's requests for a model's reply. Without it, servers are told that they cannot ask. */
  onSampling?: MCPSamplingHandler | undefined;
  /** Gets the progress that a server reports for any call. */
  onProgress?: MCPProgressHandler | undefined;
  /** Gets every notification, changes of the connection's state included. */
  onEvent?: MCPEventHandler | undefined;
  /** Shows a person the URL at which to sign in to a server. */
  onSignIn?: MCPSignInHandler | undefined;
  /** Keeps OAuth logins in storage of your own. By default they are kept in memory. */
  tokenStore?: MCPTokenStore | undefined;
  /** Declares that `onElicitation` also takes URL mode, or that `onSampling` also takes tools. */
  handles?: readonly ("urlElicitation" | "samplingTools")[] | undefined;
}

/** Everything about one server. */
export interface MCPClientOptions extends BaseServerOptions, Defaults {
  /** The server's name in errors, logs and tool names. */
  name: string;
  /** How the server is reached: a `command` to run, or a `url`. */
  config: MCPServerConfig;
  /** With `false`, a pool leaves the server out, and a client refuses to connect. It is on by default. */
  enabled?: boolean | undefined;
  /** More values to hide in errors and logs, beside those that are recognised as secrets. */
  mask?: readonly string[] | undefined;
  /** How many milliseconds starting and the handshake may take. The default is `timeout`. */
  connectTimeout?: number | undefined;
  /** How many milliseconds a call may take, whatever its progress. The default is ten times `timeout`. */
  maxTotalTimeout?: number | undefined;
  /** The revision of the protocol to speak, or else fail. By default it is detected. */
  protocolVersion?: MCPProtocolVersion | undefined;
  /** The least severe level of the server's log messages to pass on. By default a logger gets them all. */
  logLevel?: MCPLoggingLevel | undefined;
  /** The `name` and `version` that the server is told. By default they are this library's. */
  clientInfo?: MCPImplementation | undefined;
  /** Whether results are checked against their tool's `outputSchema`. It is off by default. */
  validateOutput?: boolean | undefined;
  /**
   * Bounds on the server, with their defaults: `maxMessageBytes` (64 MiB), `maxDepth` (200), `maxPages`
   * (10,000), `maxStderrBytes` (16 KiB), `maxQueuedEvents` (10,000) and `maxConnections` (256).
   */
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
  /**
   * How much of a result an agent tool shows the model. The default, `preview`, is 4 lines and 500
   * characters.
   */
  toolOutput?: MCPToolOutput | undefined;
  /** The prefix of the names under which a model sees this server's tools. The default is `name`. */
  namespace?: string | undefined;
  /** A label for people, which a pool's routes give. It does not change any tool's name. */
  displayName?: string | undefined;
  /**
   * The only tools to list and call, by their names on the server. An item may be a definition, whose fields
   * replace the server's.
   */
  tools?: readonly (string | (Partial<MCPToolDefinition> & { name: string }))[] | undefined;
  /** Your own data, which is carried along and never read. */
  metadata?: unknown;
  /** Which tools may be called, and who approves each call. By default all may be. */
  policy?: MCPToolPolicy | undefined;
  /** Functions that run before and after every tool call. */
  hooks?: MCPToolHooks | undefined;
  /** How to sign in to the server. `false` leaves a 401 unanswered. */
  oauth?: MCPOAuthOptions | boolean | undefined;
  /** Gives each user of a gateway an instance of their own. Anywhere else, such a server does not start. */
  perUser?: boolean | undefined;
}

/** One server of a pool or a config file. */
export type MCPConnectionOptions = MCPClientOptions;

/** A server, whose config may also be called `transport`. */
export type MCPServerEntry =
  | MCPClientOptions
  | (Omit<MCPClientOptions, "config"> & {
      /** Another name for `config`. */
      transport: MCPServerConfig;
    });

/** A pool's servers, and defaults for all of them. */
export interface MCPClientPoolOptions extends Defaults {
  /** The options of each server, such as the list that `loadMCPConfig` returns. */
  servers: readonly MCPServerEntry[];
  /**
   * The most characters of a result that a model is shown at once; it reads on with `read_result`. By default
   * nothing is cut.
   */
  resultBudget?: number | undefined;
  /** Turns texts into vectors, so that searches for tools go by meaning as well as by words. */
  embed?: MCPEmbedder | undefined;
}

/** The last argument of any request. */
export interface MCPCallOptions {
  /** Cancels the request, which rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** How many milliseconds this request may go without an answer or progress. The default is the client's. */
  timeout?: number | undefined;
  /** How many milliseconds this request may take, whatever its progress. */
  maxTotalTimeout?: number | undefined;
  /** HTTP headers for this request alone, set over the configured ones. */
  headers?: Record<string, string> | undefined;
  /** Members to add to the request's `_meta`. */
  meta?: Record<string, unknown> | undefined;
  /**
   * Puts a model's arguments right against the tool's schema, as a pool always does. For a client it is off
   * by default.
   */
  repairArguments?: boolean | undefined;
  /** Gets the progress that the server reports for this request. */
  onProgress?: MCPProgressHandler | undefined;
}
