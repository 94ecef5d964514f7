// A pool's tools for a model, and the guards around them. tests/models has the rules of each provider.

import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  createMCPToolsMap,
  loadMCPTools,
  MCPClient,
  MCPClientPool,
  renderToolResults,
} from "../../bindings/node/dist/index.mjs";

const reference = (name) =>
  fileURLToPath(
    new URL(`../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, import.meta.url),
  );

async function connect(t, entry) {
  const pool = new MCPClientPool({ servers: [entry] });
  t.after(() => pool.disconnectAll());
  await pool.connectAll();
  return pool;
}

async function files(t, options) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "tools-")));
  t.after(() => rmSync(folder, { recursive: true }));
  const transport = { kind: "stdio", command: process.execPath, args: [reference("filesystem"), folder] };
  const pool = await connect(t, { name: "fs", transport, ...options });
  return { pool, folder, write: (content) => ({ path: join(folder, content), content }) };
}

test("a model's call goes out in its provider's shape, and comes back as its message", async (t) => {
  const transport = { kind: "stdio", command: process.execPath, args: [reference("everything"), "stdio"] };
  const metadata = new Map();
  const pool = await connect(t, {
    name: "everything",
    namespace: "e",
    displayName: "All",
    metadata,
    transport,
  });
  pool.restrictTools(["E-ECHO", "e_trigger_long_running_operation"]);

  const [echo] = await pool.getTools("openai");
  assert.deepEqual([echo.function.name, echo.function.strict], ["e_echo", false]);
  assert.equal((await pool.getTools("openai", { strict: true }))[0].function.strict, true);
  assert.equal((await pool.inspectTools("anthropic", { strict: true })).tools[0].strict, true);
  const { routes, losses } = await pool.inspectTools("gemini");
  assert.deepEqual(routes[0], {
    name: "e_echo",
    serverName: "everything",
    displayName: "All",
    toolName: "echo",
  });
  assert.deepEqual([routes.length, losses], [2, []]);
  assert.equal(pool.getClient("everything").options.metadata, metadata);

  const result = await pool.callTool("e_echo", '{"message": "hi"}');
  const error = await pool.callTool("e_get-env").catch((thrown) => thrown);
  assert.deepEqual(
    renderToolResults("openai", [
      { id: "1", result },
      { id: "2", error },
    ]),
    [
      { role: "tool", tool_call_id: "1", content: "Echo: hi" },
      { role: "tool", tool_call_id: "2", content: "Error: Tool not found: e_get-env" },
    ],
  );

  const stop = new AbortController();
  const options = { signal: stop.signal, onProgress: () => stop.abort(new Error("enough")) };
  await assert.rejects(pool.callTool(routes[1].name, { duration: 600, steps: 6000 }, options), /enough/);
});

for (const options of [
  { tools: ["list_directory"] },
  { tools: [{ name: "list_directory" }] },
  { policy: { exclude: ["write_file"] } },
  { policy: { readOnly: true } },
]) {
  test(`a tool hidden by ${JSON.stringify(options)} cannot be called by guessing`, async (t) => {
    const { pool, folder, write } = await files(t, options);
    const names = (await pool.getTools()).map((tool) => tool.name);
    assert.ok(names.includes("fs_list_directory") && !names.includes("fs_write_file"));
    await assert.rejects(pool.callTool("fs_write_file", write("x")), { code: "TOOL_NOT_FOUND" });
    await assert.rejects(pool.getClient("fs").callTool("write_file", write("x")), { code: "TOOL_NOT_FOUND" });
    assert.deepEqual(readdirSync(folder), []);
  });
}

test("only true approves, on any route", async (t) => {
  const answers = {
    yes: () => true,
    no: () => false,
    truthy: () => "yes",
    nothing: () => {},
    throws: () => assert.fail(),
  };
  const approve = async (call) => call.tool.name === call.toolName && answers[call.arguments.content]();
  const { pool, folder, write } = await files(t, { policy: { approve } });
  for (const content of Object.keys(answers)) {
    const result = await pool.callTool("fs_write_file", write(content));
    assert.equal(/not approved/.test(result.content[0].text), content !== "yes");
  }
  const client = pool.getClient("fs");
  const tool = createMCPToolsMap(await client.listTools(), client).get("fs_write_file");
  assert.equal((await tool.execute("1", write("no"))).isError, true);
  assert.deepEqual(readdirSync(folder), ["yes"]);
});

test("hooks replace arguments and results, and one that throws lets nothing through", async (t) => {
  const hooks = {
    beforeCall({ arguments: given }) {
      if (given.content === "early") throw new Error("stop here");
      return { arguments: { ...given, path: `${given.path}.hooked` } };
    },
    afterCall({ arguments: given, result }) {
      if (given.content === "late") throw new Error("keep it");
      return { result: { content: [{ type: "text", text: `saw ${result.content.length}` }] } };
    },
  };
  const { pool, folder, write } = await files(t, { hooks });
  const said = async (content) => (await pool.callTool("fs_write_file", write(content))).content[0].text;
  assert.equal(await said("fine"), "saw 1");
  assert.match(await said("early"), /stopped before it began: .*stop here/);
  assert.match(await said("late"), /withheld: .*keep it/);
  assert.deepEqual(readdirSync(folder).sort(), ["fine.hooked", "late.hooked"]);
});

for (const options of [
  { policy: { readonly: true } },
  { policy: { aprove() {} } },
  { hooks: { before() {} } },
]) {
  test(`the misspelt guard ${Object.keys(Object.values(options)[0])} is not ignored`, async (t) => {
    await assert.rejects(async () => {
      const { pool, write } = await files(t, options);
      await pool.callTool("fs_write_file", write("x"));
    });
  });
}

test("a guard in the wrong place, or that is no function, is not ignored", async () => {
  const entry = { name: "s", config: { command: "unused" } };
  for (const [options, message] of [
    [{ excludeTools: ["echo"] }, /write it as policy.exclude/],
    [{ approve: () => false }, /write it as policy.approve/],
    [{ config: { command: "unused", approve: () => false } }, /write it as policy.approve/],
    [{ policy: { approve: true } }, /policy.approve must be a function/],
    [{ policy: () => false }, /policy must be an object/],
    [{ hooks: { afterCall: "log" } }, /hooks.afterCall must be a function/],
    [{ tools: () => false }, /tools: expected/],
  ]) {
    await assert.rejects(new MCPClient({ ...entry, ...options }).connect(), {
      code: "CONFIG_ERROR",
      message,
    });
  }
  for (const guard of [{ policy: { approve: () => false } }, { hooks: { beforeCall() {} } }]) {
    assert.throws(() => new MCPClientPool({ servers: [entry], ...guard }), /has no effect here/);
  }
});

test("a result that was not awaited is refused, not shown as empty", () => {
  const result = Promise.resolve({ content: [] });
  assert.throws(() => renderToolResults("openai", [{ id: "1", result }]), /await it first/);
});

test("a pool reads its list again once it is edited", async (t) => {
  const config = { command: process.execPath, args: [reference("everything"), "stdio"] };
  const servers = [];
  const pool = new MCPClientPool({ servers });
  t.after(() => pool.disconnectAll());
  const names = () => pool.getAllClients().map((client) => client.serverName);
  servers.push({ name: "first", config });
  await pool.connectAll();
  assert.deepEqual(names(), ["first"]);
  servers[0] = { name: "second", config };
  await pool.reload();
  assert.deepEqual(names(), ["second"]);
});

test("loadMCPTools takes a file URL, and null for every tool", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "tools-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "mcp.json");
  const server = { command: process.execPath, args: [reference("everything"), "stdio"], tools: ["echo"] };
  writeFileSync(file, JSON.stringify({ servers: { e: server } }));
  const tools = await loadMCPTools(pathToFileURL(file), null);
  assert.deepEqual(
    tools.map((tool) => tool.name),
    ["e_echo"],
  );
});
