// Spans in the OpenTelemetry SDK's in-memory exporter, and the caller's context in callbacks.
// The core's choice of attributes is tested from Python.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { beforeEach, test } from "node:test";
import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";
import { MCPClient, MCPServer } from "../../bindings/node/dist/index.mjs";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const tracer = trace.getTracer("test");
beforeEach(() => exporter.reset());

const within = (name, run) => tracer.startActiveSpan(name, async (span) => run().finally(() => span.end()));
const named = (name, kind = SpanKind.INTERNAL) =>
  exporter.getFinishedSpans().filter((span) => span.name === name && span.kind === kind);
const idOf = (span) => span.spanContext().spanId;

const server = new MCPServer({ name: "own" })
  .tool("work", {}, () => within("inside", async () => "secret result"))
  .tool("hang", {}, (_, context) => {
    context.progress(1);
    return once(context.signal, "abort");
  })
  .tool("ask", { input: z.object({ name: z.string() }) }, async ({ name }, context) => {
    await context.elicit({ message: name, requestedSchema: { type: "object", properties: {} } });
    context.progress(1, 1, name);
  });

async function connected(t, options) {
  const client = new MCPClient({ name: "own", config: { url: await server.startHttp() }, ...options });
  t.after(() => client.disconnect().then(() => server.stop()));
  await client.connect();
  return client;
}

test("a call is a span on each side, under the caller's, without its content", async (t) => {
  const client = await connected(t);
  await within("agent", () => client.callTool("work", { password: "hunter2" }));
  const [[calling], [serving]] = [SpanKind.CLIENT, SpanKind.SERVER].map((kind) =>
    named("tools/call work", kind),
  );
  const line = [named("agent")[0], calling, serving, named("inside")[0]];
  assert.deepEqual(
    line.slice(1).map((span) => span.parentSpanContext.spanId),
    line.slice(0, -1).map(idOf),
  );
  for (const { attributes, status, duration, startTime } of [calling, serving]) {
    assert.equal(attributes["gen_ai.tool.name"], "work");
    assert.equal(attributes["mcp.protocol.version"], "2026-07-28");
    assert.equal(status.code, SpanStatusCode.UNSET);
    assert.doesNotMatch(JSON.stringify(attributes), /hunter2|secret/);
    assert.ok(duration[0] < 60 && Math.abs(startTime[0] - Date.now() / 1000) < 60);
  }
});

test("failures mark both spans, also where no handler ran", async (t) => {
  const client = await connected(t);
  await client.callTool("ask", {});
  await assert.rejects(client.callTool("absent", {}));
  const leave = new AbortController();
  await assert.rejects(
    client.callTool("hang", {}, { signal: leave.signal, onProgress: () => leave.abort() }),
  );
  while (!named("tools/call hang", SpanKind.SERVER).length) await client.listPrompts();
  for (const kind of [SpanKind.CLIENT, SpanKind.SERVER]) {
    const spans = ["ask", "absent", "hang"].flatMap((name) => named(`tools/call ${name}`, kind));
    assert.deepEqual(
      spans.map((span) => span.attributes["error.type"]),
      ["tool_error", "-32602", "cancelled"],
    );
    assert.ok(spans.every((span) => span.status.code === SpanStatusCode.ERROR));
  }
});

test("under fetch, the web request's span is a link beside the client's context", async () => {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01`,
  };
  const request = new Request("http://localhost/", {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      "MCP-Protocol-Version": "2026-07-28",
      "Mcp-Method": "tools/call",
      "Mcp-Name": "work",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "work", _meta } }),
  });
  assert.equal((await within("POST", () => server.fetch(request))).status, 200);
  const [serving] = named("tools/call work", SpanKind.SERVER);
  assert.equal(serving.parentSpanContext.spanId, "2".repeat(16));
  assert.deepEqual(
    serving.links.map((link) => link.context.spanId),
    named("POST").map(idOf),
  );
});

for (const protocolVersion of ["2025-11-25", "2026-07-28"]) {
  test(`a caller's store and meta reach the callbacks of its own call on ${protocolVersion}`, async (t) => {
    const store = new AsyncLocalStorage();
    const seen = { first: [], second: [] };
    const note = (step, name) => seen[name].push(`${step} ${store.getStore()}`) > 0;
    const client = await connected(t, {
      protocolVersion,
      hooks: {
        beforeCall: ({ meta }) => note("before", meta.name),
        afterCall: ({ meta }) => note("after", meta.name),
      },
      policy: { approve: ({ meta }) => note("approve", meta.name) },
      onElicitation: ({ message }) => note("question", message) && { action: "decline" },
    });
    const onProgress = ({ message }) => note("progress", message);
    const call = (name) => client.callTool("ask", { name }, { meta: { name }, onProgress });
    await Promise.all(Object.keys(seen).map((name) => store.run(name, call, name)));
    for (const [name, steps] of Object.entries(seen))
      assert.deepEqual(
        steps,
        ["before", "approve", "question", "progress", "after"].map((step) => `${step} ${name}`),
      );
  });
}
