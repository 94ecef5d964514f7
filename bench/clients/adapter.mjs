// A timed framework adapter: `adapter.mjs ai|langchain|openai_agents ours|own COMMAND`. See adapter.py.

import { createInterface } from "node:readline";

const [framework, whose, command] = process.argv.slice(2);
const ARGUMENTS = { message: "hello" };
let began;
let close;

async function pool() {
  const { MCPClientPool } = await import("indusagi-mcp");
  const made = new MCPClientPool({ servers: [{ name: "bench", namespace: "", config: { command } }] });
  close = () => made.disconnectAll();
  return made;
}

const byName = (tools) => Object.fromEntries(tools.map((tool) => [tool.name, tool]));

const frameworks = {
  async ai() {
    await import("ai");
    began = performance.now();
    let tools;
    if (whose === "ours") {
      tools = await (await import("indusagi-mcp/ai")).tools(await pool());
    } else {
      const { createMCPClient } = await import("@ai-sdk/mcp");
      const { Experimental_StdioMCPTransport: Stdio } = await import("@ai-sdk/mcp/mcp-stdio");
      const client = await createMCPClient({ transport: new Stdio({ command }) });
      close = () => client.close();
      tools = await client.tools();
    }
    return async (name) => {
      const output = await tools[name].execute(ARGUMENTS, { toolCallId: "1", messages: [] });
      const { type, value } = tools[name].toModelOutput({ toolCallId: "1", input: ARGUMENTS, output });
      return (type === "text" ? value : value[0].text).length;
    };
  },

  async langchain() {
    await import("langchain");
    began = performance.now();
    let tools;
    if (whose === "ours") {
      tools = byName(await (await import("indusagi-mcp/langchain")).tools(await pool()));
    } else {
      const { MCPAdapter } = await import("@langchain/mcp-adapters");
      const servers = { bench: { command, args: [] } };
      const adapter = new MCPAdapter({ servers, prefixToolNameWithServerName: false });
      close = () => adapter.close();
      tools = byName(await adapter.listTools());
    }
    return async (name) => {
      const message = await tools[name].invoke({ type: "tool_call", id: "1", name, args: ARGUMENTS });
      return message.status === "success" ? message.text.length : 0;
    };
  },

  async openai_agents() {
    const { getAllMcpTools, MCPServerStdio, RunContext } = await import("@openai/agents");
    began = performance.now();
    const server =
      whose === "ours"
        ? (await import("indusagi-mcp/openai-agents")).server(await pool())
        : new MCPServerStdio({ command });
    close = () => server.close();
    await server.connect();
    const tools = byName(await getAllMcpTools([server]));
    const context = new RunContext();
    return async (name) => (await tools[name].invoke(context, JSON.stringify(ARGUMENTS))).text.length;
  },
};

const call = await frameworks[framework]();
console.log((performance.now() - began) / 1000);
for await (const line of createInterface(process.stdin)) {
  const [tool, , calls] = line.split(" ");
  let read = 0;
  began = performance.now();
  for (let made = 0; made < Number(calls); made++) read += await call(tool);
  console.log(`${(performance.now() - began) / 1000} ${read}`);
}
await close();
