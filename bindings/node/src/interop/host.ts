// Publishes a tool box to an MCP client, over a transport of the official SDK.

import { compute } from "../calls.js";
import { MCPServer, OPEN_CONNECTION } from "../server.js";
import type { ToolBox } from "./contract.js";

/** The identity that clients are told. */
export interface ProviderHostInfo {
  /** The name by which the program introduces itself to its peer. */
  readonly name: string;
  /** The program's own version, which is not that of the protocol. */
  readonly version: string;
}

// biome-ignore lint/suspicious/noExplicitAny: each release of the SDK has a message type of its own
type Message = any;

/** What the host needs of the SDK's `Transport`. */
export interface HostTransport {
  /** Begins to take messages. The host calls it when it connects. */
  start(): Promise<void>;
  /** Carries one JSON-RPC message to the client. */
  send(message: Message): Promise<void>;
  /** The host sets this, and the transport calls it with each message from the client. */
  onmessage?: ((message: Message, extra?: Message) => void) | undefined;
  /** The transport calls this when the connection ends. */
  onclose?: (() => void) | undefined;
  /** Is told of errors. The host calls it too, when it cannot carry a message. */
  onerror?: ((error: Error) => void) | undefined;
}

/** A server for one tool box. It does nothing until it is connected. */
export interface ProviderHost {
  /** Starts the transport, and serves on it until it closes. */
  connect(transport: HostTransport): Promise<void>;
}

/** A host whose tools are the box's. Each outcome is sent as one text block. */
export function createProviderHost(box: ToolBox, info?: Partial<ProviderHostInfo>): ProviderHost {
  const server = new MCPServer({
    name: info?.name ?? "indus-provider-host",
    version: info?.version ?? "0.1.0",
  });
  let published = new Map<string, string>();

  /** Brings the server in line with the box, whose tools may change. */
  function publish(): void {
    const current = new Map<string, string>();
    for (const { name, description, parameters } of box.descriptors()) {
      current.set(name, JSON.stringify([description, parameters]));
      if (published.get(name) === current.get(name)) continue;
      const execute = async (_id: string, input: unknown, signal: AbortSignal) => {
        const { output, isError } = await box.runner.run({ id: name, name, input }, signal);
        return compute("projectToolOutcome", { output, isError });
      };
      server.addTool({ name, description, parameters, execute });
    }
    for (const name of published.keys()) if (!current.has(name)) server.removeTool(name);
    published = current;
  }

  return {
    async connect(transport) {
      publish();
      const connection = await server[OPEN_CONNECTION]();
      const report = (error: unknown) =>
        transport.onerror?.(error instanceof Error ? error : new Error(String(error)));
      const { onclose } = transport;
      let open = true;
      // The transport decides whether the process stays alive, except while a request awaits its response.
      const unanswered = new Map<unknown, () => void>();
      const settle = (id: unknown) => {
        unanswered.get(id)?.();
        unanswered.delete(id);
      };
      transport.onclose = () => {
        open = false;
        for (const id of unanswered.keys()) settle(id);
        connection.close();
        onclose?.call(transport);
      };
      transport.onmessage = (message) => {
        if (!open) return;
        if (message.method === "notifications/cancelled") settle(message.params?.requestId);
        else if (message.method && message.id != null && !unanswered.has(message.id))
          unanswered.set(message.id, connection.hold());
        try {
          if (message.method === "tools/list") publish();
        } catch (thrown) {
          report(thrown);
        }
        connection.call("send", message).catch(report);
      };
      const relay = async () => {
        while (open) {
          const message = await connection.call<Message>("receive", {}, { background: true });
          if (message === null || !open) return;
          await transport.send(message).catch(report);
          settle(message.id);
        }
      };
      try {
        await transport.start();
      } catch (thrown) {
        connection.close();
        throw thrown;
      }
      relay().catch(report);
    },
  };
}
