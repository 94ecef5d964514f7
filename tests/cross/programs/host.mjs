// `host.mjs CONFIG`: the main job. It prints what it got as JSON.

import { loadMCPConfig, MCPClientPool } from "indusagi-mcp";

const pool = new MCPClientPool({ servers: loadMCPConfig(process.argv[2]) });
await pool.connectAll();
const text = async (name, args) => (await pool.callTool(name, args)).content[0].text;
const file = await text("files_read_text_file", { path: "hello.txt" });
const echoes = await Promise.all(Array.from({ length: 20 }, (_, n) => text("web_echo", { message: `${n}` })));
await pool.disconnectAll();
console.log(JSON.stringify({ file, echoes }));
