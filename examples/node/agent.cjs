// An agent loop: a model answers a question with the tools of the servers in a config file.
//
//     node agent.cjs mcp.json MODEL "Which files are here?" [--search]
//
// With `--search`, the model searches for tools and is not sent them all.
// It needs the `openai` package, which reads OPENAI_API_KEY and OPENAI_BASE_URL.

const { loadMCPConfig, MCPClientPool, renderToolResults } = require("indusagi-mcp");
const { OpenAI } = require("openai");

const MAX_TURNS = 20;

async function run(pool, { id, function: call }) {
  try {
    return { id, result: await pool.callTool(call.name, call.arguments) };
  } catch (error) {
    return { id, error }; // The model can often do better next time.
  }
}

async function answer(pool, model, question, search) {
  const openai = new OpenAI();
  const messages = [{ role: "user", content: question }];
  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const tools = await pool.getTools("openai", { search });
    const reply = (await openai.chat.completions.create({ model, messages, tools })).choices[0].message;
    if (!reply.tool_calls?.length) return reply.content;
    const outcomes = await Promise.all(reply.tool_calls.map((call) => run(pool, call)));
    messages.push(reply, ...renderToolResults("openai", outcomes));
  }
  throw new Error(`no answer after ${MAX_TURNS} turns`);
}

async function main([config, model, question, flag]) {
  if (!question) throw new Error("usage: node agent.cjs CONFIG MODEL QUESTION [--search]");
  const pool = new MCPClientPool({ servers: loadMCPConfig(config) });
  try {
    await pool.connectAll();
    console.log(await answer(pool, model, question, flag === "--search"));
  } finally {
    await pool.disconnectAll();
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
