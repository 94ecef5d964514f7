// Serves a tool that prints.

import { createMCPServer } from "indusagi-mcp";

function execute() {
  console.log("stray print");
  return "done";
}

await createMCPServer({ name: "noisy", tools: [{ name: "noisy", execute }] }).startStdio();
console.log("given back");
