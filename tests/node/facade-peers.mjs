// The package under test, and the servers that the facade's tests talk to.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const reference = (name) => path(`../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const SDK = [path("../peers/typescript_sdk.mjs"), "2025-11-25"];

const require = createRequire(path("../../package.json"));
export const mcp = require("indusagi-mcp/mcp");
export const interop = require("indusagi-mcp/interop");

export const sdk = { command: process.execPath, args: [...SDK, "stdio"] };
export const everything = { command: process.execPath, args: [reference("everything"), "stdio"] };
export const filesystem = (folder) => ({
  command: process.execPath,
  args: [reference("filesystem"), folder],
});

/** The URL of an SDK server that runs until the test ends. */
export async function serve(t, transport) {
  const server = spawn(process.execPath, ["--import", path("../peers/loopback.mjs"), ...SDK, transport]);
  t.after(() => server.kill());
  const [line] = await once(server.stderr, "data");
  return `${/http:\/\/127\.0\.0\.1:\d+/.exec(line)[0]}/${transport === "sse" ? "sse" : "mcp"}`;
}
