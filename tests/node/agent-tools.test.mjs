// Agent tools, the error factories and the client factory.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { mcp, sdk, serve } from "./facade-peers.mjs";

const inspect = async (client) => JSON.parse((await client.callTool("inspect", {})).content[0].text);
const toolOf = (callTool, connected = true) =>
  mcp.createMCPAgentToolFactory(
    { name: "t", inputSchema: {} },
    { serverName: "double", connected, callTool },
  )();

test("progress reaches onUpdate, and an abort reaches the server", { timeout: 60_000 }, async (t) => {
  const client = new mcp.MCPClient({ name: "sdk", config: sdk });
  t.after(() => client.disconnect());
  await client.connect();
  const tools = mcp.createMCPToolsRecord(await client.listTools(), client);
  const updates = [];
  await tools.sdk_count.execute("1", { steps: 2 }, undefined, (update) =>
    updates.push(update.details.progress),
  );
  assert.deepEqual(updates, [1, 2]);

  const stop = new AbortController();
  const running = tools.sdk_sleep.execute("2", { seconds: 600, label: "nap" }, stop.signal);
  while (!(await inspect(client)).sleeps.nap) await delay(20);
  stop.abort();
  const content = [{ type: "text", text: "Tool execution aborted" }];
  assert.deepEqual(await running, { content, details: { error: "Aborted" }, isError: true });
  while ((await inspect(client)).sleeps.nap === "running") await delay(20);
  assert.equal((await inspect(client)).sleeps.nap, "cancelled");
  assert.equal((await tools.sdk_echo.execute("3", {}, stop.signal)).details.code, "TIMEOUT");
});

test("a double gets two arguments, and whatever it does becomes a result", async () => {
  const shown = async (...made) => {
    const { content, isError } = await toolOf(...made).execute(
      "1",
      undefined,
      new AbortController().signal,
      () => {},
    );
    return [content[0].text, isError];
  };
  assert.deepEqual(await shown(async (...args) => JSON.stringify(args)), ['["t",{}]', false]);
  assert.deepEqual(await shown(() => Promise.reject(mcp.createServerError("no"))), ["MCP Error: no", true]);
  assert.deepEqual(await shown(() => Promise.reject(new Error("broken"))), ["Error: broken", true]);
  assert.deepEqual(await shown(assert.fail, false), ["MCP Error: MCP server double not connected", true]);

  const stop = new AbortController();
  const hanging = toolOf(() => new Promise(() => {})).execute("1", {}, stop.signal);
  stop.abort();
  assert.deepEqual((await hanging).details, { error: "Aborted" });
});

test("the error factories word their errors, and keep the caller's own details", () => {
  const [cause, own] = [new Error("refused"), new Set()];
  const errors = [
    [
      mcp.createConnectionError("s", cause),
      "[CONNECTION_FAILED]: Failed to connect to MCP server: s (server: s)",
      { cause: "refused" },
    ],
    [mcp.createTimeoutError("wait"), "[TIMEOUT]: Operation timed out: wait", { operation: "wait" }],
    [mcp.createToolNotFoundError("t"), "[TOOL_NOT_FOUND]: Tool not found: t (tool: t)", { toolName: "t" }],
    [
      mcp.createInvalidParametersError("t", own),
      "[INVALID_PARAMETERS]: Invalid parameters for tool: t (tool: t)",
      own,
    ],
    [mcp.createServerError("no", "s", own), "[SERVER_ERROR]: no (server: s)", own],
    [mcp.createNotConnectedError(), "[NOT_CONNECTED]: Not connected to MCP server", undefined],
    [mcp.createConfigError("no", own), "[CONFIG_ERROR]: no", own],
    [
      mcp.createSchemaConversionError("t", 0),
      "[SCHEMA_CONVERSION_ERROR]: Failed to convert schema for tool: t (tool: t)",
      0,
    ],
  ];
  assert.equal(errors[0][0].cause, cause);
  for (const [error, shown, details] of errors)
    assert.deepEqual([`${error}`, error.details], [`MCPError ${shown}`, details]);
});

test("a factory's client connects on first use, and again, until it is closed", async () => {
  const client = mcp.createMCPClientFactory({ logger() {} })({ kind: "stdio", ...sdk });
  const [tools, first] = await Promise.all([client.listTools(), inspect(client)]);
  assert.ok(tools.some(({ name }) => name === "echo"));
  await assert.rejects(client.callTool({ name: "exit" }), { code: "NOT_CONNECTED" });
  const { pid } = await inspect(client);
  assert.notEqual(pid, first.pid);
  await client.close();
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
  await assert.rejects(client.listTools(), { code: "NOT_CONNECTED" });
});

test("a factory's HTTP client sends its headers", async (t) => {
  const client = mcp.createMCPClientFactory()({
    kind: "http",
    url: await serve(t, "http"),
    headers: { "x-key": "k" },
  });
  assert.equal((await inspect(client)).headers["x-key"], "k");
  await client[Symbol.asyncDispose]();
});
