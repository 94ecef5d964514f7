// What the TypeScript peers offer, apart from any release of the SDK. README.md lists it.
//
// A handler takes a request's params and its `context`: {signal, headers, capabilities, notify, log, ask, announce}.

import { setTimeout as delay } from "node:timers/promises";

export const info = { name: "typescript-sdk", version: "1.2.3" };

export const options = () => ({
  instructions: "Call echo first.",
  capabilities: {
    tools: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    prompts: { listChanged: true },
    completions: {},
    logging: {},
  },
});

const string = { type: "string" };
const number = { type: "number" };
const object = (properties = {}, required = []) => ({ type: "object", properties, required });
const text = (value) => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
});
const refusal = (code, message) => Object.assign(new Error(message), { code });

const sleeps = {};
const tools = new Map();
const resources = [
  { uri: "note://greeting", name: "greeting", mimeType: "text/plain", body: { text: "Hello." } },
  { uri: "note://bytes", name: "bytes", mimeType: "application/octet-stream", body: { blob: "AAH/" } },
];
const templates = [{ uriTemplate: "note://users/{name}", name: "user", mimeType: "text/plain" }];
const prompts = [
  { name: "greet", description: "Greets someone.", arguments: [{ name: "name", required: true }] },
];

function tool(name, description, inputSchema, run, more = {}) {
  tools.set(name, { definition: { name, description, inputSchema, ...more }, run });
}

tool("echo", "Returns the message.", object({ message: string }, ["message"]), ({ message }) =>
  text(message),
);

tool(
  "add",
  "Adds two numbers.",
  object({ a: number, b: number }, ["a", "b"]),
  ({ a, b }) => ({ ...text({ sum: a + b }), structuredContent: { sum: a + b } }),
  {
    title: "Add numbers",
    annotations: { readOnlyHint: true },
    outputSchema: object({ sum: number }, ["sum"]),
  },
);

tool("fail", "Always fails.", object(), () => ({ ...text("it broke"), isError: true }));

tool(
  "sleep",
  "Waits.",
  object({ seconds: number, label: string }),
  async ({ seconds, label = "" }, { signal }) => {
    sleeps[label] = "running";
    sleeps[label] = await delay(seconds * 1000, "finished", { signal }).catch(() => "cancelled");
    return text("slept");
  },
);

tool("count", "Reports progress.", object({ steps: number, pause: number }), async (args, context, meta) => {
  for (let step = 1; step <= args.steps; step++) {
    const params = {
      progressToken: meta.progressToken,
      progress: step,
      total: args.steps,
      message: `step ${step}`,
    };
    if (meta.progressToken !== undefined) await context.notify({ method: "notifications/progress", params });
    await delay((args.pause ?? 0) * 1000);
  }
  return text("counted");
});

tool("log", "Logs at three levels.", object(), async (_, { log }) => {
  for (const level of ["debug", "warning", "error"]) await log(level, `peer ${level}`);
  return text("logged");
});

const asking = (method, params) => (_, context) => context.ask({ method, params }, text);
const requestedSchema = object({ name: string, age: { type: "integer", default: 30 } }, ["name"]);
const messages = [{ role: "user", content: { type: "text", text: "Say hello." } }];

tool(
  "elicit",
  "Asks the user.",
  object(),
  asking("elicitation/create", { message: "Who are you?", requestedSchema }),
);
tool("sample", "Asks the model.", object(), asking("sampling/createMessage", { messages, maxTokens: 20 }));
tool("roots", "Asks for the roots.", object(), asking("roots/list", {}));

tool(
  "change",
  "Adds a tool, a resource and a prompt.",
  object({ name: string }),
  async ({ name }, context) => {
    tool(name, "Was added.", object(), () => text(name));
    resources.push({ uri: `note://${name}`, name, body: { text: name } });
    prompts.push({ name });
    for (const list of ["tools", "resources", "prompts"]) await context.announce(list);
    return text("changed");
  },
);

tool("touch", "Announces a change to a resource.", object({ uri: string }), async ({ uri }, context) => {
  await context.announce("resources", uri);
  return text("touched");
});

tool(
  "inspect",
  "Tells what the server saw.",
  object({ region: { ...string, "x-mcp-header": "Region" } }),
  (_, { headers = {}, capabilities }, meta) =>
    text({ headers, meta, capabilities, sleeps, pid: process.pid }),
);

tool("exit", "Ends the process.", object(), () => {
  console.error("the peer was told to exit");
  process.exit(3);
});

function page(key, items, size, cursor) {
  const end = Number(cursor ?? 0) + size;
  return { [key]: items.slice(end - size, end), ...(end < items.length && { nextCursor: String(end) }) };
}

export const handlers = {
  "tools/list": ({ cursor }) =>
    page(
      "tools",
      [...tools.values()].map((each) => each.definition),
      5,
      cursor,
    ),
  "resources/list": ({ cursor }) =>
    page(
      "resources",
      resources.map(({ body, ...rest }) => rest),
      1,
      cursor,
    ),
  "resources/templates/list": ({ cursor }) => page("resourceTemplates", templates, 1, cursor),
  "prompts/list": ({ cursor }) => page("prompts", prompts, 1, cursor),

  "tools/call"({ name, arguments: args = {}, _meta }, context) {
    if (!tools.has(name)) throw refusal(-32602, `Unknown tool: ${name}`);
    const { definition, run } = tools.get(name);
    const missing = definition.inputSchema.required.find((key) => !(key in args));
    if (missing) throw refusal(-32602, `Missing argument: ${missing}`);
    return run(args, context, { ...context.meta, ..._meta });
  },

  "resources/read"({ uri }) {
    const user = uri.match(/^note:\/\/users\/(.+)$/)?.[1];
    if (user) return { contents: [{ uri, mimeType: "text/plain", text: `This is ${user}.` }] };
    const found = resources.find((resource) => resource.uri === uri);
    if (!found) throw Object.assign(refusal(-32002, "Resource not found"), { data: { uri } });
    return { contents: [{ uri, mimeType: found.mimeType, ...found.body }] };
  },

  "prompts/get"({ name, arguments: args = {} }) {
    if (!prompts.some((prompt) => prompt.name === name)) throw refusal(-32602, `Unknown prompt: ${name}`);
    return { messages: [{ role: "user", content: { type: "text", text: `Greet ${args.name}.` } }] };
  },

  "completion/complete": ({ argument }) => ({
    completion: { values: ["Ada", "Alan", "Grace"].filter((name) => name.startsWith(argument.value)) },
  }),
};
