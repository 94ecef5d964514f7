// Config files: loading ours and other hosts', and saving ours.

import { compute } from "./calls.js";
import { environment } from "./environment.js";
import { printLog } from "./log.js";
import type { MCPConnectionOptions, MCPToolOutput } from "./options.js";
import { pathOf } from "./paths.js";

/** One server in a file's object, where the key is its name. */
export interface MCPServerConfigValue {
  command?: string | undefined;
  args?: readonly string[] | undefined;
  env?: Record<string, string> | undefined;
  url?: string | undefined;
  headers?: Record<string, string> | undefined;
  /** Milliseconds. */
  timeout?: number | undefined;
  enabled?: boolean | undefined;
  cwd?: string | undefined;
  /** Any other key of an entry, such as `policy` or `oauth`. */
  [key: string]: unknown;
}

/** One server in a file's list. */
export interface MCPServerConfigEntry extends MCPServerConfigValue {
  name: string;
}

/** A whole config file, as it is saved. */
export interface MCPConfigFile {
  servers: MCPServerConfigEntry[] | Record<string, MCPServerConfigValue>;
  toolOutput?: MCPToolOutput | undefined;
  /** The settings of a shared gateway. Without it, saving keeps those that the file has. */
  gateway?: Record<string, unknown> | undefined;
}

/** What became of one server in a file. */
export interface MCPConfigReportEntry {
  name: string;
  file: string;
  state: "loaded" | "disabled" | "failed";
  /** Variables are expanded, so this may hold secrets. */
  options?: MCPConnectionOptions | undefined;
  /** The same with secrets hidden, for display. */
  masked?: Record<string, unknown> | undefined;
  /** What to ask the user for, so that it can load. */
  missingInputs?: { id: string; description?: string; password: boolean }[] | undefined;
}

/** Something wrong or doubtful in a file. An error cost an entry, or without `server` the file. */
export interface MCPConfigProblem {
  severity: "error" | "warning";
  message: string;
  file: string;
  server?: string | undefined;
  field?: string | undefined;
  line?: number | undefined;
  column?: number | undefined;
}

/** Everything that was read, in the order of the files. */
export interface MCPConfigReport {
  files: string[];
  entries: MCPConfigReportEntry[];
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
