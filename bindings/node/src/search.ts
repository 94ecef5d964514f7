// The options of tool search, and the function that turns texts into vectors for it.

import { MCPError, MCPErrorCode } from "./errors.js";

/** `always` names the tools that a model sees without a search. */
export interface MCPSearchOptions {
  /** The tools that a model sees without a search. By default there are none. */
  always?: readonly string[] | undefined;
}

/** How a model learns of the tools. Without `search` or `defer`, it is sent every definition. */
export interface MCPToolListOptions {
  /** Lists `search_tools` and `call_tool` in place of all tools. */
  search?: boolean | MCPSearchOptions | undefined;
  /** Marks the tools for the provider's own search. Only `anthropic` and `openai-responses` have one. */
  defer?: boolean | MCPSearchOptions | undefined;
  /** Asks OpenAI or Anthropic to hold the model to each schema that allows it. */
  strict?: boolean | undefined;
}

type Vectors = Iterable<ArrayLike<number>>;

/** Gives one vector for each text. */
export type MCPEmbedder = (texts: string[]) => Vectors | PromiseLike<Vectors>;

export function embedCallback(embed: MCPEmbedder): (params: { texts: string[] }) => Promise<number[][]> {
  if (typeof embed !== "function") {
    throw new MCPError("invalid pool options: embed: expected a function", MCPErrorCode.CONFIG_ERROR);
  }
  // JSON would write a typed array as an object.
  return async ({ texts }) => Array.from(await embed(texts), (vector) => Array.from(vector));
}
