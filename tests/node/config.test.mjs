import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import * as mcp from "../../bindings/node/dist/index.mjs";

let home;

beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), "home-"));
  Object.assign(process.env, { HOME: home, XDG_CONFIG_HOME: "", INDUSAGI_DEBUG: "" });
});

afterEach(() => rmSync(home, { recursive: true }));

test("what is saved is found again, and a url is a URL", () => {
  const config = { servers: [{ name: "remote", url: "http://127.0.0.1:1/mcp", timeout: undefined }] };
  mcp.saveProjectConfig(config, home);
  mcp.saveUserConfig(mcp.EXAMPLE_CONFIG);
  const [remote, ...users] = mcp.loadMCPConfig(home);
  assert.deepEqual(remote, { name: "remote", config: { url: new URL("http://127.0.0.1:1/mcp") } });
  assert.deepEqual(
    users.map((server) => server.name),
    ["filesystem", "github"],
  );
  assert.equal(readFileSync(mcp.getProjectConfigPath(home), "utf8"), JSON.stringify(config, null, 2));
  assert.throws(() => mcp.saveUserConfig({ servers: users }), { code: "CONFIG_ERROR" });
});

test("the directories are made where the paths say", () => {
  assert.equal(join(mcp.ensureUserConfigDir(), "mcp.json"), mcp.getUserConfigPath());
  assert.equal(mcp.ensureProjectConfigDir(home), join(home, ".indusvx"));
  assert.ok(existsSync(join(home, ".config/indusvx")) && existsSync(join(home, ".indusvx")));
  assert.deepEqual(mcp.createDefaultConfig(), { servers: [] });
});

test("bad content is printed by load, and only returned by inspect", (t) => {
  const printed = t.mock.method(console, "error", () => {});
  const file = pathToFileURL(join(home, "mcp.json"));
  writeFileSync(file, '{\n  "servers": [,]\n}');
  const [problem] = mcp.inspectMCPConfig(file).problems;
  assert.deepEqual([problem.severity, problem.line, printed.mock.callCount()], ["error", 2, 0]);
  assert.deepEqual(mcp.loadMCPConfig(file), []);
  assert.deepEqual(
    printed.mock.calls.map((call) => call.arguments),
    [[`[MCP:ERROR] ${problem.message}`]],
  );
});
