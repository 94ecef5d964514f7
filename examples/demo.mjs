// Loads mcp.json, shows its servers and their tools, and reads a file through one.

import { loadMCPConfig, MCPClientPool } from "indusagi-mcp";

const pool = new MCPClientPool({ servers: loadMCPConfig("examples/mcp.json") });
await pool.connectAll();
console.table(await pool.getStatus());
for (const [server, tools] of Object.entries(await pool.listAllTools())) {
  console.log(`${server}: ${tools.map((tool) => tool.name).join(", ")}`);
}
const result = await pool.callTool("filesystem_read_text_file", { path: "hello.txt" });
console.log(result.content[0].text);
await pool.disconnectAll();
