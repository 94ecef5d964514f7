// A Vercel AI SDK agent with the tools of every server in a config: `node with-ai.mjs CONFIG MODEL QUESTION`.
// Needs `npm install ai @ai-sdk/openai`, and OPENAI_API_KEY.

import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { loadMCPConfig, MCPClientPool } from "indusagi-mcp";
import { tools } from "indusagi-mcp/ai";

const [config, model, prompt] = process.argv.slice(2);
const pool = new MCPClientPool({ servers: loadMCPConfig(config) });
await pool.connectAll();
const { text } = await generateText({
  model: openai(model),
  tools: await tools(pool),
  system: pool.instructions,
  stopWhen: stepCountIs(10),
  prompt,
});
console.log(text);
await pool.disconnectAll();
