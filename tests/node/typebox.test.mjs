// Converted schemas, as TypeBox itself reads them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Kind, KindGuard, Type } from "@sinclair/typebox";
import { TypeCompiler } from "@sinclair/typebox/compiler";
import { Value } from "@sinclair/typebox/value";
import { mcp } from "./facade-peers.mjs";

const { applyPassthrough, convertMCPInputSchema, convertMCPOutputSchema, jsonSchemaToTypeBox } = mcp;

const [string, integer] = [{ type: "string" }, { type: "integer" }];
const object = (properties, more) => ({ type: "object", properties, ...more });
const tree = object({ size: integer, children: { type: "array", items: { $ref: "#/$defs/Tree" } } });

/** Each has a schema, values that it accepts, and values that it rejects. */
const CASES = {
  "required and optional members": [
    object({ a: string, b: integer }, { required: ["a"] }),
    [{ a: "" }, { a: "", z: 1 }],
    [{}, { a: "", b: 0.5 }],
  ],
  "a type list": [
    { type: ["object", "null"], properties: { a: { type: ["string", "null"] } } },
    [null, { a: null }, { a: "" }],
    [1, { a: 1 }],
  ],
  "members with no type": [{ properties: { a: string } }, [1, [], { a: "" }], [{ a: 1 }]],
  "an enum": [{ enum: ["a", 1, null] }, ["a", 1, null], ["b"]],
  "a compound constant": [{ const: { a: [1] } }, [{ a: [1] }], []],
  "a union": [{ oneOf: [string, integer] }, ["", 1], [null]],
  "an intersection": [
    { allOf: [object({ a: string }), object({ b: integer })] },
    [{ a: "", b: 1 }],
    [{ b: "" }],
  ],
  "a map": [object({}, { additionalProperties: integer }), [{ a: 1 }], [{ a: "" }]],
  "patterned members": [
    object({}, { patternProperties: { "^s": string }, additionalProperties: integer }),
    [{ s: "", n: 1 }],
    [1],
  ],
  "a member that every object inherits": [object({ constructor: string, a: string }), [{}], [{ a: 1 }]],
  "a tuple": [{ type: "array", items: [string, integer] }, [[], ["a", 1], ["a", 1, 2]], [[1, "a"], {}]],
  "a closed tuple": [
    { type: "array", prefixItems: [string], minItems: 1, maxItems: 1 },
    [["a"]],
    [[], [1], ["a", "b"]],
  ],
  "a format that nobody registered": [{ ...string, format: "uri" }, ["a:b"], [1]],
  "a length in characters": [{ ...string, maxLength: 2 }, ["ab", "😀😀"], ["abc", "😀😀😀"]],
  "a pattern": [{ ...string, pattern: "^a.$" }, ["ab", "a😀"], ["ba"]],
  "a Unicode pattern": [{ ...string, pattern: "^\\p{L}+$" }, ["é"], [1]],
  "a fractional step": [{ type: "number", multipleOf: 0.01, maximum: 1 }, [0.07], [2]],
  "boolean subschemas": [object({ a: true, b: false }), [{ a: 1 }], [{ b: 1 }]],
  "a recursive reference": [
    { $ref: "#/$defs/Tree", $defs: { Tree: tree } },
    [{ children: [{ size: 1 }] }],
    [{ size: "" }],
  ],
};

for (const [name, [schema, accepted, rejected]] of Object.entries(CASES)) {
  test(`TypeBox checks ${name}`, () => {
    for (const converted of [jsonSchemaToTypeBox(schema), convertMCPInputSchema(schema)]) {
      for (const check of [
        (value) => Value.Check(converted, value),
        (value) => TypeCompiler.Compile(converted).Check(value),
      ]) {
        assert.deepEqual(accepted.filter(check), accepted);
        assert.deepEqual(rejected.filter(check), []);
      }
    }
  });
}

test("what only TypeBox needs stays out of the JSON", () => {
  const schema = object({ a: { type: ["string", "null"], format: "uri" }, b: integer }, { required: ["b"] });
  const converted = jsonSchemaToTypeBox(schema);
  assert.deepEqual(JSON.parse(JSON.stringify(converted)), schema);
  assert.deepEqual([converted[Kind], converted.properties.b[Kind]], ["Object", "Integer"]);
  assert.deepEqual(Object.values(converted.properties).map(KindGuard.IsOptional), [true, false]);
});

test("passthrough opens a copy of a TypeBox schema", () => {
  const closed = Type.Object({ a: Type.Object({}, { additionalProperties: false }) });
  assert.deepEqual(
    [closed, applyPassthrough(closed)].map((schema) => Value.Check(schema, { a: { z: 1 } })),
    [false, true],
  );
  assert.deepEqual([convertMCPOutputSchema(), convertMCPOutputSchema({})], [undefined, undefined]);
});
