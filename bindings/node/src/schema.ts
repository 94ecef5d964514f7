// JSON Schema to TypeBox. The core converts, and says which symbols each node needs;
// they are registered symbols, so TypeBox itself is never loaded.

import { compute } from "./calls.js";
import type { JSONSchema } from "./protocol.js";

/** A JSON Schema that is also a TypeBox 0.34 schema, as `Value.Check` takes it. */
// biome-ignore lint/suspicious/noExplicitAny: only `any` is assignable to TSchema without importing TypeBox's unique symbols
export type TypeBoxSchema = any;

interface Mark {
  /** The position of an earlier mark, from whose node `path` leads to this one. */
  parent: number | null;
  path: (string | number)[];
  kind: string;
  optional: boolean;
  /** Its `anyOf` is for TypeBox only, and stays out of the schema's JSON. */
  hidden: boolean;
}

/** @internal */
export interface MarkedSchema {
  schema: JSONSchema;
  marks: Mark[];
}

const KIND = Symbol.for("TypeBox.Kind");
const OPTIONAL = Symbol.for("TypeBox.Optional");

/** @internal */
export function applyMarks({ schema, marks }: MarkedSchema): TypeBoxSchema {
  const nodes: TypeBoxSchema[] = [];
  for (const { parent, path, kind, optional, hidden } of marks) {
    const node = path.reduce<TypeBoxSchema>(
      (value, key) => value[key],
      parent === null ? schema : nodes[parent],
    );
    nodes.push(node);
    node[KIND] = kind;
    if (optional) node[OPTIONAL] = "Optional";
    if (hidden) Object.defineProperty(node, "anyOf", { enumerable: false });
  }
  return schema;
}

function convert(operation: string, schema: unknown): TypeBoxSchema {
  const marked = compute<MarkedSchema | null>(operation, { schema, typebox: true });
  return marked ? applyMarks(marked) : undefined;
}

/** Converts a schema. The result accepts every value that `schema` accepts. */
export function jsonSchemaToTypeBox(schema: JSONSchema | boolean | undefined): TypeBoxSchema {
  return convert("jsonSchemaToTypeBox", schema);
}

/** A copy of a schema whose objects also accept members that it does not list. */
export function applyPassthrough(schema: JSONSchema): TypeBoxSchema {
  return convert("applyPassthrough", schema);
}

/** {@link jsonSchemaToTypeBox}, then {@link applyPassthrough}. */
export function convertMCPInputSchema(inputSchema: JSONSchema | undefined): TypeBoxSchema {
  return convert("convertMCPInputSchema", inputSchema);
}

/** As {@link convertMCPInputSchema}, but `undefined` for a missing or empty schema. */
export function convertMCPOutputSchema(outputSchema?: JSONSchema): TypeBoxSchema | undefined {
  return convert("convertMCPOutputSchema", outputSchema);
}
