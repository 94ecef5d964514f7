// A timed Node client: `client.mjs ours|sdk1|sdk2|parse (URL | COMMAND [ARGUMENT...])`.
// workers.py describes what it reads and prints.

import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const args = JSON.parse(process.env.BENCH_ARGUMENTS);
const [kind, target, ...rest] = process.argv.slice(2);
const isHttp = target.startsWith("http://");

async function official(Client, Http, Stdio) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(isHttp ? new Http(new URL(target)) : new Stdio({ command: target, args: rest }));
  return { call: (name) => client.callTool({ name, arguments: args }), close: () => client.close() };
}

const clients = {
  async ours() {
    const { MCPClient } = await import("indusagi-mcp");
    const client = new MCPClient({
      name: "bench",
      config: isHttp ? { url: target } : { command: target, args: rest },
    });
    await client.connect();
    return { call: (name) => client.callTool(name, args), close: () => client.disconnect() };
  },
  async sdk1() {
    const load = (name) => import(`@modelcontextprotocol/sdk/client/${name}.js`);
    const Http = isHttp && (await load("streamableHttp")).StreamableHTTPClientTransport;
    return official((await load("index")).Client, Http, (await load("stdio")).StdioClientTransport);
  },
  async sdk2() {
    const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    return official(Client, StreamableHTTPClientTransport, StdioClientTransport);
  },
  /** No client: only JSON.parse of a reply that was fetched once. */
  async parse() {
    const replies = {};
    const call = (name) => {
      const input = replies[name] ?? `${JSON.stringify({ id: 1, method: "tools/call", params: { name } })}\n`;
      replies[name] ??= execFileSync(target, rest, { input, encoding: "utf8", maxBuffer: 2 ** 26 });
      return JSON.parse(replies[name]).result;
    };
    return { call, close() {} };
  },
};

const client = await clients[kind]();
const sizeOf = (result) => (result.content[0]?.text ?? result.structuredContent.rows).length;

async function measure(tool, inFlight, calls) {
  const latencies = new Float64Array(calls);
  let [read, done] = [0, 0];
  const lane = async () => {
    let began = performance.now();
    for (let left = calls / inFlight; left > 0; left--) {
      const result = await client.call(tool);
      const ended = performance.now();
      read += sizeOf(result);
      latencies[done++] = ended - began;
      began = ended;
    }
  };
  const started = performance.now();
  await Promise.all(Array.from({ length: inFlight }, lane));
  const seconds = (performance.now() - started) / 1000;
  return `${seconds} ${read} ${latencies.sort()[Math.floor(calls * 0.99)] / 1000}`;
}

/** In place of each call's time, the longest that a 1 ms timer was kept waiting during it. */
async function stalls(tool, _inFlight, calls) {
  let [read, total] = [0, 0];
  for (let left = calls; left > 0; left--) {
    let [longest, last] = [0, performance.now()];
    const timer = setInterval(() => {
      longest = Math.max(longest, performance.now() - last);
      last = performance.now();
    }, 1);
    read += sizeOf(await client.call(tool));
    await sleep(2);
    clearInterval(timer);
    total += longest;
  }
  return `${total / 1000} ${read}`;
}

const run = process.env.BENCH_STALLS ? stalls : measure;
console.log("ready");
for await (const line of createInterface({ input: process.stdin })) {
  const [tool, inFlight, calls] = line.split(" ");
  console.log(await run(tool, Number(inFlight), Number(calls)));
}
await client.close();
