// Paths as the core takes them.

import { fileURLToPath } from "node:url";

export function pathOf(path: string | URL | undefined): string | undefined {
  return path instanceof URL ? fileURLToPath(path) : path;
}
