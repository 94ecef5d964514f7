// The fixtures that the conformance suite examines, as a route of a Hono application.

import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { z } from "zod";
import { MCPServer } from "../../bindings/node/dist/index.mjs";

const server = new MCPServer({ name: "conformance" });

const ROUNDS = "test_input_required_result_";
const STRING = { type: "string" };
// The suite checks the types of media, and does not decode them.
const PIXEL = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");
const IMAGE = { type: "image", mimeType: "image/png", data: PIXEL.toString("base64") };
const AUDIO = { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\0\0\0\0WAVE") };

const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded." },
});
const form = (message, properties) => ({ message, requestedSchema: { type: "object", properties } });
const conversation = (text) => ({
  messages: [{ role: "user", content: { type: "text", text } }],
  maxTokens: 100,
});

function tool(names, run, input) {
  for (const name of [names].flat()) server.tool(name, { description: `The fixture ${name}`, input }, run);
}

function job(name, taskSupport, run, input) {
  server.tool(name, { description: `The fixture ${name}`, input, taskSupport }, run);
}

function constant(name, ...content) {
  tool(name, () => ({ content }));
}

function prompt(name, get, ...required) {
  const declared = required.map((name) => ({ name, required: true }));
  server.addPrompt({ name, description: `The fixture ${name}`, arguments: declared }, get);
}

constant("test_simple_text", "This is a simple text response for testing.");
constant("test_image_content", IMAGE);
constant("test_audio_content", AUDIO);
constant("test_embedded_resource", embedded("test://embedded-resource"));
constant("test_multiple_content_types", "Three kinds:", IMAGE, embedded("test://mixed-content-resource"));
tool(
  "test_custom_header",
  () => "Routed.",
  z.object({ region: z.string().meta({ "x-mcp-header": "Region" }).optional() }),
);
server.addTool({
  name: "json_schema_2020_12_tool",
  description: "A schema that must arrive whole",
  parameters: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: {
      address: { $anchor: "addressDef", type: "object", properties: { street: STRING, city: STRING } },
    },
    properties: {
      name: STRING,
      phone: STRING,
      email: STRING,
      address: { $ref: "#/$defs/address" },
      contactMethod: { ...STRING, enum: ["phone", "email"] },
    },
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
    // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  },
  execute: () => "Reached.",
});

tool("test_error_handling", () => {
  throw new Error("this tool always fails");
});
tool("test_tool_with_progress", async (_, context) => {
  for (const done of [0, 50, 100]) await sleep(50, context.progress(done, 100));
  return "Finished.";
});
tool(["test_tool_with_logging", "test_logging_tool"], async (_, context) => {
  for (const step of ["started", "processing data", "completed"])
    await sleep(50, context.log("info", `Tool ${step}`));
  return "Finished.";
});
tool(
  ["test_sampling", "test_missing_capability", `${ROUNDS}sampling`],
  async ({ prompt }, context) => {
    const { content } = await context.sample(conversation(prompt), { key: "capital_question" });
    return `LLM response: ${content.text}`;
  },
  z.object({ prompt: z.string().default("What is the capital of France?") }),
);
tool(
  "test_elicitation",
  ({ message }, context) => context.elicit(form(message, { username: STRING, email: STRING })),
  z.object({ message: z.string() }),
);
tool("test_elicitation_sep1034_defaults", (_, context) =>
  context.elicit(
    form("Check these", {
      name: { ...STRING, default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...STRING, enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  ),
);
tool("test_elicitation_sep1330_enums", (_, context) => {
  const plain = { ...STRING, enum: [1, 2, 3].map((number) => `option${number}`) };
  const titled = [1, 2, 3].map((number) => ({ const: `value${number}`, title: `Choice ${number}` }));
  return context.elicit(
    form("Choose", {
      untitledSingle: plain,
      titledSingle: { ...STRING, oneOf: titled },
      legacyEnum: { ...STRING, enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
      untitledMulti: { type: "array", items: plain },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  );
});

/** Asks for one string, under a key. */
async function ask(context, key, message, field) {
  return (await context.elicit(form(message, { [field]: STRING }), { key })).content[field];
}

tool(["test_streaming_elicitation", `${ROUNDS}elicitation`], async (_, context) => {
  return `Hello, ${await ask(context, "user_name", "What is your name?", "name")}!`;
});
tool(`${ROUNDS}list_roots`, (_, context) => context.listRoots({ key: "client_roots" }));
tool([`${ROUNDS}request_state`, `${ROUNDS}tampered_state`], async (_, context) => {
  const { action } = await context.elicit(form("Please confirm", { ok: { type: "boolean" } }), {
    key: "confirm",
  });
  return `state-ok: ${action}`;
});
tool([`${ROUNDS}multiple_inputs`, `${ROUNDS}capabilities`], (_, context) => {
  const questions = [
    { kind: "elicitation", key: "user_name", params: form("What is your name?", { name: STRING }) },
    { kind: "sampling", key: "greeting", params: conversation("Generate a greeting") },
    { kind: "roots", key: "client_roots" },
  ];
  return context.ask(questions.filter(({ kind }) => kind in context.capabilities));
});
tool(`${ROUNDS}multi_round`, async (_, context) => {
  const name = await ask(context, "step1", "Step 1: What is your name?", "name");
  return `${name} likes ${await ask(context, "step2", "Step 2: What is your favorite color?", "color")}`;
});
tool("test_trigger_tool_change", () => {
  if (!server.removeTool("transient")) constant("transient", "Here for now.");
  return "Changed.";
});
tool("test_trigger_prompt_change", () => {
  if (!server.removePrompt("transient")) prompt("transient", () => "Here for now.");
  return "Changed.";
});

tool("test_reconnection", (_, context) => {
  context.closeStream();
  return sleep(50, "Resumed.");
});
tool("greet", ({ name }) => `Hello, ${name}!`, z.object({ name: z.string() }));
job(
  "slow_compute",
  "optional",
  ({ seconds }, { signal }) => sleep(seconds * 1000, "Computed.", { signal }),
  z.object({ seconds: z.number() }),
);
job("failing_job", "required", () => {
  throw new Error("this job always fails");
});
// The suite lacks this capability, which is a JSON-RPC error.
job("protocol_error_job", "optional", (_, context) => context.listRoots());
job("confirm_delete", "optional", (_, context) =>
  context.elicit(form("Delete it?", { confirm: { type: "boolean" } })),
);
job("multi_input", "optional", (_, context) =>
  Promise.all(["Your", "Its"].map((who) => ask(context, who, `${who} name?`, "name"))),
);
tool("test_tool_with_task", async (_, context) => {
  const name = await ask(context, "user_name", "What is your name?", "name");
  context.startTask();
  return `Hello, ${name}!`;
});

prompt("test_simple_prompt", () => "This is a simple prompt for testing.");
prompt(
  "test_prompt_with_arguments",
  ({ arg1, arg2 }) => `Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`,
  "arg1",
  "arg2",
);
prompt(
  "test_prompt_with_embedded_resource",
  ({ resourceUri }) => [embedded(resourceUri), "Read it."],
  "resourceUri",
);
prompt("test_prompt_with_image", () => [IMAGE, "Describe it."]);
prompt(`${ROUNDS}prompt`, async (_, context) => {
  return `Use this context: ${await ask(context, "user_context", "What context should the prompt use?", "context")}`;
});

server.addResource(
  { uri: "test://static-text", description: "Text", mimeType: "text/plain" },
  () => "Static text.",
);
server.addResource(
  { uri: "test://static-binary", description: "A pixel", mimeType: "image/png" },
  () => PIXEL,
);
server.addResource({ uri: "test://watched-resource", description: "For subscribers" }, () => "Watched.");
server.addResource(
  { uriTemplate: "test://template/{id}/data", description: "Data by id", mimeType: "application/json" },
  (_uri, { id }) => ({ id, data: `Data for ID: ${id}` }),
);
server.addSkill(new URL("tea", import.meta.url));
server.setCompletionHandler(({ argument }) =>
  ["test", "testing", "paris"].filter((word) => word.startsWith(argument.value)),
);

const app = new Hono().all("/mcp", (c) => server.fetch(c.req.raw));
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}/`),
);
