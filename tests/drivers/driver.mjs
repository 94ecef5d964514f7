// The Node API behind the line protocol of README.md.

import { createInterface } from "node:readline";
import * as mcp from "../../bindings/node/dist/index.mjs";

/** Each method's parameters before its options, by their names in the protocol. */
const POSITIONAL = {
  callTool: ["name", "arguments"],
  startTask: ["name", "arguments"],
  getTask: ["taskId"],
  getTaskResult: ["taskId"],
  cancelTask: ["taskId"],
  getPrompt: ["name", "arguments"],
  readResource: ["uri"],
  getSkill: ["uri"],
  readSkill: ["skill", "path"],
  subscribeResource: ["uri"],
  unsubscribeResource: ["uri"],
  complete: ["ref", "argument", "context"],
  request: ["method", "params"],
  setRoots: ["roots"],
  removeServer: ["name"],
  reload: ["servers"],
  getTools: ["format"],
};
const HANDLERS = {
  log: "logger",
  progress: "onProgress",
  elicitation: "onElicitation",
  sampling: "onSampling",
  embed: "embed",
};
const SETTERS = {
  resourceUpdated: "setResourceUpdatedHandler",
  toolListChanged: "setToolListChangedHandler",
  resourceListChanged: "setResourceListChangedHandler",
  promptListChanged: "setPromptListChangedHandler",
};

let lastNumber = 0;
const objects = new Map();
const calls = new Map();
const requests = new Map();

const say = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
const teller = (source, type) => (params) => say({ source, told: { type, params: params ?? {} } });

const asker =
  (source, type) =>
  (params, { signal }) => {
    const request = ++lastNumber;
    signal.addEventListener("abort", () => say({ withdrawn: request }));
    say({ source, request, asked: { type, params } });
    return new Promise((resolve, reject) => {
      requests.set(request, ({ result, error }) =>
        error ? reject(new Error(error.message)) : resolve(result),
      );
    });
  };

/** Each kind of event goes to its own handler if the options ask for one, and else to `onEvent`. */
function withHandlers(source, { handles = [], ...options }, bySetter = []) {
  for (const type of options.enableProgressTracking ? [...handles, "progress"] : handles) {
    if (type in HANDLERS)
      options[HANDLERS[type]] = (["log", "progress"].includes(type) ? teller : asker)(source, type);
  }
  const { embed } = options;
  if (embed) options.embed = (texts) => embed({ texts }, new AbortController());
  const taken = ["progress", ...bySetter, ...handles];
  const onEvent = ({ type, params }) => taken.includes(type) || teller(source, type)(params);
  return { ...options, onEvent, handles: handles.filter((type) => !(type in HANDLERS)) };
}

function keep(create) {
  const handle = ++lastNumber;
  objects.set(handle, create(handle));
  return { handle };
}

function newClient(source, options) {
  const client = new mcp.MCPClient(withHandlers(source, options, Object.keys(SETTERS)));
  for (const [type, setter] of Object.entries(SETTERS)) client[setter](teller(source, type));
  return client;
}

async function run(source, operation, params, signal) {
  const target = objects.get(source);
  switch (operation) {
    case "newClient":
      return keep((handle) => newClient(handle, params));
    case "newPool":
      return keep((handle) => new mcp.MCPClientPool(withHandlers(handle, params)));
    case "loadMCPConfig":
      return mcp.loadMCPConfig(params.path);
    case "getClient":
      return target.getClient(params.name) && keep(() => target.getClient(params.name));
    case "isConnected":
      return params.name ? target.isConnected(params.name) : target.connected;
    case "getState": {
      const { state, protocolVersion, serverInfo, capabilities, instructions } = target;
      return { state, protocolVersion, serverInfo, capabilities, instructions };
    }
    case "addServer":
      return target.addServer(params);
    case "getTools":
      return target.getTools(params.format, params);
    case "searchTools":
      return target.searchTools(params.query, params);
  }
  const { timeout, maxTotalTimeout, headers, meta, progress, raw, ttl } = params;
  const onProgress = progress ? teller(source, "progress") : undefined;
  const positional = (POSITIONAL[operation] ?? []).map((name) => params[name]);
  return target[operation](...positional, {
    signal,
    timeout,
    maxTotalTimeout,
    headers,
    meta,
    ttl,
    onProgress,
    raw,
  });
}

async function call(id, source, operation, params) {
  const controller = new AbortController();
  calls.set(id, controller);
  try {
    say({ id, result: (await run(source, operation, params, controller.signal)) ?? null });
  } catch (thrown) {
    const code = thrown === controller.signal.reason ? "CANCELLED" : thrown.name;
    say({ id, error: mcp.isMCPError(thrown) ? thrown : { code, message: thrown.stack } });
  }
  calls.delete(id);
}

for await (const line of createInterface({ input: process.stdin })) {
  const [head, id, target, operation] = line.match(/^(\d+) (\d+) (\w+) /);
  const params = JSON.parse(line.slice(head.length));
  if (operation === "cancel") calls.get(Number(target))?.abort();
  else if (operation === "respond") {
    requests.get(Number(target))?.(params);
    requests.delete(Number(target));
  } else call(Number(id), Number(target), operation, params);
}
process.stdout.write("", () => process.exit());
