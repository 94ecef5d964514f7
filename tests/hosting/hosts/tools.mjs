// Hosts the tools that ../README.md describes: `tools.mjs stdio|http`.

import { writeSync } from "node:fs";
import { createMCPServer } from "../../../bindings/node/dist/index.mjs";

let cancelled = 0;
const cycle = {};
cycle.self = cycle;

const others = {
  async fail() {
    throw new Error("on purpose");
  },
  async count(_id, _arguments, _signal, onUpdate) {
    for (const text of ["one", "two"]) onUpdate({ content: [{ type: "text", text }], details: cycle });
    return "counted";
  },
  confirm: (_id, _arguments, _signal, _onUpdate, context) =>
    context.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } }),
  wait: (_id, _arguments, signal, onUpdate) =>
    new Promise((resolve) => {
      signal.addEventListener("abort", () => resolve(++cancelled));
      onUpdate("waiting");
    }),
  grow() {
    server.addTool({ name: "grown", execute: others.fail });
    return "grown";
  },
  cancelled: () => cancelled,
};

const echo = {
  name: "echo",
  description: "Returns its arguments",
  parameters: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  async execute(_id, params) {
    console.log("stray output");
    writeSync(1, "stray output\n");
    return { content: [], structuredContent: params, details: cycle };
  },
};

const server = createMCPServer({
  name: "tools",
  tools: [echo, ...Object.entries(others).map(([name, execute]) => ({ name, execute }))],
  limits: { stopTimeout: 500 },
});

if (process.argv[2] === "stdio") await server.startStdio();
else console.log(await server.startHttp());
