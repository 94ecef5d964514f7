// What the framework adapters ask of a pool. The core decides what a model is shown; they convert it.

import {
  isMCPError,
  type MCPClientPool,
  MCPError,
  MCPErrorCode,
  type MCPProviderShapes,
  type MCPToolCallResult,
  renderToolResults,
} from "../index.js";

/** A result as a model is to see it. */
export type Shown = MCPProviderShapes["framework"]["message"];

/** What every adapter takes. */
export interface SearchOptions {
  /** That of `getTools`: two tools that find and call the others, in place of all. */
  search?: boolean | { always?: readonly string[] } | undefined;
}

/** What an adapter takes whose framework can stop for a person's approval. */
export interface ToolOptions extends SearchOptions {
  /** Which calls wait for it: all, those to tools that are not marked read-only, or those named. */
  needsApproval?: boolean | "writes" | readonly string[] | undefined;
}

/** An option that is ignored could be a guard, so there are none. */
export function refuseUnknown(options: object): void {
  const [name] = Object.keys(options);
  if (name) throw new MCPError(`this adapter has no option ${name}`, MCPErrorCode.CONFIG_ERROR);
}

/** A framework's module, or an error that says what to install. */
export async function requiring<Module>(name: string, load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if (!String(Object(cause).code).endsWith("MODULE_NOT_FOUND")) throw cause;
    throw missing(name, cause as Error);
  }
}

export function missing(name: string, cause?: Error): MCPError {
  const message = `this adapter needs its framework: npm install ${name}`;
  return new MCPError(message, MCPErrorCode.CONFIG_ERROR, undefined, { cause });
}

/** The end of a model's call: the whole result, and what the model is to see of it. */
export interface Answer {
  result: MCPToolCallResult;
  shown: Shown;
}

/** A model's call. Any failure but the caller's own abort is a result, since the model has to hear it. */
export async function call(
  pool: MCPClientPool,
  name: string,
  args: unknown,
  signal: AbortSignal | undefined,
  meta?: object | null,
): Promise<Answer> {
  try {
    const { result, shown = result as Shown } = await pool.callAndShow(name, args, meta, signal);
    return { result, shown };
  } catch (error) {
    if (signal?.aborted || !isMCPError(error)) throw error;
    return answerOf(renderToolResults("mcp", [{ error }])[0] as MCPToolCallResult);
  }
}

/** For a result that no call has just given. */
export function answerOf(result: MCPToolCallResult): Answer {
  return { result, shown: renderToolResults("framework", [{ result }])[0] as Shown };
}

/** All that is shown of a failure or of a result without media, and else `undefined`. */
export function onlyText({ content }: Shown): string | undefined {
  return content.length === 1 && content[0]?.type === "text" ? content[0].text : undefined;
}

/** A failed result as an exception, whose message is what the model is told. */
export function failure(toolName: string, { result, shown }: Answer): MCPError {
  return new MCPError(onlyText(shown) ?? "", MCPErrorCode.SERVER_ERROR, result, { toolName });
}
