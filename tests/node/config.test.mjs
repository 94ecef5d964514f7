import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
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

test("a worker's own variables fill a config, find the user's file, and reach a child", async () => {
  const config = { command: "sh", args: ["-c", 'echo "$FROM_WORKER/$FROM_MAIN" >&2; exit 1'] };
  process.env.FROM_MAIN = "main";
  mcp.saveConfig(join(home, "other/.config/indusvx/mcp.json"), {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: a config's variable
    servers: { s: { ...config, displayName: "${FROM_WORKER}" } },
  });
  const program = `
    const { parentPort, workerData } = require("node:worker_threads");
    import(workerData.module).then(async (mcp) => {
      const servers = mcp.loadMCPConfig(workerData.home);
      const said = [await new mcp.MCPClient(servers[0]).connect().catch((error) => error.message)];
      const pool = new mcp.MCPClientPool({ servers: [], logger: (entry) => said.push(entry.message) });
      const watch = pool.watchConfig(workerData.home);
      await pool.connectAll();
      watch.close();
      parentPort.postMessage([servers[0].displayName, mcp.getUserConfigPath(), said]);
    });`;
  const worker = new Worker(program, {
    eval: true,
    env: { PATH: process.env.PATH, HOME: join(home, "other"), FROM_WORKER: "worker" },
    workerData: { home, module: new URL("../../bindings/node/dist/index.mjs", import.meta.url).href },
  });
  const [[name, path, said]] = await once(worker, "message");
  await worker.terminate();
  assert.deepEqual([name, path], ["worker", join(home, "other/.config/indusvx/mcp.json")]);
  assert.match(said[0], /worker\/(?!main)/);
  assert.match(said.slice(1).join(), /worker\/(?!main)/);
});
