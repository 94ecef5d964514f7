// features.mjs on the 2.x SDK, held to the stateless era: it refuses `initialize`.

import { createServer } from "node:http";
import { Readable } from "node:stream";
import {
  CLIENT_CAPABILITIES_META_KEY,
  createMcpHandler,
  inputRequired,
  Server,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { handlers, info, options } from "./features.mjs";

export function serve(kind) {
  if (kind === "stdio") {
    const announce = (server, list, uri) =>
      uri
        ? server.sendResourceUpdated({ uri })
        : server.notification({ method: `notifications/${list}/list_changed` });
    serveStdio(() => instance(announce), { legacy: "reject" });
  } else {
    const announce = (_, list, uri) =>
      uri ? http.notify.resourceUpdated(uri) : http.notify[`${list}Changed`]();
    const http = createMcpHandler(() => instance(announce), { legacy: "reject" });
    createServer((request, response) => relay(http, request, response)).listen(0, "127.0.0.1");
  }
}

function instance(announce) {
  // An hour's caching, so that only a notification can make a client see a changed list.
  const cached = ["tools/list", "resources/list", "prompts/list"].map((method) => [
    method,
    { ttlMs: 3_600_000 },
  ]);
  const server = new Server(info, { ...options(), cacheHints: Object.fromEntries(cached) });
  for (const [method, handler] of Object.entries(handlers)) {
    server.setRequestHandler(method, ({ params }, { mcpReq, http }) =>
      handler(params ?? {}, {
        signal: mcpReq.signal,
        headers: Object.fromEntries(http?.req?.headers ?? []),
        meta: { ...mcpReq.envelope, ...mcpReq._meta },
        capabilities: mcpReq.envelope[CLIENT_CAPABILITIES_META_KEY],
        notify: mcpReq.notify,
        log: mcpReq.log,
        announce: (list, uri) => announce(server, list, uri),
        ask(question, finish) {
          const answer = mcpReq.inputResponses?.question;
          return answer ? finish(answer) : inputRequired({ inputRequests: { question } });
        },
      }),
    );
  }
  return server;
}

/** Serves one of Node's requests with a `fetch`-style handler. A closed response aborts the request. */
async function relay(http, request, response) {
  const closed = new AbortController();
  response.on("close", () => closed.abort());
  const { method, headers } = request;
  const body = method === "POST" ? Readable.toWeb(request) : null;
  const init = { method, headers, body, duplex: "half", signal: closed.signal };
  const reply = await http.fetch(new Request(`http://127.0.0.1${request.url}`, init));
  response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
  const sink = new WritableStream({ write: (chunk) => void response.write(chunk) });
  await reply.body?.pipeTo(sink, { signal: closed.signal }).catch(() => {});
  response.end();
}
