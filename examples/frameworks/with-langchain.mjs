// A LangChain agent with the tools of every server in a config: `node with-langchain.mjs CONFIG MODEL QUESTION`.
// Needs `npm install langchain @langchain/core @langchain/openai`, and OPENAI_API_KEY.

import { ChatOpenAI } from "@langchain/openai";
import { loadMCPConfig, MCPClientPool } from "indusagi-mcp";
import { tools } from "indusagi-mcp/langchain";
import { createAgent } from "langchain";

const [config, model, question] = process.argv.slice(2);
const pool = new MCPClientPool({ servers: loadMCPConfig(config) });
await pool.connectAll();
const agent = createAgent({
  model: new ChatOpenAI({ model, useResponsesApi: true }),
  tools: await tools(pool),
  systemPrompt: pool.instructions,
});
const { messages } = await agent.invoke({ messages: [{ role: "user", content: question }] });
console.log(messages.at(-1).text);
await pool.disconnectAll();
