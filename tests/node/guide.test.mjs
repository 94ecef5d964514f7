// What the original's developer guide shows, topic by topic, against real servers.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { everything, filesystem, interop, mcp, sdk, serve } from "./facade-peers.mjs";

const folder = mkdtempSync(join(tmpdir(), "guide-"));
const note = { path: join(folder, "note.txt") };
writeFileSync(note.path, "1\n2\n3\n4\n5\n6");
Object.assign(process.env, { HOME: folder, XDG_CONFIG_HOME: join(folder, "xdg") });
process.chdir(folder);
after(() => rmSync(folder, { recursive: true }));

async function connected(t, name, config, options) {
  const client = new mcp.MCPClient({ name, config, ...options });
  t.after(() => client.disconnect());
  await client.connect();
  return client;
}

test("a client lists and calls tools, reads resources and fills in prompts", async (t) => {
  const logged = [];
  const options = { timeout: 60000, enableServerLogs: true, logger: (entry) => logged.push(entry) };
  const files = await connected(t, "files", filesystem(folder), options);
  assert.ok((await files.listTools()).some(({ name }) => name === "read_file"));
  assert.equal((await files.callTool("read_file", note)).content[0].text, "1\n2\n3\n4\n5\n6");
  assert.deepEqual([await files.listResources(), await files.listPrompts()], [[], []]);
  assert.ok(logged.some(({ level, message }) => level === "info" && message.startsWith("[files] ")));

  const url = new URL(await serve(t, "http"));
  const remote = await connected(t, "remote", { url, headers: { Authorization: "Bearer k" } });
  assert.equal((await remote.readResource("note://greeting")).contents[0].uri, "note://greeting");
  assert.match((await remote.getPrompt("greet", { name: "Ada" })).messages[0].content.text, /Ada/);
});

test("a pool skips what fails, and servers come and go", async (t) => {
  t.mock.method(console, "error", () => {});
  const servers = [
    { name: "files", config: filesystem(folder) },
    { name: "broken", config: { command: "/no/such/program", env: { TOKEN: "" } } },
  ];
  const pool = new mcp.MCPClientPool({ servers });
  t.after(() => pool.disconnectAll());
  await pool.connectAll();
  const toolCount = (await pool.listAllTools()).files.length;
  const status = (await pool.getStatus()).map((s) => [
    s.name,
    s.connected,
    s.toolCount,
    s.resourceCount,
    s.promptCount,
  ]);
  assert.deepEqual(status, [["files", true, toolCount, 0, 0]]);
  const extra = { name: "extra", config: sdk };
  assert.deepEqual([await pool.addServer(extra), await pool.addServer(extra)], [true, false]);
  assert.deepEqual([await pool.removeServer("extra"), await pool.removeServer("extra")], [true, false]);
  await pool.reload();
  assert.deepEqual(
    pool.getAllClients().map((client) => client.serverName),
    ["files"],
  );
});

test("tools become agent tools, one by one or all at once", async (t) => {
  const client = await connected(t, "files", filesystem(folder));
  const tools = await client.listTools();
  const registry = new mcp.ToolRegistry();
  assert.equal(await mcp.registerMCPToolsInRegistry(registry, client, tools), tools.length);
  const made = [
    registry.create("files_read_file"),
    mcp.createMCPAgentToolFactory(
      tools.find(({ name }) => name === "read_file"),
      client,
    )(),
    mcp.createMCPToolsMap(tools, client).get("files_read_file"),
    mcp.createMCPToolsRecord(tools, client).files_read_file,
  ];
  for (const tool of made) {
    const { content, details } = await tool.execute("1", note);
    assert.deepEqual([tool.name, tool.category], ["files_read_file", "mcp"]);
    assert.deepEqual(content, [{ type: "text", text: "1\n2\n3\n4\n... (2 more lines)" }]);
    assert.equal(details.content[0].text, "1\n2\n3\n4\n5\n6");
  }
});

test("saved configs are found, and initializeMCP registers their tools", async (t) => {
  const registry = new mcp.ToolRegistry();
  const none = await mcp.initializeMCP(registry, process.cwd());
  assert.deepEqual([none.pool.getAllClients(), none.toolCount], [[], 0]);

  mcp.saveProjectConfig({ servers: [{ name: "files", ...filesystem(folder), toolOutput: "full" }] });
  const { pool, toolCount } = await mcp.initializeMCP(registry, process.cwd());
  t.after(() => pool.disconnectAll());
  assert.equal(toolCount, (await pool.listAllTools()).files.length);
  assert.equal(
    (await registry.create("files_read_file").execute("1", note)).content[0].text,
    "1\n2\n3\n4\n5\n6",
  );

  mcp.saveUserConfig(mcp.EXAMPLE_CONFIG);
  assert.deepEqual(
    mcp.loadMCPConfig(process.cwd()).map(({ name }) => name),
    ["files", "filesystem", "github"],
  );
  assert.equal(mcp.getUserConfigPath(), join(folder, "xdg/indusvx/mcp.json"));
  assert.equal(mcp.getProjectConfigPath(), join(process.cwd(), ".indusvx/mcp.json"));
  mcp.saveConfig(join(folder, "empty.json"), mcp.createDefaultConfig());
  assert.deepEqual(JSON.parse(readFileSync(join(folder, "empty.json"))), { servers: [] });
});

test("errors have codes, and a session error is mended by connecting", async (t) => {
  const client = await connected(t, "sdk", sdk, { logger() {} });
  const unknown = await client.callTool("absent", {}).catch((error) => error);
  assert.ok(mcp.isMCPError(unknown) && !mcp.isSessionError(unknown));
  assert.deepEqual(
    [unknown.code, unknown.serverName, unknown.toolName],
    [mcp.MCPErrorCode.TOOL_NOT_FOUND, "sdk", "absent"],
  );
  await assert.rejects(client.callTool("exit", {}), mcp.isSessionError);
  await client.connect();
  assert.equal((await client.callTool("echo", { message: "back" })).content[0].text, "back");
});

test("an endpoint opens, lists, invokes and closes", async () => {
  const endpoint = interop.createServerEndpoint({ id: "files", kind: "stdio", ...filesystem(folder) });
  assert.equal(endpoint.phase, "idle");
  await endpoint.open();
  const tools = await endpoint.listTools();
  const { content, isError } = await endpoint.invoke("read_file", note);
  assert.deepEqual([content[0].text, isError], ["1\n2\n3\n4\n5\n6", false]);
  assert.deepEqual(endpoint.status(), { server: "files", phase: "ready", toolCount: tools.length });
  assert.ok(interop.isUsablePhase(endpoint.phase));
  await assert.rejects(endpoint.invoke("absent", {}), { name: "ProtocolFault", kind: "tool_error" });
  await endpoint[Symbol.asyncDispose]();
  assert.ok(interop.isTerminalPhase(endpoint.phase));
  await assert.rejects(
    endpoint.invoke("read_file", note),
    (fault) => interop.isProtocolFault(fault) && fault.kind === "not_connected",
  );
});

test("a fleet keeps a failed server beside the others", async (t) => {
  const servers = [
    { id: "broken", kind: "stdio", command: "/no/such/program" },
    { id: "remote", kind: "sse", url: await serve(t, "sse"), headers: { Authorization: "Bearer k" } },
  ];
  const fleet = await interop.startServerFleet({ servers });
  const phases = () => fleet.endpoints().map((endpoint) => `${endpoint.config.id} ${endpoint.phase}`);
  assert.deepEqual(phases(), ["broken faulted", "remote ready"]);
  assert.equal(fleet.status().broken.fault.kind, "spawn_failed");
  await fleet.tearDown();
  assert.deepEqual(phases(), ["broken faulted", "remote closed"]);
});

test("a mounted box runs qualified tools, and obeys its signal", async (t) => {
  const servers = [{ id: "all", kind: "stdio", ...everything }];
  const { box, fleet } = await interop.mountProtocolBridge({ servers });
  t.after(() => fleet.tearDown());
  const echo = box.descriptors().find(({ name }) => name === `all${interop.QUALIFIER}echo`);
  assert.deepEqual(Object.keys(echo.parameters).sort(), ["properties", "required", "type"]);
  const call = { id: "7", name: echo.name, input: { message: "hi" } };
  assert.deepEqual(await box.runner.run(call), { id: "7", output: "Echo: hi", isError: false });
  const stop = new AbortController();
  const slow = box.runner.run(
    { id: "8", name: "all__trigger-long-running-operation", input: { duration: 600 } },
    stop.signal,
  );
  stop.abort();
  assert.match((await slow).output, /did not finish: cancelled$/);
  assert.equal((await box.runner.run(call, stop.signal)).output, "Cancelled before all__echo could begin.");
});
