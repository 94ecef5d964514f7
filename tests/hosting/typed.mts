// `server.tool` as tsc sees it. It is checked, and not run.

import { z } from "zod";
import { MCPServer } from "../../bindings/node/dist/index.mjs";

const server = new MCPServer({ name: "typed" });
const input = z.object({ size: z.string().transform((text) => text.length), more: z.number().default(1) });
const output = z.object({
  kind: z.enum(["a", "b"]),
  count: z.number().default(1),
  tags: z.array(z.string()),
});

server.tool("fits", { input, output }, async ({ size, more }, context) => {
  context.progress(size + more);
  return size ? { kind: "a", tags: ["one"] } : { kind: "b", count: 2, tags: [] };
});
server.tool("anything", { input }, ({ size }) => (size ? "text" : Promise.resolve({ content: [] })));
server.tool("nothing", {}, () => {});
// @ts-expect-error: there is no such kind.
server.tool("wrong", { output }, () => ({ kind: "c", tags: [] }));
// @ts-expect-error: the tags are missing.
server.tool("lacking", { output }, () => ({ kind: "a" }));
// @ts-expect-error: the transform has made it a number.
server.tool("misread", { input }, ({ size }) => size.toUpperCase());
