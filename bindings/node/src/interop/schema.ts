// Schemas as a tool box describes them.

import { compute } from "../calls.js";
import type { JSONSchema } from "../protocol.js";

/** A copy without annotations and with local `$ref`s inlined. It accepts every value that `schema` accepts. */
export function normalizeSchema(schema: unknown): JSONSchema {
  return compute("normalizeSchema", { schema });
}
