// Lets the conformance suite start on Node 20. It imports `globSync` from "fs", which came with
// Node 22, for a command that we never run. No check is changed.
import fs from "node:fs";
import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;

if (!fs.globSync) {
  const padded = asModule(`
    export * from "node:fs";
    export const globSync = () => { throw new Error("this command needs Node 22"); };`);
  const hooks = asModule(`
    export function resolve(specifier, context, next) {
      const fromSuite = context.parentURL?.includes("/conformance/dist/");
      if (specifier !== "fs" || !fromSuite) return next(specifier, context);
      return { url: ${JSON.stringify(padded)}, shortCircuit: true };
    }`);
  register(hooks);
}
