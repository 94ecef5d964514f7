// Uses a server's tasks and streams through the official SDK 1.x, and prints what it saw: `official.mjs URL [PREFIX]`.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateTaskResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, prefix = ""] = process.argv.slice(2);
const seen = { errors: [], resumptions: 0, steps: [] };
const counting = (target, request) => {
  if (new Headers(request.headers).has("last-event-id")) seen.resumptions += 1;
  return fetch(target, request);
};
const client = new Client({ name: "peer", version: "1.0.0" }, { capabilities: { elicitation: {} } });
client.onerror = (error) => seen.errors.push(String(error));
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch: counting }));
await client.listTools();

const { tasks } = client.experimental;
const asking = { name: `${prefix}confirm_delete`, arguments: { filename: "draft" } };
for await (const { type, task, result, error } of tasks.callToolStream(asking)) {
  seen.steps.push(task?.status ?? error?.message ?? type);
  if (result) seen.answer = result.content[0].text;
}

const params = { name: `${prefix}slow_compute`, arguments: { seconds: 600 }, task: {} };
const { task } = await client.request({ method: "tools/call", params }, CreateTaskResultSchema);
seen.cancelled = (await tasks.cancelTask(task.taskId)).status;
seen.resumed = (await client.callTool({ name: `${prefix}test_reconnection` })).content[0].text;
console.log(JSON.stringify(seen));
await client.close();
