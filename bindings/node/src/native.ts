// Loads the Rust addon. Only calls.ts uses it.

/** The addon's functions. A failure is thrown as an Error whose message is the error's JSON. */
interface Addon {
  start(wake: () => void): void;
  create(kind: string, options: string): number;
  own(handle: number): void;
  close(handle: number): void;
  call(target: number, operation: string, params: string): string;
  submit(target: number, operation: string, params: string): number;
  cancel(call: number): void;
  take(most: number, linger: boolean): unknown[];
}

export const addon: Addon = require("../indusagi_mcp.node");
