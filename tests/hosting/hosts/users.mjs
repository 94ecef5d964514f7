// A server in Hono with the options that it is given, whose tool `who` returns the caller: `users.mjs OPTIONS HTTP_OPTIONS`.

import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { MCPServer } from "../../../bindings/node/dist/index.mjs";

const [options, { port }] = process.argv.slice(2).map((text) => JSON.parse(text));
const server = new MCPServer(options).tool("who", {}, (_, { user }) => ({ user }));
const app = new Hono().all("/mcp", (c) => server.fetch(c.req.raw));
serve({ fetch: app.fetch, hostname: "127.0.0.1", port }, () => console.log(`http://127.0.0.1:${port}/`));
