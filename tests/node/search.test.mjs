// What is particular to Node in tool search and result budgets. tests/search has the rest.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { loadMCPTools, MCPClientPool, renderToolResults } from "../../bindings/node/dist/index.mjs";

const script = new URL(
  "../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
  import.meta.url,
);
const config = { command: process.execPath, args: [fileURLToPath(script), "stdio"] };

test("embed may give typed arrays, and a long result is cut only for the model", async (t) => {
  const embed = (texts) => texts.map((text) => Float32Array.of(/^plus|get sum/.test(text) ? 1 : -1, 0));
  const pool = new MCPClientPool({ servers: [{ name: "all", config }], embed, resultBudget: 8 });
  t.after(() => pool.disconnectAll());
  await pool.connectAll();

  assert.equal((await pool.searchTools("plus"))[0].name, "all_get-sum");
  const result = await pool.callTool("all_echo", { message: "hello" });
  assert.equal(result.content[0].text, "Echo: hello");
  assert.match(
    renderToolResults("openai", [{ id: "1", result }])[0].content,
    /^Echo: he\n\[Cut after 8 of 11/,
  );
});

test("agent tools search, report progress and keep to the budget", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "search-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "mcp.json"), JSON.stringify({ servers: { all: config } }));
  const options = { search: { always: ["all_echo"] }, resultBudget: 8 };
  const [search, call, echo, read] = await loadMCPTools(join(folder, "mcp.json"), null, options);

  const [{ name }] = JSON.parse((await search.execute("1", { query: "long running" })).content[0].text);
  const updates = [];
  await call.execute("2", { name, arguments: { duration: 0.1, steps: 2 } }, undefined, (one) =>
    updates.push(one),
  );
  assert.equal(updates[0].content[0].text, "Progress: 1/2");

  const { content, details } = await echo.execute("3", { message: "hello" });
  const rest = await read.execute("4", JSON.parse(content[1].text.match(/{.*}/)[0]));
  assert.deepEqual(
    [content[0].text, rest.content[0].text, details.content[0].text],
    ["Echo: he", "llo", "Echo: hello"],
  );
});
