// An OpenAI Agents SDK agent with every server in a config: `node with-openai-agents.mjs CONFIG MODEL QUESTION`.
// Needs `npm install @openai/agents zod`, and OPENAI_API_KEY.

import { Agent, run } from "@openai/agents";
import { loadMCPConfig, MCPClientPool } from "indusagi-mcp";
import { server } from "indusagi-mcp/openai-agents";

const [config, model, question] = process.argv.slice(2);
const pool = new MCPClientPool({ servers: loadMCPConfig(config) });
await pool.connectAll();
const agent = new Agent({
  name: "Assistant",
  instructions: pool.instructions,
  model,
  mcpServers: [server(pool)],
});
console.log((await run(agent, question)).finalOutput);
await pool.disconnectAll();
