// Turns the TypeScript into the package's files: `bundle.mjs [FOLDER]`. The addon must lie beside FOLDER.
// The code goes into one file, since Node takes longer to find and read many modules than to run them.

import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const folder = resolve(process.argv[2] ?? join(here, "dist"));
const require = createRequire(import.meta.url);
const tool = (name) => require.resolve(name, { paths: [here, join(here, "../../tests")] });

rmSync(folder, { recursive: true, force: true });
const tsc = join(dirname(tool("typescript/package.json")), "bin/tsc");
execFileSync(process.execPath, [tsc, "--project", here, "--outDir", folder], { stdio: ["ignore", 2, 2] });

require(tool("esbuild")).buildSync({
  stdin: {
    contents: 'export * as mcp from "./index.js"; export * as interop from "./interop/index.js";',
    resolveDir: join(here, "src"),
  },
  absWorkingDir: here,
  bundle: true,
  platform: "node",
  target: "node20",
  external: ["*.node"],
  outfile: join(folder, "library.js"),
});

// `require` and `import` share one copy. An import of CommonJS would start Node's lexer, which is slow to load.
const library = require(join(folder, "library.js"));
for (const [part, entry, path] of [
  ["mcp", "index", "./library.js"],
  ["interop", "interop/index", "../library.js"],
]) {
  const write = (suffix, ...lines) => writeFileSync(join(folder, entry + suffix), `${lines.join("\n")}\n`);
  const names = Object.keys(library[part]).join(", ");
  write(".js", `const { ${names} } = require("${path}").${part};`, `module.exports = { ${names} };`);
  write(
    ".mjs",
    'import { createRequire } from "node:module";',
    `const library = createRequire(import.meta.url)("${path}").${part};`,
    `export const { ${names} } = library;`,
    "export default library;",
  );
  write(".d.mts", 'export * from "./index.js";', 'export { default } from "./index.js";');
}
