// `fleet.mjs ours|sdk1|sdk2 CONFIG`: prints the number of tools, calls two servers, and waits for its input to end.
// `fleet.mjs bare` does only what all of them do besides using a client.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [kind, config] = process.argv.slice(2);

/** Every server is started at once. */
async function official(Client, Stdio) {
  const clients = {};
  const lists = Object.entries(JSON.parse(readFileSync(config, "utf8")).mcpServers).map(
    async ([name, entry]) => {
      clients[name] = new Client({ name: "bench", version: "1" });
      await clients[name].connect(new Stdio({ ...entry, stderr: "ignore" }));
      return (await clients[name].listTools()).tools;
    },
  );
  return {
    tools: (await Promise.all(lists)).flat(),
    call: (server, name, args) => clients[server].callTool({ name, arguments: args }),
    close: () => Promise.all(Object.values(clients).map((client) => client.close())),
  };
}

const fleets = {
  async ours() {
    const { loadMCPConfig, MCPClientPool } = await import("indusagi-mcp");
    const catalogCache = join(dirname(config), "cache");
    const pool = new MCPClientPool({ servers: loadMCPConfig(config), lazy: true, catalogCache });
    await pool.connectAll();
    return {
      tools: await pool.getTools(),
      call: (server, name, args) => pool.callTool(`${server}_${name}`, args),
      close: () => pool.disconnectAll(),
    };
  },
  async sdk1() {
    const load = (name) => import(`@modelcontextprotocol/sdk/client/${name}.js`);
    return official((await load("index")).Client, (await load("stdio")).StdioClientTransport);
  },
  async sdk2() {
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    return official((await import("@modelcontextprotocol/client")).Client, StdioClientTransport);
  },
};

if (kind === "bare") {
  console.log(0);
  process.exit();
}
const fleet = await fleets[kind]();
console.log(fleet.tools.length);
const results = [
  await fleet.call("s0", "list_allowed_directories", {}),
  await fleet.call("s1", "echo", { message: "hello" }),
];
console.log(results.some((result) => result.isError) ? "failed" : "called");
await once(process.stdin.resume(), "end");
await fleet.close();
