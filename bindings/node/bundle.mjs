// Turns the TypeScript into the package's files: `bundle.mjs [FOLDER]`.
// The code goes into one file, since Node takes longer to find and read many modules than to run them.

import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const folder = resolve(process.argv[2] ?? join(here, "dist"));
const require = createRequire(import.meta.url);
const tool = (name) => require.resolve(name, { paths: [here, join(here, "../../tests")] });

rmSync(folder, { recursive: true, force: true });
const tsc = join(dirname(tool("typescript/package.json")), "bin/tsc");
// `make lint` checks the types. That takes the frameworks, which a build must not need.
execFileSync(process.execPath, [tsc, "--project", here, "--outDir", folder, "--noCheck"], {
  stdio: ["ignore", 2, 2],
});

const BUNDLED = JSON.stringify(
  "indusagi-mcp has a native addon, so it cannot be bundled. Mark it as external (for esbuild, " +
    "--external:indusagi-mcp, or the alias that you import it by), and install it beside the bundle.",
);
const esbuild = require(tool("esbuild"));
const options = {
  absWorkingDir: here,
  bundle: true,
  platform: "node",
  target: "node20",
  define: { BUNDLED },
};

esbuild.buildSync({
  ...options,
  stdin: {
    contents: 'export * as mcp from "./index.js"; export * as interop from "./interop/index.js";',
    resolveDir: join(here, "src"),
  },
  // In a bundle that is an ES module, the first `require` would fail with no word of this package.
  banner: { js: `"use strict";\nif (typeof __filename === "undefined") throw new Error(${BUNDLED});` },
  outfile: join(folder, "library.js"),
});
esbuild.buildSync({
  ...options,
  entryPoints: ["src/command.ts"],
  banner: { js: "#!/usr/bin/env node" },
  outfile: join(folder, "command.js"),
});

// `require` and `import` share one copy. An import of CommonJS would start Node's lexer, which is slow to load.
// The ES module asks for the package by name, which works from inside a bundle too.
for (const [part, entry, path] of [
  ["mcp", "index", "./library.js"],
  ["interop", "interop/index", "../library.js"],
]) {
  const write = (suffix, ...lines) => writeFileSync(join(folder, entry + suffix), `${lines.join("\n")}\n`);
  const listing = { entryPoints: [`src/${entry}.ts`], format: "esm", metafile: true, write: false };
  const [{ exports }] = Object.values(esbuild.buildSync({ ...options, ...listing }).metafile.outputs);
  const names = exports.join(", ");
  write(".js", `const { ${names} } = require("${path}").${part};`, `module.exports = { ${names} };`);
  write(
    ".mjs",
    'import { createRequire } from "node:module";',
    "const load = createRequire(import.meta.url ?? __filename);",
    "let path;",
    `try { path = load.resolve("indusagi-mcp/${part}"); } catch (cause) { throw new Error(${BUNDLED}, { cause }); }`,
    "const library = load(path);",
    `export const { ${names} } = library;`,
    "export default library;",
  );
  write(".d.mts", 'export * from "./index.js";', 'export { default } from "./index.js";');
}

// Each adapter comes in both forms, so that it loads the same copy of its framework as its caller does.
for (const name of ["ai", "langchain", "openai-agents"]) {
  const entry = join(folder, "frameworks", name);
  for (const format of ["cjs", "esm"]) {
    require(tool("esbuild")).buildSync({
      entryPoints: [join(here, "src/frameworks", `${name}.ts`)],
      absWorkingDir: here,
      bundle: true,
      platform: "node",
      target: "node20",
      format,
      tsconfigRaw: {},
      packages: "external",
      external: ["../index.js"],
      supported: { "dynamic-import": format === "esm" },
      outfile: entry + (format === "esm" ? ".mjs" : ".js"),
    });
  }
  copyFileSync(`${entry}.d.ts`, `${entry}.d.mts`);
}
