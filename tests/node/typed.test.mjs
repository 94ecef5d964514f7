// `server.tool` with zod, and what `addTool` and `fetch` refuse.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { z } from "zod";
import * as mini from "zod/mini";
import { MCPClient, MCPServer } from "../../bindings/node/dist/index.mjs";

const serverOf = (options, run) => new MCPServer({ name: "own" }).tool("tool", options, run);

async function called(options, run, args = {}) {
  const server = serverOf(options, run);
  const client = new MCPClient({ name: "own", config: await server.startInMemory() });
  await client.connect();
  return client.callTool("tool", args).finally(() => client.disconnect().then(() => server.stop()));
}

const input = z.object({
  days: z.number().default(3),
  city: z
    .string()
    .regex(/^[a-z]+$/i)
    .transform((city) => city.length),
  stops: z.array(z.coerce.number().refine(async (stop) => stop % 2 === 0, "must be even")).optional(),
});

test("defaults, transforms and coercions apply, and a field with a default is not required", async () => {
  assert.deepEqual(serverOf({ input }, String).listTools()[0].inputSchema.required, ["city"]);
  const { content } = await called({ input }, (args) => args, { city: "Oslo", stops: ["2"] });
  assert.deepEqual(JSON.parse(content[0].text), { days: 3, city: 4, stops: [2] });
});

test("a refinement that fails is named, and the function is not run", async () => {
  const result = await called({ input }, assert.fail, { city: "Oslo", stops: [2, 3] });
  assert.ok(result.isError);
  assert.equal(result.content[0].text, "Invalid arguments for tool tool: stops/1: must be even");
});

test("an output schema makes the result structured, and holds the function to it", async () => {
  const output = z.object({ content: z.array(z.number()), unit: z.string().default("mm") });
  const result = await called({ output }, () => ({ content: [1], secret: "left out" }));
  assert.deepEqual(result.structuredContent, { content: [1], unit: "mm" });
  assert.doesNotMatch(JSON.stringify(result), /left out/);
  assert.match((await called({ output }, () => ({}))).content[0].text, /output schema: content: /);
  assert.deepEqual((await called({ output: z.array(z.number()) }, () => [1])).structuredContent, [1]);
  assert.deepEqual((await called({}, () => {})).content, []);
});

test("without an output schema, only what has a result's shape is one", async () => {
  for (const data of [
    { content: ["a", "b"], title: "x" },
    { content: [{ id: 1 }] },
    { title: "T", content: [{ id: 1 }], total: 1 },
    { title: "T", content: [], details: "d" },
    { content: "a", structuredContent: {} },
  ])
    assert.deepEqual(JSON.parse((await called({}, () => data)).content[0].text), data);
  const text = { type: "text", text: "a" };
  const result = await called({}, () => ({ content: [text, "a"], isError: true, details: "private" }));
  assert.deepEqual([result.content, result.isError], [[text, text], true]);
});

test("what has no JSON Schema is refused when the tool is declared", () => {
  for (const [options, message] of [
    [{ input: z.object({ when: z.date() }) }, /its input has no JSON Schema: Date/],
    [{ output: z.string().transform(Number) }, /its output has no JSON Schema/],
    [{ input: { city: z.string() } }, /z\.object/],
    [{ input: mini.object({}) }, /that has a JSON Schema/],
    [{ input: z.string() }, /type "object"/],
    [{ inputSchema: input }, /"inputSchema" is not an option/],
  ])
    assert.throws(() => serverOf(options, String), { code: "CONFIG_ERROR", message });
});

test("addTool refuses a key that it would ignore, and a function that it cannot call", () => {
  const server = new MCPServer({ name: "own" });
  class Misspelt {
    name = "tool";
    input_schema = {};
    execute() {}
  }
  for (const [tool, message] of [
    [{ name: "tool", execute() {}, input_schema: {} }, /"input_schema" is unknown; write inputSchema/],
    [{ name: "tool", execute() {}, descripton: "A" }, /"descripton" is unknown/],
    [new Misspelt(), /write inputSchema/],
    [{ name: "tool", async *execute() {} }, /plain or async function/],
    [{ name: "tool", execute: class {} }, /plain or async function/],
  ])
    assert.throws(() => server.addTool(tool), { code: "CONFIG_ERROR", message });
  assert.deepEqual(server.listTools(), []);
  function frozen() {}
  server.addTool({ name: "tool", execute: Object.freeze(frozen) });
  assert.equal(server.listTools().length, 1);
});

test("the official client calls a typed tool through fetch, with no socket", async (t) => {
  const server = serverOf({ input, output: z.object({ days: z.number() }) }, (args) => args);
  const client = new Client({ name: "official", version: "1" });
  t.after(() => client.close().then(() => server.stop()));
  const fetch = (url, init) => server.fetch(new Request(url, init));
  await client.connect(new StreamableHTTPClientTransport(new URL("http://localhost/any"), { fetch }));
  await client.listTools();
  const result = await client.callTool({ name: "tool", arguments: { city: "Oslo" } });
  assert.deepEqual(result.structuredContent, { days: 3 });
});

test("fetch names a body that was read already, and unusable options fail at once", async () => {
  const request = new Request("http://localhost/", { method: "POST", body: "{}" });
  await request.json();
  await assert.rejects(serverOf({}, String).fetch(request), /request\.clone/);
  assert.throws(() => new MCPServer({ name: "own", http: { port: 80 } }), /no host, port or path/);
});
