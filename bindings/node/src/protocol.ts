// The shapes that MCP puts on the wire. Values reach the caller as the server sent them,
// so members that a later revision or an extension adds are present without being listed here.

/** A JSON Schema document. */
// biome-ignore lint/suspicious/noExplicitAny: callers read and build arbitrary keywords
export type JSONSchema = Record<string, any>;

/** The schema of a tool's arguments, or of its structured results. */
export type MCPObjectSchema = JSONSchema & { type: "object" };

/** A revision of the protocol. */
export type MCPProtocolVersion = "2024-11-05" | "2025-03-26" | "2025-06-18" | "2025-11-25" | "2026-07-28";

/** What most protocol objects may also carry. */
interface Extensible {
  _meta?: Record<string, unknown> | undefined;
}

/** The name and version of a client or a server. */
export interface MCPImplementation {
  name: string;
  version: string;
  title?: string | undefined;
}

/** What a server and a client agreed on. */
export interface MCPInitializeResult {
  protocolVersion: string;
  serverInfo: MCPImplementation;
  capabilities: Record<string, unknown>;
}

/** A tool, as its server describes it. Those that a client lists have an {@link MCPObjectSchema}. */
// biome-ignore lint/suspicious/noExplicitAny: one that a caller wrote may hold any schema, and must fit the SDK's type
export interface MCPToolDefinition<Schema extends JSONSchema = any> extends Extensible {
  name: string;
  title?: string | undefined;
  description?: string | undefined;
  inputSchema: Schema;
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
}

/** A tool's name and the arguments for it. */
export interface MCPToolCallRequest {
  name: string;
  arguments: Record<string, unknown>;
}

/** A resource's text, or its bytes in base64. */
export interface MCPResourceContents extends Extensible {
  uri: string;
  mimeType?: string | undefined;
  text?: string | undefined;
  blob?: string | undefined;
}

/** Whom a block is for, and how much it matters. */
interface Annotations extends Record<string, unknown> {
  audience?: ("user" | "assistant")[] | undefined;
  priority?: number | undefined;
  lastModified?: string | undefined;
}

/** One part of a result or a message. `data` is base64. */
export type MCPContentBlock = Extensible & { annotations?: Annotations | undefined } & (
    | { type: "text"; text: string }
    | { type: "image"; data: string; mimeType: string }
    | { type: "audio"; data: string; mimeType: string }
    | { type: "resource"; resource: MCPResourceContents & ({ text: string } | { blob: string }) }
    | ({ type: "resource_link"; name: string } & MCPResource)
  );

/** What a tool returned. A failure that the tool itself reports has `isError`, and is not thrown. */
// Not an interface, which would not fit the index signature of the SDK's type.
export type MCPToolCallResult = {
  content: MCPContentBlock[];
  isError?: boolean | undefined;
  // biome-ignore lint/suspicious/noExplicitAny: as with `JSON.parse`, only the caller knows its shape
  structuredContent?: any;
  _meta?: Record<string, unknown> | undefined;
};

/** Something that a server lets clients read. */
export interface MCPResource extends Extensible {
  uri: string;
  name?: string | undefined;
  title?: string | undefined;
  mimeType?: string | undefined;
  description?: string | undefined;
  size?: number | undefined;
}

/** A family of resources, named by an RFC 6570 template. */
export interface MCPResourceTemplate extends Extensible {
  uriTemplate: string;
  name?: string | undefined;
  title?: string | undefined;
  mimeType?: string | undefined;
  description?: string | undefined;
}

/** What reading a resource gives. */
export interface MCPReadResourceResult extends Extensible {
  contents: MCPResourceContents[];
}

/** A skill's entry. `uri` is that of its `SKILL.md`. */
export interface MCPSkill extends Extensible {
  uri: string;
  frontmatter: { name: string; description: string; [field: string]: unknown };
  resources: { uri: string; digest: string; size: number }[] | "dynamic";
}

/** A prompt that a server offers. */
export interface MCPPrompt extends Extensible {
  name: string;
  title?: string | undefined;
  description?: string | undefined;
  arguments?:
    | { name: string; description?: string | undefined; required?: boolean | undefined }[]
    | undefined;
}

/** A prompt with its arguments filled in. */
export interface MCPGetPromptResult extends Extensible {
  description?: string | undefined;
  messages: { role: "user" | "assistant"; content: MCPContentBlock }[];
}

/** The prompt or resource template whose argument is being completed. */
export type MCPCompletionRef = { type: "ref/prompt"; name: string } | { type: "ref/resource"; uri: string };

/** Suggestions for an argument. */
export interface MCPCompleteResult extends Extensible {
  completion: { values: string[]; total?: number | undefined; hasMore?: boolean | undefined };
}

/** A folder or file that a server may work in. */
export interface MCPRoot {
  uri: string;
  name?: string | undefined;
}

/** How severe a log message is, from least to most. */
export type MCPLoggingLevel =
  "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";

/** How far a request has come. */
export interface MCPProgressNotification {
  progressToken: string | number;
  progress: number;
  total?: number | undefined;
  message?: string | undefined;
}

/** A server's question for the user: a form, or in `url` mode a page to visit. */
export interface MCPElicitRequest extends Extensible {
  message: string;
  /** The form's fields. Absent in `url` mode. */
  requestedSchema: JSONSchema;
  mode?: "form" | "url" | undefined;
  url?: string | undefined;
  serverName: string;
}

/** The user's answer. Fields left out of `content` take the form's defaults. */
export interface MCPElicitResult {
  action: "accept" | "decline" | "cancel";
  content?: Record<string, unknown> | undefined;
}

/** What a message to or from a model holds. */
type SamplingContent = MCPContentBlock | { type: "tool_use" | "tool_result"; [member: string]: unknown };

/** A server's request for a completion from the host's model. */
export interface MCPSamplingRequest extends Extensible {
  messages: { role: "user" | "assistant"; content: SamplingContent | SamplingContent[] }[];
  maxTokens: number;
  systemPrompt?: string | undefined;
  temperature?: number | undefined;
  stopSequences?: string[] | undefined;
  modelPreferences?: Record<string, unknown> | undefined;
  tools?: MCPToolDefinition[] | undefined;
  toolChoice?: Record<string, unknown> | undefined;
  serverName: string;
}

/** The model's reply. */
export interface MCPSamplingResult {
  role: "user" | "assistant";
  content: SamplingContent | SamplingContent[];
  model: string;
  stopReason?: string | undefined;
}

/** One server of a pool. A count is absent if it is not connected or that listing failed. */
export interface MCPServerStatus {
  name: string;
  connected: boolean;
  toolCount?: number | undefined;
  resourceCount?: number | undefined;
  promptCount?: number | undefined;
  /** It is not running, and the next request starts it. */
  dormant?: boolean | undefined;
}

/** A snapshot of a client and what its server offers. */
export interface MCPClientState {
  connected: boolean;
  serverName: string;
  tools: MCPToolDefinition[];
  resources: MCPResource[];
  prompts: MCPPrompt[];
}

/** What a client's handler that answers a request is also given. */
export interface MCPHandlerContext {
  /** Aborts when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

/** A call that goes on at its server. */
export interface MCPTask {
  taskId: string;
  status: "working" | "input_required" | "completed" | "failed" | "cancelled";
  statusMessage?: string | undefined;
  createdAt: string;
  lastUpdatedAt: string;
  /** How long after `createdAt` the server may forget it. */
  ttlMs?: number | undefined;
  pollIntervalMs?: number | undefined;
}

/** What `startTask` gives: a task or, if the server made none, the call's result. */
export type MCPStartedTask =
  (MCPTask & { result?: undefined }) | { taskId?: undefined; status: "completed"; result: MCPToolCallResult };
