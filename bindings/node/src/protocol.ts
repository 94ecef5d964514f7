// The shapes that MCP puts on the wire. Values reach the caller as the server sent them,
// so members that a later revision or an extension adds are present without being listed here.

/** A JSON Schema document. */
// biome-ignore lint/suspicious/noExplicitAny: callers read and build arbitrary keywords
export type JSONSchema = Record<string, any>;

/** The schema of a tool's arguments, or of its structured results. */
export type MCPObjectSchema = JSONSchema & {
  /** The protocol allows only an object at the root. */
  type: "object";
};

/** A revision of the protocol. */
export type MCPProtocolVersion = "2024-11-05" | "2025-03-26" | "2025-06-18" | "2025-11-25" | "2026-07-28";

/** What most protocol objects may also carry. */
interface Extensible {
  /** Extra data that the protocol carries for programs rather than models. */
  _meta?: Record<string, unknown> | undefined;
}

/** The name and version of a client or a server. */
export interface MCPImplementation {
  /** The name by which the program introduces itself to its peer. */
  name: string;
  /** The program's own version, which is not that of the protocol. */
  version: string;
  /** A name to show to people. */
  title?: string | undefined;
}

/** What a server and a client agreed on. */
export interface MCPInitializeResult {
  /** The revision of the protocol in use, such as `2025-11-25`. */
  protocolVersion: string;
  /** The `name` and `version` that the server gave. */
  serverInfo: MCPImplementation;
  /** The features that the server offers, such as `tools` and `resources`. */
  capabilities: Record<string, unknown>;
}

/** A tool, as its server describes it. Those that a client lists have an {@link MCPObjectSchema}. */
// biome-ignore lint/suspicious/noExplicitAny: one that a caller wrote may hold any schema, and must fit the SDK's type
export interface MCPToolDefinition<Schema extends JSONSchema = any> extends Extensible {
  /** The name by which the tool is called. */
  name: string;
  /** A name to show to people. */
  title?: string | undefined;
  /** Tells a model what the tool does and when to use it. */
  description?: string | undefined;
  /** The JSON Schema that the arguments must fit. */
  inputSchema: Schema;
  /** The JSON Schema of the tool's structured results, if it gives any. */
  outputSchema?: Schema | undefined;
  /** Hints from the server. They are as trustworthy as the server is. */
  annotations?:
    | {
        title?: string | undefined;
        readOnlyHint?: boolean | undefined;
        destructiveHint?: boolean | undefined;
        idempotentHint?: boolean | undefined;
        openWorldHint?: boolean | undefined;
      }
    | undefined;
  /** How the tool runs: whether it can, or must, run as a task. */
  execution?: { taskSupport?: "forbidden" | "optional" | "required" | undefined } | undefined;
}

/** A tool's name and the arguments for it. */
export interface MCPToolCallRequest {
  /** The tool to call, by its name on the server. */
  name: string;
  /** The values to call it with, which should fit its `inputSchema`. */
  arguments: Record<string, unknown>;
}

/** A resource's text, or its bytes in base64. */
export interface MCPResourceContents extends Extensible {
  /** The resource's address, which `readResource` takes. */
  uri: string;
  /** The media type of the contents, such as `text/plain`. */
  mimeType?: string | undefined;
  /** The contents, if they are text. */
  text?: string | undefined;
  /** The contents in base64, if they are binary. */
  blob?: string | undefined;
}

/** Whom a block is for, and how much it matters. */
interface Annotations extends Record<string, unknown> {
  /** Whether the block is meant for the user, the model or both. */
  audience?: ("user" | "assistant")[] | undefined;
  /** How much the block matters, from 0 (optional) to 1 (needed). */
  priority?: number | undefined;
  /** When its source last changed, in ISO 8601. */
  lastModified?: string | undefined;
}

/** One part of a result or a message. `data` is base64. */
export type MCPContentBlock = Extensible & {
  /** Hints about whom the block is for, and how much it matters. */
  annotations?: Annotations | undefined;
} & (
    | {
        /** Says what kind of block this is, and so which other members it has. */
        type: "text";
        /** The words of a `text` block. */
        text: string;
      }
    | {
        /** Says what kind of block this is, and so which other members it has. */
        type: "image";
        /** The bytes of the media, in base64. */
        data: string;
        /** The media type, such as `image/png`. */
        mimeType: string;
      }
    | {
        /** Says what kind of block this is, and so which other members it has. */
        type: "audio";
        /** The bytes of the media, in base64. */
        data: string;
        /** The media type, such as `image/png`. */
        mimeType: string;
      }
    | {
        /** Says what kind of block this is, and so which other members it has. */
        type: "resource";
        /** The embedded resource, with its `uri` and either `text` or `blob`. */
        resource: MCPResourceContents & ({ text: string } | { blob: string });
      }
    | ({
        /** Says what kind of block this is, and so which other members it has. */
        type: "resource_link";
        /** The name of a linked resource. */
        name: string;
      } & MCPResource)
  );

/** What a tool returned. A failure that the tool itself reports has `isError`, and is not thrown. */
// Not an interface, which would not fit the index signature of the SDK's type.
export type MCPToolCallResult = {
  /** The blocks that the tool returned, such as text and images. */
  content: MCPContentBlock[];
  /** Whether the tool reported a failure, which `content` then explains. */
  isError?: boolean | undefined;
  /** The result as JSON data, if the tool gave it in that form. */
  // biome-ignore lint/suspicious/noExplicitAny: as with `JSON.parse`, only the caller knows its shape
  structuredContent?: any;
  /** Extra data that the protocol carries for programs rather than models. */
  _meta?: Record<string, unknown> | undefined;
};

/** Something that a server lets clients read. */
export interface MCPResource extends Extensible {
  /** The resource's address, which `readResource` takes. */
  uri: string;
  /** A short name for programs, which is also shown if there is no `title`. */
  name?: string | undefined;
  /** A name to show to people. */
  title?: string | undefined;
  /** The media type of the contents, such as `text/plain`. */
  mimeType?: string | undefined;
  /** Tells a model or a person what can be read here. */
  description?: string | undefined;
  /** The size of the contents in bytes, if the server knows it. */
  size?: number | undefined;
}

/** A family of resources, named by an RFC 6570 template. */
export interface MCPResourceTemplate extends Extensible {
  /** The pattern of the resources' addresses, with variables in braces. */
  uriTemplate: string;
  /** A short name for programs, which is also shown if there is no `title`. */
  name?: string | undefined;
  /** A name to show to people. */
  title?: string | undefined;
  /** The media type of the contents, such as `text/plain`. */
  mimeType?: string | undefined;
  /** Tells a model or a person what can be read here. */
  description?: string | undefined;
}

/** What reading a resource gives. */
export interface MCPReadResourceResult extends Extensible {
  /** The text or bytes that were read. One address may give several parts. */
  contents: MCPResourceContents[];
}

/** What signing out came to. */
export interface MCPSignOut {
  /** Whether there was a login to remove. */
  removed: boolean;
  /** Whether the issuer revoked it. It is absent if there was nothing to ask. */
  revoked?: boolean;
  /** Why revoking it failed. */
  reason?: string;
}

/** A skill's entry. `uri` is that of its `SKILL.md`. */
export interface MCPSkill extends Extensible {
  /** The address of the skill's `SKILL.md`. */
  uri: string;
  /** The fields at the top of `SKILL.md`, such as `name` and `description`. */
  frontmatter: { name: string; description: string; [field: string]: unknown };
  /** The `uri`, `digest` and `size` of each of its files, or `dynamic` if the server gives none. */
  resources: { uri: string; digest: string; size: number }[] | "dynamic";
}

/** A prompt that a server offers. */
export interface MCPPrompt extends Extensible {
  /** The name that `getPrompt` takes. */
  name: string;
  /** A name to show to people. */
  title?: string | undefined;
  /** Says what the prompt is for. */
  description?: string | undefined;
  /** The values that the prompt takes. Each has a `name`, and maybe `description` and `required`. */
  arguments?:
    | { name: string; description?: string | undefined; required?: boolean | undefined }[]
    | undefined;
}

/** A prompt with its arguments filled in. */
export interface MCPGetPromptResult extends Extensible {
  /** Says what the prompt is for. */
  description?: string | undefined;
  /** The messages to put in the conversation, each with a `role` and one block of `content`. */
  messages: { role: "user" | "assistant"; content: MCPContentBlock }[];
}

/** The prompt or resource template whose argument is being completed. */
export type MCPCompletionRef =
  | {
      /** Says whether the argument belongs to a prompt or to a resource template. */
      type: "ref/prompt";
      /** The prompt that has the argument. */
      name: string;
    }
  | {
      /** Says whether the argument belongs to a prompt or to a resource template. */
      type: "ref/resource";
      /** The URI template that has the variable. */
      uri: string;
    };

/** Suggestions for an argument. */
export interface MCPCompleteResult extends Extensible {
  /** The suggested `values`. `total` and `hasMore` say whether the server has others. */
  completion: { values: string[]; total?: number | undefined; hasMore?: boolean | undefined };
}

/** A folder or file that a server may work in. */
export interface MCPRoot {
  /** The `file://` address of the folder or file. */
  uri: string;
  /** A label to show for it. */
  name?: string | undefined;
}

/** How severe a log message is, from least to most. */
export type MCPLoggingLevel =
  "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";

/** How far a request has come. */
export interface MCPProgressNotification {
  /** Identifies the request that this report belongs to. */
  progressToken: string | number;
  /** How much is done, in units that the server chooses. */
  progress: number;
  /** The value that `progress` has at the end, if the server knows it. */
  total?: number | undefined;
  /** What the server is doing, in words for a person. */
  message?: string | undefined;
}

/** A server's question for the user: a form, or in `url` mode a page to visit. */
export interface MCPElicitRequest extends Extensible {
  /** The question or explanation to show the user. */
  message: string;
  /** The form's fields. Absent in `url` mode. */
  requestedSchema: JSONSchema;
  /** Whether the user fills in a form, which is the default, or visits a page. */
  mode?: "form" | "url" | undefined;
  /** In `url` mode, the page that the user is asked to visit. */
  url?: string | undefined;
  /** The server that is asking. */
  serverName: string;
}

/** The user's answer. Fields left out of `content` take the form's defaults. */
export interface MCPElicitResult {
  /** Whether the user agreed, refused, or dismissed the question without choosing. */
  action: "accept" | "decline" | "cancel";
  /** The values that the user entered in an accepted form, by field. */
  content?: Record<string, unknown> | undefined;
}

/** What a message to or from a model holds. */
type SamplingContent = MCPContentBlock | { type: "tool_use" | "tool_result"; [member: string]: unknown };

/** A server's request for a completion from the host's model. */
export interface MCPSamplingRequest extends Extensible {
  /** The conversation that the model is to continue. */
  messages: { role: "user" | "assistant"; content: SamplingContent | SamplingContent[] }[];
  /** The most tokens that the reply may have. */
  maxTokens: number;
  /** The system prompt that the server would like. You may change or omit it. */
  systemPrompt?: string | undefined;
  /** The sampling temperature that the server would like. */
  temperature?: number | undefined;
  /** Texts at which the model should stop. */
  stopSequences?: string[] | undefined;
  /** The server's hints for choosing a model, by name, cost, speed and intelligence. */
  modelPreferences?: Record<string, unknown> | undefined;
  /** Tools that the model may call. A server sends them only if `handles` has `samplingTools`. */
  tools?: MCPToolDefinition[] | undefined;
  /** Whether the model may, must or must not call one of `tools`. */
  toolChoice?: Record<string, unknown> | undefined;
  /** The server that is asking. */
  serverName: string;
}

/** The model's reply. */
export interface MCPSamplingResult {
  /** Who the reply is from, which is usually `assistant`. */
  role: "user" | "assistant";
  /** What the model said, as one block or several. */
  content: SamplingContent | SamplingContent[];
  /** The name of the model that replied. */
  model: string;
  /** Why the model stopped, such as `endTurn` or `maxTokens`. */
  stopReason?: string | undefined;
}

/** One server of a pool. A count is absent if it is not connected or that listing failed. */
export interface MCPServerStatus {
  /** The name that the server has in the pool. */
  name: string;
  /** Whether the server takes calls. */
  connected: boolean;
  /** How many tools it lists, if they could be listed. */
  toolCount?: number | undefined;
  /** How many resources it lists, if they could be listed. */
  resourceCount?: number | undefined;
  /** How many prompts it lists, if they could be listed. */
  promptCount?: number | undefined;
  /** It is not running, and the next request starts it. */
  dormant?: boolean | undefined;
}

/** A snapshot of a client and what its server offers. */
export interface MCPClientState {
  /** Whether the server takes calls. */
  connected: boolean;
  /** The name that the server has in the client's options. */
  serverName: string;
  /** The tools that the server listed. */
  tools: MCPToolDefinition[];
  /** The resources that the server listed. */
  resources: MCPResource[];
  /** The prompts that the server listed. */
  prompts: MCPPrompt[];
}

/** What a client's handler that answers a request is also given. */
export interface MCPHandlerContext {
  /** Aborts when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

/** A call that goes on at its server. */
export interface MCPTask {
  /**
   * The id that `getTask`, `getTaskResult` and `cancelTask` take. There is none if the server made no task.
   */
  taskId: string;
  /** How the call stands. `completed`, `failed` and `cancelled` are final. */
  status: "working" | "input_required" | "completed" | "failed" | "cancelled";
  /** The server's words about the status, for a person. */
  statusMessage?: string | undefined;
  /** When the task began, in ISO 8601. */
  createdAt: string;
  /** When the task last changed, in ISO 8601. */
  lastUpdatedAt: string;
  /** How many milliseconds after `createdAt` the server may forget the task. */
  ttlMs?: number | undefined;
  /** How many milliseconds the server suggests waiting between calls of `getTask`. */
  pollIntervalMs?: number | undefined;
}

/** What `startTask` gives: a task or, if the server made none, the call's result. */
export type MCPStartedTask =
  | (MCPTask & {
      /** What the tool returned, if the server ran it at once and made no task. */
      result?: undefined;
    })
  | {
      /**
       * The id that `getTask`, `getTaskResult` and `cancelTask` take. There is none if the server made no task.
       */
      taskId?: undefined;
      /** How the call stands. `completed`, `failed` and `cancelled` are final. */
      status: "completed";
      /** What the tool returned, if the server ran it at once and made no task. */
      result: MCPToolCallResult;
    };
