// Lists a server's tools, makes some calls, and prints `{tools, results}`. It accepts every elicitation.
// Usage: typescript.mjs 1|2 handshake|stateless CALLS (URL | COMMAND [ARGUMENT...])

const [major, era, calls, target, ...args] = process.argv.slice(2);
const load = (old, current) =>
  import(major === "1" ? `@modelcontextprotocol/sdk/${old}.js` : `@modelcontextprotocol/client${current}`);
const { Client } = await load("client/index", "");
const { StreamableHTTPClientTransport } = await load("client/streamableHttp", "");
const { StdioClientTransport } = await load("client/stdio", "/stdio");
const { ElicitRequestSchema } = await load("types", "");

const client = new Client(
  { name: "peer", version: "1.0.0" },
  {
    capabilities: { elicitation: {} },
    ...(era === "stateless" && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  },
);
const errors = [];
client.onerror = (error) => errors.push(String(error));
client.setRequestHandler(major === "1" ? ElicitRequestSchema : "elicitation/create", () => ({
  action: "accept",
  content: {},
}));
await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args, env: process.env }),
);

const { tools } = await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) results.push(await client.callTool(call));
console.log(JSON.stringify({ tools, results, errors }));
await client.close();
