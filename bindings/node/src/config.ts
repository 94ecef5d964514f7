// Config files: loading ours and other hosts', and saving ours.

import { compute } from "./calls.js";
import { environment } from "./environment.js";
import { printLog } from "./log.js";
import type { MCPConnectionOptions, MCPToolOutput } from "./options.js";
import { pathOf } from "./paths.js";

/** One server in a file's object, where the key is its name. */
export interface MCPServerConfigValue {
  /** The program that runs the server. No shell reads it, and it is not split at spaces. */
  command?: string | undefined;
  /** The arguments to start the program with, one word in each item. */
  args?: readonly string[] | undefined;
  /** Environment variables for the program, set over those that it inherits. */
  env?: Record<string, string> | undefined;
  /** The `http://` or `https://` address of the server's endpoint. */
  url?: string | undefined;
  /** HTTP headers to send with every request, such as `Authorization`. */
  headers?: Record<string, string> | undefined;
  /** How many milliseconds a request may go without an answer or progress. The default is 60,000. */
  timeout?: number | undefined;
  /** With `false`, the entry stays in the file but is not loaded. It is on by default. */
  enabled?: boolean | undefined;
  /** The program's working directory. By default it is the caller's. */
  cwd?: string | undefined;
  /** Any other key of an entry, such as `policy` or `oauth`. */
  [key: string]: unknown;
}

/** One server in a file's list. */
export interface MCPServerConfigEntry extends MCPServerConfigValue {
  /** The server's name in errors, logs and tool names. */
  name: string;
}

/** A whole config file, as it is saved. */
export interface MCPConfigFile {
  /** The entries, as a list in which each has a `name`, or keyed by name. */
  servers: MCPServerConfigEntry[] | Record<string, MCPServerConfigValue>;
  /**
   * How much of a result an agent tool shows the model, for entries that do not say. The default is
   * `preview`.
   */
  toolOutput?: MCPToolOutput | undefined;
  /** The settings of a shared gateway. Without it, saving keeps those that the file has. */
  gateway?: Record<string, unknown> | undefined;
}

/** What became of one server in a file. */
export interface MCPConfigReportEntry {
  /** The server's name in its file. */
  name: string;
  /** The path of the file that has this entry. */
  file: string;
  /** Whether the entry can be used, is turned off, or has an error. */
  state: "loaded" | "disabled" | "failed";
  /** A loaded entry's options for a client or a pool. Variables are expanded, so this may hold secrets. */
  options?: MCPConnectionOptions | undefined;
  /** The same options with secrets hidden, for display. */
  masked?: Record<string, unknown> | undefined;
  /** The `inputs` to ask the user for, so that a failed entry can load. */
  missingInputs?: { id: string; description?: string; password: boolean }[] | undefined;
}

/** Something wrong or doubtful in a file. An error cost an entry, or without `server` the file. */
export interface MCPConfigProblem {
  /** An error cost an entry or a whole file, and a warning did not. */
  severity: "error" | "warning";
  /** Says what is wrong. It never quotes an `env` or header value. */
  message: string;
  /** The path of the file that has the problem. */
  file: string;
  /** The entry that has the problem, unless it concerns the whole file. */
  server?: string | undefined;
  /** The key at fault, if there is one. */
  field?: string | undefined;
  /** The line of the file at which the problem is, if that is known. */
  line?: number | undefined;
  /** The position in that line, if it is known. */
  column?: number | undefined;
}

/** Everything that was read, in the order of the files. */
export interface MCPConfigReport {
  /** The paths of the files that were read. */
  files: string[];
  /** Every server that was found, whether or not it loaded. */
  entries: MCPConfigReportEntry[];
  /** The errors and warnings about those files. */
  problems: MCPConfigProblem[];
}

interface LoadOptions {
  /** Values for `${input:id}`. */
  inputs?: Record<string, string> | undefined;
}

/** Reads what `loadMCPConfig` does, and returns every entry and problem instead of printing. */
export function inspectMCPConfig(configPathOrCwd?: string | URL, options?: LoadOptions): MCPConfigReport {
  const params = { path: pathOf(configPathOrCwd), inputs: options?.inputs, ...environment() };
  const report = compute<MCPConfigReport>("inspectMCPConfig", params);
  for (const entry of report.entries) {
    const config = entry.options?.config;
    if (config && "url" in config) config.url = new URL(config.url);
  }
  return report;
}

/**
 * The servers of a file, or of a directory's `.indusvx/mcp.json` and the user's files.
 * Bad content never throws: it is left out and named on stderr.
 */
export function loadMCPConfig(configPathOrCwd?: string | URL, options?: LoadOptions): MCPConnectionOptions[] {
  const { entries, problems } = inspectMCPConfig(configPathOrCwd, options);
  for (const problem of problems) printLog(problem.severity, problem.message);
  return entries.flatMap((entry) => entry.options ?? []);
}

/** `$XDG_CONFIG_HOME/indusvx/mcp.json`, under `~/.config` if that is unset or empty. */
export function getUserConfigPath(): string {
  return compute("getUserConfigPath", environment());
}

/** `.indusvx/mcp.json` in `cwd`, or in the working directory. */
export function getProjectConfigPath(cwd?: string | URL): string {
  return compute("getProjectConfigPath", { cwd: pathOf(cwd) });
}

/** Creates the directory of `getUserConfigPath()`, and returns it. */
export function ensureUserConfigDir(): string {
  return compute("ensureUserConfigDir", environment());
}

/** Creates the directory of `getProjectConfigPath(cwd)`, and returns it. */
export function ensureProjectConfigDir(cwd?: string | URL): string {
  return compute("ensureProjectConfigDir", { cwd: pathOf(cwd) });
}

/** Replaces the file atomically, readable by its owner alone. `${NAME}` is written as given. */
export function saveConfig(path: string | URL, config: MCPConfigFile): void {
  compute("saveConfig", { path: pathOf(path), config });
}

/** `saveConfig` to `getUserConfigPath()`. */
export function saveUserConfig(config: MCPConfigFile): void {
  compute("saveUserConfig", { config, ...environment() });
}

/** `saveConfig` to `getProjectConfigPath(cwd)`. */
export function saveProjectConfig(config: MCPConfigFile, cwd?: string | URL): void {
  compute("saveProjectConfig", { config, cwd: pathOf(cwd) });
}

/** A config with no servers. */
export function createDefaultConfig(): MCPConfigFile {
  return compute("createDefaultConfig");
}

/** A config to start from. */
export const EXAMPLE_CONFIG: MCPConfigFile = compute("exampleConfig");
