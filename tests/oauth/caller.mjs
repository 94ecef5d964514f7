// Uses the login in a file store: `caller.mjs URL FOLDER` calls a tool for each line of input.
import { createInterface } from "node:readline";
import { MCPClient } from "../../bindings/node/dist/index.mjs";

const [url, storeDir] = process.argv.slice(2);
const client = new MCPClient({ name: "remote", config: { url }, oauth: { storeDir } });
await client.connect();
console.log("connected");
for await (const _ of createInterface({ input: process.stdin })) {
  console.log((await client.callTool("echo", {})).content[0].text);
}
