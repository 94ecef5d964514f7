// `MCPServer` and the provider host as a Node program sees them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { aborted, inspect } from "node:util";
import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { Type } from "@sinclair/typebox";
import { z } from "zod";
import { createMCPServer, MCPClient, MCPClientPool, MCPServer } from "../../bindings/node/dist/index.mjs";
import { createProviderHost } from "../../bindings/node/dist/interop/index.mjs";

const ERAS = ["2025-11-25", "2026-07-28"];
const FORM = {
  message: "Age?",
  requestedSchema: { type: "object", properties: { age: { type: "integer" } } },
};

const serverOf = (execute, definition) =>
  createMCPServer({ name: "own", tools: [{ name: "tool", execute, ...definition }] });

async function clientOf(t, server, options) {
  const client = new MCPClient({ name: "own", config: await server.startInMemory(), ...options });
  t.after(() => client.disconnect().then(() => server.stop()));
  await client.connect();
  return client;
}

function runModule(source, input = "") {
  const cwd = new URL("../..", import.meta.url);
  return execFileSync(process.execPath, ["--input-type=module", "-e", source], {
    cwd,
    input,
    encoding: "utf8",
    timeout: 60_000,
  });
}

test("a class with a TypeBox schema is a tool, and its arguments are checked", async (t) => {
  class Doubler {
    name = "double";
    label = "Doubles";
    parameters = Type.Object({ n: Type.Integer() });
    #factor = 2;
    async execute(_id, { n }) {
      return { content: [{ type: "text", text: String(n * this.#factor) }], details: this };
    }
  }
  const server = new MCPServer({ name: "own", tools: [new Doubler()], stateKey: "hunter2".repeat(5) });
  const client = await clientOf(t, server);
  assert.deepEqual((await client.callTool("double", { n: 4 })).content, [{ type: "text", text: "8" }]);
  const refused = await client.callTool("double", { n: "4" });
  assert.ok(refused.isError);
  assert.match(refused.content[0].text, /\bn\b.*integer/);

  const [listed] = server.listTools();
  assert.equal(listed.description, "Doubles");
  assert.equal((await listed.execute({ n: 1 })).content[0].text, "2");
  assert.deepEqual(
    [server.removeTool("double"), server.removeTool("double"), server.version],
    [true, false, "1.0.0"],
  );
  assert.doesNotMatch(inspect(server), /hunter2/);
});

test("faulty tools and options are refused with the cause", () => {
  assert.throws(() => serverOf(undefined), { code: "CONFIG_ERROR", message: /execute/ });
  assert.throws(() => serverOf(String, { parameters: { type: "array" } }), { message: /type "object"/ });
  assert.throws(() => new MCPServer({ name: "own", limits: { maxCals: 1 } }), { message: /maxCals/ });
});

test("a tool gets its signal however its parameters are written", async (t) => {
  const kinds = [
    (_id, _params, signal) => signal.aborted,
    (_id, _params, signal = { aborted: "default" }) => signal.aborted,
    (_id, ...rest) => rest[1].aborted,
    (...all) => all[2].aborted,
    function (_id, _params) {
      // biome-ignore lint/complexity/noArguments: this is the case under test
      return arguments[2].aborted;
    },
    ((_bound, _id, ...rest) => rest[1].aborted).bind(null, 0),
  ];
  for (const execute of kinds) {
    const client = await clientOf(t, serverOf(execute));
    assert.equal((await client.callTool("tool", {})).content[0].text, "false", String(execute));
  }
});

test("a tool's signal serves wherever an AbortSignal does, and belongs to its call alone", async (t) => {
  const silent = createServer().listen(0, "127.0.0.1");
  await once(silent, "listening");
  t.after(() => silent.close().closeAllConnections());
  const inner = await clientOf(
    t,
    serverOf((_id, _params, signal) => once(signal, "abort")),
  );
  const failure = (promise) => promise.then(assert.fail, (error) => error.name === "AbortError");
  const uses = [
    (signal) => once(signal, "abort").then(([event]) => event.target === signal && event.isTrusted),
    (signal) => new Promise((done) => Object.assign(signal, { onabort: () => done(signal.aborted) })),
    (signal) =>
      once(AbortSignal.any([signal]), "abort").then(([{ target }]) => target.reason === signal.reason),
    (signal) => aborted(signal, t).then(() => failure((async () => signal.throwIfAborted())())),
    (signal) => failure(delay(60_000, 0, { signal })),
    (signal) => failure(fetch(`http://127.0.0.1:${silent.address().port}`, { signal })),
    (signal) => failure(inner.callTool("tool", {}, { signal })),
  ];
  const calls = new EventEmitter();
  const client = await clientOf(
    t,
    serverOf((_id, { waits }, signal, _onUpdate, context) => {
      calls.emit("call", signal, context);
      return waits ? new Promise(() => {}) : "";
    }),
  );
  const [[kept]] = await Promise.all([once(calls, "call"), client.callTool("tool", {})]);
  for (const use of uses) {
    const caller = new AbortController();
    const call = failure(client.callTool("tool", { waits: true }, { signal: caller.signal }));
    const [signal, context] = await once(calls, "call");
    const used = use(signal);
    assert.ok(signal instanceof AbortSignal && signal === context.signal);
    assert.equal(inspect(signal), "AbortSignal { aborted: false }");
    caller.abort();
    assert.deepEqual(await Promise.all([used, call]), [true, true], String(use));
  }
  assert.equal(kept.aborted, false);
  assert.match(inspect(kept, { showProxy: true }), /aborted/);
  assert.deepEqual(Object.keys(Object.assign(kept, { added: 1 })), ["added"]);
});

for (const protocolVersion of ERAS) {
  test(`one tool asks a ${protocolVersion} client and acts once`, async (t) => {
    let acts = 0;
    const server = serverOf(async (_id, _params, _signal, _onUpdate, context) => {
      const [{ content }, { roots }] = await Promise.all([context.elicit(FORM), context.listRoots()]);
      const { model } = await context.sample({ messages: [], maxTokens: 1 });
      return [content, roots, model, context.protocolVersion, ++acts];
    });
    const client = await clientOf(t, server, {
      protocolVersion,
      roots: [{ uri: "file:///a" }],
      onElicitation: () => ({ action: "accept", content: { age: 7 } }),
      onSampling: () => ({ role: "assistant", content: { type: "text", text: "" }, model: "m" }),
    });
    const { content } = await client.callTool("tool", {});
    assert.deepEqual(JSON.parse(content[0].text), [
      { age: 7 },
      [{ uri: "file:///a" }],
      "m",
      protocolVersion,
      1,
    ]);
  });

  test(`resources, prompts and completion reach a ${protocolVersion} client`, async (t) => {
    const server = new MCPServer({ name: "own" });
    server.addResource({ uri: "note://bytes" }, () => new Uint8Array([0, 1]));
    server.addResource({ uriTemplate: "note://{name}" }, (_uri, { name }) =>
      name === "a" ? "A" : undefined,
    );
    server.addPrompt({ name: "greet" }, ({ who }) => `Hi ${who}`);
    server.setCompletionHandler(({ argument }) => [`${argument.value}!`]);
    const client = await clientOf(t, server, { protocolVersion });
    assert.equal((await client.readResource("note://bytes")).contents[0].blob, "AAE=");
    assert.equal((await client.readResource("note://a")).contents[0].text, "A");
    await assert.rejects(client.readResource("note://b"), { code: "RESOURCE_NOT_FOUND" });
    assert.equal((await client.getPrompt("greet", { who: "you" })).messages[0].content.text, "Hi you");
    const { completion } = await client.complete(
      { type: "ref/prompt", name: "greet" },
      { name: "who", value: "x" },
    );
    assert.deepEqual(completion.values, ["x!"]);
    assert.deepEqual([server.removePrompt("greet"), server.removeResource("note://{name}")], [true, true]);
    await assert.rejects(client.getPrompt("greet"), { code: "PROMPT_NOT_FOUND" });
  });
}

test("a stopped server gives stdout back and lets the process exit", () => {
  const output = runModule(`
    import { createMCPServer } from "indusagi-mcp";
    const server = createMCPServer({ name: "own" });
    await server.startHttp();
    await Promise.all([server.startStdio(), server.stop()]);
    console.log("back");`);
  assert.equal(output, "back\n");
});

const SDKS = { "1.x": { Client, InMemoryTransport }, "2.x": current };
for (const [release, sdk] of Object.entries(SDKS)) {
  test(`the provider host serves a box on a transport of the ${release} SDK`, async () => {
    let names = ["give"];
    const box = {
      descriptors: () =>
        names.map((name) => ({ name, description: "Gives", parameters: { type: "object" } })),
      runner: { run: async ({ id, input }) => ({ id, output: input.output, isError: !input.output }) },
    };
    const [ours, theirs] = sdk.InMemoryTransport.createLinkedPair();
    await createProviderHost(box).connect(ours);
    const client = new sdk.Client({ name: "peer", version: "1.0.0" });
    await client.connect(theirs);
    assert.deepEqual(client.getServerVersion(), { name: "indus-provider-host", version: "0.1.0" });
    for (const [output, text] of [
      ["text", "text"],
      [[{ a: 1 }], '[{"a":1}]'],
      [undefined, ""],
    ]) {
      const result = await client.callTool({ name: "give", arguments: { output } });
      assert.deepEqual(result, { content: [{ type: "text", text }], isError: !output });
    }
    names = ["other"];
    assert.deepEqual(
      (await client.listTools()).tools.map((tool) => tool.name),
      ["other"],
    );
    await client.close();
  });
}

test("on the SDK's stdio the provider host answers what it has read, and then lets the process exit", () => {
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "give" } };
  const output = runModule(
    `import { createProviderHost } from "indusagi-mcp/interop";
    import { StdioServerTransport } from "${import.meta.resolve("@modelcontextprotocol/sdk/server/stdio.js")}";
    const box = { descriptors: () => [{ name: "give" }], runner: { run: async () => ({ output: "hello" }) } };
    await createProviderHost(box).connect(new StdioServerTransport());`,
    `${JSON.stringify(request)}\n`,
  );
  assert.equal(JSON.parse(output).result.content[0].text, "hello");
});

test("a pool reaches a server in memory", async (t) => {
  const server = serverOf(() => "here");
  const pool = new MCPClientPool({ servers: [{ name: "own", config: await server.startInMemory() }] });
  t.after(() => pool.disconnectAll().then(() => server.stop()));
  await pool.connectAll();
  assert.equal((await pool.callTool("own_tool", {})).content[0].text, "here");
});

test("a Zod schema is refused until it is converted", () => {
  const shape = { city: z.string() };
  const hosted = (parameters) => serverOf(() => "", { parameters }).listTools()[0].inputSchema;
  for (const schema of [z.object(shape), shape, { type: "object", properties: shape }])
    assert.throws(() => hosted(schema), { code: "CONFIG_ERROR", message: /toJSONSchema/ });
  assert.deepEqual(hosted(z.toJSONSchema(z.object(shape))).required, ["city"]);
});
