// Finds and loads the Rust addon. It lies in this package if that was built for one platform, and otherwise in
// the optional package for this platform. No path is a literal, so a bundler leaves the addon where it is.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Parts } from "./parts.js";

/** The addon's functions. A failure is thrown as an Error whose message is the error's JSON. */
interface Addon {
  start(wake: () => void): void;
  create(kind: string, options: string): number;
  own(handle: number): void;
  close(handle: number): void;
  call(target: number, operation: string, params: string): string;
  submit(target: number, operation: string, params: string): number;
  cancel(call: number): void;
  take(most: number, linger: boolean, wantsText: boolean): [string, ...(string | Parts)[]] | null;
  command(words: string[]): number;
}

/** What to tell someone whose bundle cannot reach this package. bundle.mjs defines it. */
declare const BUNDLED: string;

const PLATFORM = `${process.platform}-${process.arch}`;

/** This package's manifest. A package can name itself, and a bundle finds the installed one. */
function manifest(): string {
  try {
    return createRequire(__filename).resolve("indusagi-mcp/package.json");
  } catch (cause) {
    throw new Error(BUNDLED, { cause });
  }
}

/** Making a report takes tens of milliseconds, so only a failure asks which C library this is. */
function platformName(): string {
  if (process.platform !== "linux") return PLATFORM;
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return `${PLATFORM}-${header.glibcVersionRuntime ? "gnu" : "musl"}`;
}

function load(): Addon {
  const home = manifest();
  const from = createRequire(home);
  const own = join(dirname(home), "bindings/node/indusagi_mcp.node");
  const endings = process.platform === "linux" ? ["-gnu", "-musl"] : [""];
  const reasons: string[] = [];
  for (const name of existsSync(own) ? [own] : endings.map((end) => `indusagi-mcp-${PLATFORM}${end}`)) {
    try {
      return from(name);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code !== "MODULE_NOT_FOUND") reasons.push(`\n${name}: ${message}`);
    }
  }
  const name = `indusagi-mcp-${platformName()}`;
  const remedy = from(home).optionalDependencies?.[name]
    ? `Install its optional dependency ${name}, or build`
    : "Build";
  throw new Error(
    `indusagi-mcp has no addon that loads on ${platformName()}. ${remedy} it from source, with Rust and a C ` +
      `compiler: npm install git+URL, where URL is the project's repository.${reasons.join("")}`,
  );
}

export const addon: Addon = load();
