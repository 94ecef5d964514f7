// A server inside Hono, behind a middleware that notes the user. `mounted.py` does the same in FastAPI.

import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { z } from "zod";
import { MCPServer } from "../../../bindings/node/dist/index.mjs";

const user = new AsyncLocalStorage();
const ended = [];

const server = new MCPServer({ name: "mounted", limits: { maxMessageBytes: 100_000 } })
  .tool("whoami", {}, (_, context) => `${context.headers["x-user"]} ${user.getStore()}`)
  .tool("wait", { input: z.object({ label: z.string() }) }, async ({ label }, context) => {
    context.progress(1);
    await once(context.signal, "abort");
    ended.push(label);
  })
  .tool("cancelled", {}, () => ended.join(" "));
const guarded = new MCPServer({
  name: "guarded",
  http: { token: "sesame", allowedOrigins: ["https://app.example"] },
});

const app = new Hono()
  .use((c, next) => user.run(c.req.header("x-user")?.toUpperCase(), next))
  .all("/mcp", (c) => server.fetch(c.req.raw))
  .mount("/guarded", guarded.fetch);
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}/`),
);
