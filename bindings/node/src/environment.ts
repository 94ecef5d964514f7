// A worker's `process.env` is its own, and the core sees only that of the process.

import { isMainThread } from "node:worker_threads";

/** The member that tells the core of this thread's variables, where they may differ. */
export function environment(): { processEnv?: NodeJS.ProcessEnv } {
  return isMainThread ? {} : { processEnv: { ...process.env } };
}
