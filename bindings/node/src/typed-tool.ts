// Makes a tool of a function and Standard Schemas, such as zod's. The schema's own library checks the
// arguments, so that its defaults, transforms and refinements apply.

import { MCPError, MCPErrorCode, messageOf } from "./errors.js";
import type { Run } from "./hosted.js";
import type { MCPRequestContext } from "./request-context.js";

interface Issue {
  /** Says why the value does not fit. */
  readonly message: string;
  /** The keys that lead to the value at fault. */
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };
type Side = "input" | "output";

/** A Standard Schema that can give its JSON Schema, as those of zod 4 and ArkType can. */
export interface MCPStandardSchema<Input = unknown, Output = Input> {
  /** The Standard Schema interface, through which values are checked and the JSON Schema is read. */
  readonly "~standard": {
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly jsonSchema: Record<Side, (options: { target: "draft-2020-12" }) => Record<string, unknown>>;
  };
}

/** What `server.tool` says about a tool. */
export interface MCPToolOptions<Args = unknown, Result = unknown> {
  /** A name to show to people. */
  title?: string | undefined;
  /** Tells a model what the tool does and when to use it. */
  description?: string | undefined;
  /** An object's schema. The function gets what it makes of the arguments. */
  input?: MCPStandardSchema<unknown, Args> | undefined;
  /** With this, the function returns data, which clients get as a structured result. */
  output?: MCPStandardSchema<Result, unknown> | undefined;
  /** Hints about how the tool behaves, such as `readOnlyHint`. They are the server's own claims. */
  annotations?: object | undefined;
  /** Images that a user interface may show for the tool, each with a `src`. */
  icons?: readonly object[] | undefined;
  /** Runs it as a task for clients that take one. `required` refuses those that could and do not. */
  taskSupport?: "optional" | "required" | "forbidden" | undefined;
}

type Frozen<T> = T extends object ? { readonly [Key in keyof T]: Frozen<T[Key]> } : T;

/** What a function may return for a result. It is read as `const`, or a literal would not fit an enum. */
export type Giving<Result> = Frozen<Result> | Promise<Frozen<Result>>;

/** @internal The protocol's definition of the tool, and its handler. */
export function typedTool<Args, Result>(
  name: string,
  options: MCPToolOptions<Args, Result>,
  run: (args: Args, context: MCPRequestContext) => unknown,
): [definition: object, handler: Run] {
  const { input, output, title, description, annotations, icons, taskSupport, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown) throw unusable(name, `"${unknown}" is not an option; its schemas are input and output`);
  const inputSchema = jsonSchema(name, input, "input");
  const outputSchema = jsonSchema(name, output, "output");

  const handler: Run = async (given, context) => {
    const args: Checked<unknown> = (await input?.["~standard"].validate(given)) ?? { value: given };
    if (args.issues) {
      return { content: [`Invalid arguments for tool ${name}: ${describe(args.issues)}`], isError: true };
    }
    const returned = await run(args.value as Args, context as MCPRequestContext);
    if (!output) return returned ?? { content: [] };
    const result = await output["~standard"].validate(returned);
    if (result.issues)
      throw new Error(`the tool's result does not fit its output schema: ${describe(result.issues)}`);
    // The data may have a field named `content`.
    return typeof result.value === "object" && result.value
      ? { structuredContent: result.value }
      : result.value;
  };
  const checksArguments = input !== undefined;
  return [
    { name, title, description, annotations, icons, taskSupport, inputSchema, outputSchema, checksArguments },
    handler,
  ];
}

/** A client sends what goes into the input schema, and gets what comes out of the output schema. */
function jsonSchema(name: string, schema: MCPStandardSchema | undefined, side: Side): object | undefined {
  if (schema === undefined) return undefined;
  const converter = schema?.["~standard"]?.jsonSchema;
  if (!converter) {
    const wanted = "a Standard Schema that has a JSON Schema, such as z.object({ … }) of zod 4.2 or later";
    throw unusable(name, `${side} must be ${wanted}; addTool takes plain JSON Schema`);
  }
  try {
    return converter[side]({ target: "draft-2020-12" });
  } catch (thrown) {
    throw unusable(name, `its ${side} has no JSON Schema: ${messageOf(thrown)}`);
  }
}

/** A few, since a long array may have an issue in every item. */
function describe(issues: readonly Issue[]): string {
  const described = issues.slice(0, 10).map(({ message, path = [] }) => {
    const field = Array.from(path, (step) => String(typeof step === "object" ? step.key : step)).join("/");
    return field ? `${field}: ${message}` : message;
  });
  return described.join("; ");
}

function unusable(name: string, problem: string): MCPError {
  return new MCPError(`cannot add tool ${JSON.stringify(name)}: ${problem}`, MCPErrorCode.CONFIG_ERROR);
}
