// The `clientFactory` that an agent SDK asks for: a transport in, a client that connects itself out.

import { unlessAborted } from "./abort.js";
import { MCPClient } from "./client.js";
import { createNotConnectedError } from "./error-factories.js";
import type { MCPCallOptions, MCPClientOptions } from "./options.js";
import type { MCPToolCallRequest, MCPToolCallResult, MCPToolDefinition } from "./protocol.js";

/** How an agent SDK describes a server. */
export type MCPFactoryTransport =
  | {
      kind: "stdio";
      command: string;
      args?: readonly string[] | undefined;
      env?: Readonly<Record<string, string | undefined>> | undefined;
      cwd?: string | undefined;
    }
  | { kind: "http"; url: string | URL; headers?: Readonly<Record<string, string>> };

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
