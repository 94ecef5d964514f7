// Runs the agent loop of each Node framework. loops.py describes the jobs and the reports.

import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { openai } from "@ai-sdk/openai";
import { Command, MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, run } from "@openai/agents";
import { generateText, stepCountIs } from "ai";
import { MCPClientPool } from "indusagi-mcp";
import * as forAi from "indusagi-mcp/ai";
import * as forLangchain from "indusagi-mcp/langchain";
import { server } from "indusagi-mcp/openai-agents";
import { createAgent } from "langchain";
import { z } from "zod";

const SUM = z.object({ sum: z.number(), unit: z.string().default("none") });
const schemas = {
  peer_add: { inputSchema: z.object({ a: z.number(), b: z.number() }), outputSchema: SUM },
  peer_echo: { inputSchema: z.object({ message: z.string() }), outputSchema: SUM },
};

const frameworks = {
  async ai(pool, { options, approve, typed }, abortSignal) {
    const messages = [{ role: "user", content: "Go." }];
    const parts = [];
    const ofType = (type, among = parts) => among.filter((part) => part.type === type);
    const tools = await forAi.tools(pool, { schemas: typed ? schemas : "automatic", ...options });
    for (;;) {
      const result = await generateText({
        model: openai("scripted"),
        tools,
        messages,
        abortSignal,
        stopWhen: stepCountIs(9),
      });
      parts.push(...result.steps.flatMap((step) => step.content));
      const content = ofType("tool-approval-request", result.content).map(({ approvalId }) => ({
        type: "tool-approval-response",
        approvalId,
        approved: approve,
      }));
      messages.push(...(result.responseMessages ?? result.response.messages), { role: "tool", content });
      if (content.length > 0) continue;
      return {
        output: result.text,
        asked: ofType("tool-approval-request").length,
        failed: ofType("tool-error").length,
        structured: ofType("tool-result").flatMap(({ output }) => output.structuredContent ?? []),
      };
    }
  },

  async langchain(pool, { options, approve }, signal) {
    const agent = createAgent({
      model: new ChatOpenAI({ model: "scripted", useResponsesApi: true }),
      tools: await forLangchain.tools(pool, options),
      checkpointer: new MemorySaver(),
    });
    const config = { configurable: { thread_id: "1" }, signal };
    let state = await agent.invoke({ messages: [{ role: "user", content: "Go." }] }, config);
    let asked = 0;
    while (state.__interrupt__?.length) {
      asked += state.__interrupt__.length;
      const answer = { decisions: [{ type: approve ? "approve" : "reject" }] };
      const resume = Object.fromEntries(state.__interrupt__.map(({ id }) => [id, answer]));
      state = await agent.invoke(new Command({ resume }), config);
    }
    const artifacts = state.messages.flatMap(({ artifact }) => artifact ?? []);
    return {
      output: state.messages.at(-1).text,
      asked,
      failed: state.messages.filter(({ status }) => status === "error").length,
      structured: artifacts.filter(({ type }) => type === "mcp_structured_content").map(({ data }) => data),
    };
  },

  async openai_agents(pool, { options }, signal) {
    const structured = [];
    let failed = 0;
    const customDataExtractor = ({ structuredContent }) => void structured.push(structuredContent);
    const ours = server(pool, { customDataExtractor, ...options });
    const explain = ours.errorFunction;
    ours.errorFunction = (failure) => {
      failed += 1;
      return explain(failure);
    };
    const agent = new Agent({ name: "Assistant", model: "scripted", mcpServers: [ours] });
    const { finalOutput } = await run(agent, "Go.", { signal });
    return { output: finalOutput, asked: 0, failed, structured: structured.filter(Boolean) };
  },
};

async function sleepLeaves(pool, label, state) {
  for (;;) {
    const now = JSON.parse((await pool.callTool("peer_inspect")).content[0].text).sleeps[label];
    if (now !== state) return now;
    await delay(10);
  }
}

async function work(job) {
  const pool = new MCPClientPool(job.pool);
  try {
    if (!job.cancel) return await frameworks[job.framework](pool, job);
    await pool.connectAll();
    const controller = new AbortController();
    const aborted = frameworks[job.framework](pool, job, controller.signal).then(
      () => false,
      () => true,
    );
    await sleepLeaves(pool, job.cancel, undefined);
    controller.abort();
    return { aborted: await aborted, sleep: await sleepLeaves(pool, job.cancel, "running") };
  } finally {
    await pool.disconnectAll();
  }
}

for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify(await work(JSON.parse(line)).catch((error) => ({ error: error.stack }))));
}
