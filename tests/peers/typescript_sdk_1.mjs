// features.mjs on the 1.x SDKs, which speak the handshake era.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { handlers, info, options } from "./features.mjs";

const LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

export async function serve(kind, revision) {
  const sdk = revision === "2025-11-25" ? "@modelcontextprotocol/sdk" : `sdk-${revision}`;
  const { Server } = await import(`${sdk}/server/index.js`);
  const types = await import(`${sdk}/types.js`);
  const connect = (transport) => session(Server, types).connect(transport);

  if (kind === "stdio") {
    const { StdioServerTransport } = await import(`${sdk}/server/stdio.js`);
    process.stdin.on("end", () => process.exit());
    await connect(new StdioServerTransport());
  } else if (kind === "sse") {
    const { SSEServerTransport } = await import(`${sdk}/server/sse.js`);
    createServer(legacySse(SSEServerTransport, connect)).listen(0, "127.0.0.1");
  } else {
    const { StreamableHTTPServerTransport } = await import(`${sdk}/server/streamableHttp.js`);
    createServer(streamableHttp(StreamableHTTPServerTransport, connect)).listen(0, "127.0.0.1");
  }
}

function session(Server, types) {
  const server = new Server(info, options());
  const subscribed = new Set();
  let least = "debug";

  const contextOf = (extra) => {
    const notify = extra.sendNotification ?? ((notification) => server.notification(notification));
    const request = extra.sendRequest ?? ((...args) => server.request(...args));
    return {
      signal: extra.signal,
      headers: extra.requestInfo?.headers,
      capabilities: server.getClientCapabilities(),
      notify,
      ask: async (question, finish) => finish(await request(question, types.ResultSchema)),
      async log(level, data) {
        if (LEVELS.indexOf(level) < LEVELS.indexOf(least)) return;
        await notify({ method: "notifications/message", params: { level, data } });
      },
      // These belong to no request, so over Streamable HTTP they need the GET stream.
      async announce(list, uri) {
        if (!uri) await server.notification({ method: `notifications/${list}/list_changed` });
        else if (subscribed.has(uri)) await server.sendResourceUpdated({ uri });
      },
    };
  };

  const all = {
    ...handlers,
    "resources/subscribe": ({ uri }) => void subscribed.add(uri),
    "resources/unsubscribe": ({ uri }) => void subscribed.delete(uri),
    "logging/setLevel"({ level }) {
      least = level;
    },
  };
  for (const schema of types.ClientRequestSchema.options) {
    const handler = all[schema.shape.method.value];
    if (!handler) continue;
    server.setRequestHandler(schema, ({ params }, extra) => handler(params ?? {}, contextOf(extra)) ?? {});
  }
  return server;
}

function legacySse(Transport, connect) {
  const sessions = new Map();
  return async (request, response) => {
    const url = new URL(request.url, "http://127.0.0.1");
    const known = sessions.get(url.searchParams.get("sessionId"));
    if (request.method === "POST" && known) return known.handlePostMessage(request, response);
    if (request.method !== "GET") return response.writeHead(405).end();
    const transport = new Transport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.on("close", () => sessions.delete(transport.sessionId));
    await connect(transport);
  };
}

function streamableHttp(Transport, connect) {
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (id && !transport) return response.writeHead(404).end();
    if (request.method === "DELETE") sessions.delete(id);
    if (!transport) {
      transport = new Transport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (fresh) => sessions.set(fresh, transport),
      });
      await connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}
