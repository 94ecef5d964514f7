// A protected server on both HTTP transports, and its issuer, all from the official TypeScript SDK.
import { once } from "node:events";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const app = createMcpExpressApp();
const listener = app.listen(0, "127.0.0.1");
await once(listener, "listening");
const origin = `http://127.0.0.1:${listener.address().port}`;

const provider = new DemoInMemoryAuthProvider();
app.use(mcpAuthRouter({ provider, issuerUrl: new URL(origin), scopesSupported: ["mcp:tools"] }));
const guard = requireBearerAuth({ verifier: provider });

async function serve(transport) {
  const server = new McpServer({ name: "protected", version: "1" });
  server.registerTool("scopes", {}, ({ authInfo }) => ({
    content: [{ type: "text", text: authInfo.scopes.join(" ") }],
  }));
  await server.connect(transport);
  return transport;
}

app.post("/mcp", guard, async (request, response) => {
  const transport = await serve(new StreamableHTTPServerTransport({ sessionIdGenerator: undefined }));
  await transport.handleRequest(request, response, request.body);
});

let stream;
app.get("/sse", guard, async (_, response) => {
  stream = new SSEServerTransport("/messages", response);
  await serve(stream);
});
app.post("/messages", guard, (request, response) =>
  stream.handlePostMessage(request, response, request.body),
);

console.log(origin);
