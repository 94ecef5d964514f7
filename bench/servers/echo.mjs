// An echo tool hosted from Node: `echo.mjs ours|sdk1|sdk2 stdio|http`. Over HTTP it prints its URL.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const [kind, transport] = process.argv.slice(2);
const info = { name: "echo", version: "1" };
const echo = async ({ message }) => ({ content: [{ type: "text", text: message }] });

/** The server then lasts as long as its input. */
function announce(url) {
  console.log(url);
  process.stdin.on("end", () => process.exit()).resume();
}

async function listen(handler) {
  const http = createServer(handler).listen(0, "127.0.0.1");
  await once(http, "listening");
  announce(`http://127.0.0.1:${http.address().port}/mcp`);
}

const servers = {
  async ours() {
    const { MCPServer } = await import("indusagi-mcp");
    const parameters = { type: "object", properties: { message: { type: "string" } }, required: ["message"] };
    const tool = { name: "echo", description: "Echoes.", parameters, execute: (_id, params) => echo(params) };
    const server = new MCPServer({ ...info, tools: [tool] });
    if (transport === "stdio") await server.startStdio();
    else announce(await server.startHttp());
  },
  async sdk1() {
    const load = (name) => import(`@modelcontextprotocol/sdk/server/${name}.js`);
    const { z } = await import("zod");
    const server = new (await load("mcp")).McpServer(info);
    server.registerTool("echo", { inputSchema: { message: z.string() } }, echo);
    if (transport === "stdio") return server.connect(new (await load("stdio")).StdioServerTransport());
    const { StreamableHTTPServerTransport } = await load("streamableHttp");
    const http = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: true,
    });
    await server.connect(http);
    await listen((request, response) => http.handleRequest(request, response));
  },
  async sdk2() {
    const { createMcpHandler, McpServer } = await import("@modelcontextprotocol/server");
    const { z } = await import("zod");
    const inputSchema = z.object({ message: z.string() });
    const instance = () => {
      const server = new McpServer(info);
      server.registerTool("echo", { inputSchema }, echo);
      return server;
    };
    if (transport === "stdio")
      return (await import("@modelcontextprotocol/server/stdio")).serveStdio(instance);
    const handler = createMcpHandler(instance);
    await listen(async (request, response) => {
      const { method, headers, url } = request;
      const parsedBody = method === "POST" ? await json(request) : undefined;
      const reply = await handler.fetch(new Request(`http://127.0.0.1${url}`, { method, headers }), {
        parsedBody,
      });
      response.writeHead(reply.status, Object.fromEntries(reply.headers));
      for await (const chunk of reply.body ?? []) response.write(chunk);
      response.end();
    });
  },
};

await servers[kind]();
