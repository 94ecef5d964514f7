// The `clientFactory` that an agent SDK asks for: a transport in, a client that connects itself out.

import { unlessAborted } from "./abort.js";
import { MCPClient } from "./client.js";
import { createNotConnectedError } from "./error-factories.js";
import type { MCPCallOptions, MCPClientOptions } from "./options.js";
import type { MCPToolCallRequest, MCPToolCallResult, MCPToolDefinition } from "./protocol.js";

/** How an agent SDK describes a server. */
export type MCPFactoryTransport =
  | {
      /** Says which transport this config is for. */
      kind: "stdio";
      /** The program that runs the server. No shell reads it, and it is not split at spaces. */
      command: string;
      /** The arguments to start the program with, one word in each item. */
      args?: readonly string[] | undefined;
      /** Environment variables for the program, set over those that it inherits. */
      env?: Readonly<Record<string, string | undefined>> | undefined;
      /** The program's working directory. By default it is the caller's. */
      cwd?: string | undefined;
    }
  | {
      /** Says which transport this config is for. */
      kind: "http";
      /** The `http://` or `https://` address of the server's endpoint. */
      url: string | URL;
      /** HTTP headers to send with every request, such as `Authorization`. */
      headers?: Readonly<Record<string, string>>;
    };

/** A client that connects on first use, and again if its server has gone, until it is closed. */
export interface MCPFactoryClient extends AsyncDisposable {
  /** The server's tools, as an array. */
  listTools(options?: MCPCallOptions): Promise<MCPToolDefinition[]>;
  /** Calls a tool, given as `(name, args)` or as `({name, arguments})`. */
  callTool(
    tool: string | (Pick<MCPToolCallRequest, "name"> & Partial<MCPToolCallRequest>),
    args?: Record<string, unknown>,
    options?: MCPCallOptions,
  ): Promise<MCPToolCallResult>;
  /** Stops the server. Later calls fail with NOT_CONNECTED. */
  close(): Promise<void>;
}

/** Makes a `clientFactory`. `options` apply to every client; `name` defaults to the transport's kind. */
export function createMCPClientFactory(
  options?: Partial<Omit<MCPClientOptions, "config">>,
): (transport: MCPFactoryTransport) => MCPFactoryClient {
  return (transport) => {
    const client = new MCPClient({ ...options, name: options?.name ?? transport.kind, config: transport });
    let closed = false;
    const ready = async (signal?: AbortSignal) => {
      if (closed) throw createNotConnectedError(client.serverName);
      if (!client.connected) await unlessAborted(client.connect(), signal);
      return client;
    };
    const close = () => {
      closed = true;
      return client.disconnect();
    };
    return {
      listTools: async (call) => (await ready(call?.signal)).listTools(call),
      callTool: async (tool, args, call) => {
        const request = typeof tool === "string" ? { name: tool, arguments: args } : tool;
        return (await ready(call?.signal)).callTool(request.name, request.arguments ?? {}, call);
      },
      close,
      [Symbol.asyncDispose]: close,
    };
  };
}
