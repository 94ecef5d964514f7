// Builds the addon and the JavaScript. npm runs it when installing from git, and before packing.

import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const root = resolve(here, "../..");
const run = (command, ...args) => execFileSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] });

const profile = process.env.INDUSAGI_MCP_PROFILE || "release";
const folder = profile === "dev" ? "debug" : profile;
run("cargo", "build", "--profile", profile, "--locked", "--package", "indusagi-mcp-node");
const NAMES = { darwin: "libindusagi_mcp_node.dylib", win32: "indusagi_mcp_node.dll" };
const library = NAMES[process.platform] ?? "libindusagi_mcp_node.so";
const addon = join(here, "indusagi_mcp.node");
// A process may have the old one mapped.
rmSync(addon, { force: true });
copyFileSync(resolve(root, process.env.CARGO_TARGET_DIR ?? "target", folder, library), addon);

run(process.execPath, join(here, "bundle.mjs"));
