// A user's program, which tsc checks and compiles both to `import` and to `require`.

import { isMCPError, MCPErrorCode, type MCPHandlerContext } from "indusagi-mcp";
import { qualifyToolName } from "indusagi-mcp/interop";
import { loadMCPConfig, type MCPClient, MCPClientPool } from "indusagi-mcp/mcp";

async function main(): Promise<void> {
  const onSignIn = (_request: unknown, context: MCPHandlerContext) => !context.signal.aborted;
  const pool = new MCPClientPool({ servers: loadMCPConfig("examples/mcp.json"), onSignIn });
  await pool.connectAll();
  const clients: MCPClient[] = pool.getAllClients();
  for (const client of clients) {
    console.log((await client.listTools()).map((tool) => qualifyToolName({ server: "s", name: tool.name })));
    // @ts-expect-error: the types are real, so a tool has no such field.
    (await client.listTools())[0]?.nonsense;
    await client.callTool("absent", {}).catch((error: unknown) => {
      if (!isMCPError(error) || error.code !== MCPErrorCode.TOOL_NOT_FOUND) throw error;
    });
  }
  console.log((await pool.callTool("filesystem_read_text_file", { path: "hello.txt" })).content);
  await pool.disconnectAll();
}

main();
