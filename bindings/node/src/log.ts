// Where log messages go: to the caller's logger, else to stderr. Nothing is ever written to stdout.

import { messageOf } from "./errors.js";
import type { MCPLoggingLevel } from "./protocol.js";

/** A message from the client or from its server. */
export interface MCPLogMessage {
  /** How severe the message is. */
  level: MCPLoggingLevel;
  /** The text, after `[serverName] `. */
  message: string;
  /** When the client logged it. */
  timestamp: Date;
  /** The server that it comes from or concerns. */
  serverName: string;
  /** More facts for a program, if there are any. */
  details?: Record<string, unknown>;
}

/** Receives log messages of every level. */
export type MCPLogHandler = (message: MCPLogMessage) => unknown;

interface LogEvent {
  serverName: string;
  params: Pick<MCPLogMessage, "level" | "message" | "details">;
}

const ALWAYS_SHOWN: ReadonlySet<MCPLoggingLevel> = new Set(["error", "critical", "alert", "emergency"]);

/** @internal Errors are always shown, and the rest under INDUSAGI_DEBUG. */
export function printLog(level: MCPLoggingLevel, message: string): void {
  if (ALWAYS_SHOWN.has(level) || process.env.INDUSAGI_DEBUG) {
    console.error(`[MCP:${level.toUpperCase()}] ${message}`);
  }
}

/** @internal Returns what the logger does, so that the caller sees a rejection. */
export function logEvent({ serverName, params }: LogEvent, logger?: MCPLogHandler): unknown {
  const { level, message } = params;
  if (!logger) return printLog(level, message);
  return logger({ level, message, timestamp: new Date(), serverName, details: params.details ?? undefined });
}

/** @internal Runs a callback that nobody awaits. Its failure is printed, and goes no further. */
export function guarded(description: string, callback: () => unknown): void {
  const report = (thrown: unknown) => printLog("error", `${description} failed: ${messageOf(thrown)}`);
  try {
    const result = callback();
    if (result instanceof Promise) result.catch(report);
  } catch (thrown) {
    report(thrown);
  }
}
