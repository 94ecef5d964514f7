// Packs for npm: `npm.mjs PLATFORM ADDON`, where PLATFORM is a name in ./platforms, or `host`.
//
// dist/npm gets what a registry serves: the main package, and the platform's package, which holds only ADDON.
// If the platform is this machine's, dist also gets the two as one tarball, which installs with no registry.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const libc = () => (process.report.getReport().header.glibcVersionRuntime ? "gnu" : "musl");
const host = [process.platform, process.arch, ...(process.platform === "linux" ? [libc()] : [])].join("-");
const platform = process.argv[2] === "host" ? host : process.argv[2];
const addon = process.argv[3];

const [os, cpu, abi] = platform.split("-");
const restriction = { os: [os], cpu: [cpu], libc: abi && [abi === "gnu" ? "glibc" : abi] };
const { scripts, devDependencies, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
const { name, version, license, engines } = manifest;
const platforms = readFileSync("packaging/platforms", "utf8").match(/(?<=^\w\S+ +)\S+/gm);

/** `files` maps each path in the package to its source. */
function pack(destination, fields, files) {
  const stage = "build/stage/npm";
  rmSync(stage, { recursive: true, force: true });
  for (const file of readdirSync(".").filter((file) => file.startsWith("LICENSE-"))) files[file] = file;
  for (const [path, source] of Object.entries(files)) cpSync(source, join(stage, path), { recursive: true });
  writeFileSync(join(stage, "package.json"), `${JSON.stringify(fields, null, 2)}\n`);
  mkdirSync(destination, { recursive: true });
  execFileSync("npm", ["pack", "--silent", `./${stage}`, "--pack-destination", destination], {
    stdio: "inherit",
  });
}

const code = { "README.md": "README.md", "bindings/node/dist": "build/stage/node" };
execFileSync(process.execPath, ["bindings/node/bundle.mjs", "build/stage/node"], { stdio: "inherit" });

const optionalDependencies = Object.fromEntries(platforms.map((each) => [`${name}-${each}`, version]));
pack("dist/npm", { ...manifest, optionalDependencies }, { ...code });

const main = "indusagi_mcp.node";
const description = `The engine of ${name} for ${platform}`;
pack(
  "dist/npm",
  { name: `${name}-${platform}`, version, description, license, engines, main, ...restriction },
  { [main]: addon },
);

if (platform === host)
  pack("dist", { ...manifest, ...restriction }, { ...code, [`bindings/node/${main}`]: addon });
