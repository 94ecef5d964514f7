// An official TypeScript client: `client.mjs REVISION URL`. It prints what it got through the gateway.

const [revision, url] = process.argv.slice(2);

async function load() {
  if (revision === "2026-07-28") return import("@modelcontextprotocol/client");
  const sdk = revision === "2025-11-25" ? "@modelcontextprotocol/sdk" : `sdk-${revision}`;
  return {
    ...(await import(`${sdk}/client/index.js`)),
    ...(await import(`${sdk}/client/streamableHttp.js`)),
  };
}

const { Client, StreamableHTTPClientTransport } = await load();
let spoken;
const transport = new StreamableHTTPClientTransport(new URL(url));
const send = transport.send.bind(transport);
transport.send = (message, options) => {
  spoken =
    message.params?.protocolVersion ??
    message.params?._meta?.["io.modelcontextprotocol/protocolVersion"] ??
    spoken;
  return send(message, options);
};
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(transport);

const call = async (name, args) => (await client.callTool({ name, arguments: args })).content;
const seen = {
  listed: (await client.listTools()).tools.some((tool) => tool.name === "new_echo"),
  old: (await call("old_echo", { message: "hi" }))[0].text,
  new: (await call("new_echo", { message: "hi" }))[0].text,
  links: (await call("everything_get-resource-links", { count: 1 })).some(
    (block) => block.type === "resource_link",
  ),
};
console.log(JSON.stringify({ ...seen, revision: spoken }));
await client.close();
