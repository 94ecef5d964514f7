// Turns a caller's values into the JSON text that the core takes.

import { MCPError, MCPErrorCode, messageOf } from "./errors.js";

/** `JSON.stringify`, with each BigInt written as an exact number. Fails with INVALID_PARAMETERS. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    // A replacer makes every value slower, so it is used only once a BigInt has been met.
    return stringifyBigInts(value);
  }
}

function stringifyBigInts(value: unknown): string {
  const marker = crypto.randomUUID();
  try {
    const text = JSON.stringify(value, (_, member) =>
      typeof member === "bigint" ? `${marker}${member}${marker}` : member,
    );
    return text.replaceAll(`"${marker}`, "").replaceAll(`${marker}"`, "");
  } catch (cause) {
    const message = `the value cannot be written as JSON: ${messageOf(cause)}`;
    throw new MCPError(message, MCPErrorCode.INVALID_PARAMETERS, undefined, { cause });
  }
}

/** JSON would turn `Infinity` into `null`, which asks for the default limit instead of none. */
export function millis<T>(time: T): T | number {
  return time === Number.POSITIVE_INFINITY ? Number.MAX_SAFE_INTEGER : time;
}
