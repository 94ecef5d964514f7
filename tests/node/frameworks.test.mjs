// What the adapters refuse when they are made. tests/frameworks runs their agents.

import assert from "node:assert/strict";
import { test } from "node:test";
import { server } from "../../bindings/node/dist/frameworks/openai-agents.mjs";
import { MCPClientPool } from "../../bindings/node/dist/index.mjs";

test("a tool filter is refused beside search, which would get round it", () => {
  const options = { search: true, toolFilter: { blockedToolNames: ["rm"] } };
  assert.throws(() => server(new MCPClientPool({ servers: [] }), options), { message: /restrictTools/ });
});
