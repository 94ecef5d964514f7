// Puts the core's spans into OpenTelemetry. The core names them and chooses their attributes.
// Every copy of @opentelemetry/api 1.x shares one global registry, so this module imports none.

import { isMCPError } from "./errors.js";

/** An object of the core, or 0 for its functions. */
interface Target {
  now<T>(operation: string, params?: unknown): T;
}

type Carrier = Record<string, string>;

interface Context {
  getValue(key: symbol): Span | undefined;
}

interface Span {
  spanContext(): { spanId: string };
  updateName(name: string): void;
  setAttributes(attributes: object): void;
  setStatus(status: { code: number; message?: string | undefined }): void;
  end(time?: number): void;
}

interface Tracer {
  startActiveSpan<T>(name: string, options: object, run: (span: Span) => T): T;
  startActiveSpan<T>(name: string, options: object, parent: Context | undefined, run: (span: Span) => T): T;
}

/** What a program has set up. It may have left out any part. */
interface Registry {
  trace?: { getTracer(name: string): Tracer };
  context?: { active(): Context };
  propagation?: {
    inject(context: Context, carrier: Carrier, setter: typeof FIELDS): void;
    extract(context: Context, carrier: Carrier, getter: typeof FIELDS): Context;
  };
}

/** A span as the core describes it. Times are microseconds since 1970. */
export interface Described {
  id: number;
  name: string;
  attributes: object;
  context: Carrier;
  error?: { message?: string };
  startTime: number;
  endTime?: number;
}

const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const CURRENT_SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const [SERVER, CLIENT, ERROR] = [1, 2, 2];
const FIELDS = {
  keys: (carrier: Carrier) => Object.keys(carrier),
  get: (carrier: Carrier, key: string) => carrier[key],
  set: (carrier: Carrier, key: string, value: string) => Reflect.set(carrier, key, value),
};

const globals = globalThis as { [REGISTRY]?: Registry };
/** The operations that have turned out to make no request. */
const untraced = new Set<string>();

/** There is one only once the program has set OpenTelemetry up. */
export function tracer(): Tracer | undefined {
  return globals[REGISTRY]?.trace?.getTracer("indusagi-mcp");
}

/** Runs an operation under a span of its own, with the params that tie the two together. */
export function inClientSpan<T>(
  spans: Tracer,
  functions: Target,
  operation: string,
  params: unknown,
  submit: (params: unknown) => Promise<T>,
): Promise<T> {
  const { name, method } = Object(params);
  const opened = untraced.has(operation)
    ? null
    : functions.now<(Described & { span: number }) | null>("openSpan", { operation, name, method });
  if (!opened) {
    untraced.add(operation);
    return submit(params);
  }
  return spans.startActiveSpan(opened.name, { kind: CLIENT, attributes: opened.attributes }, async (span) => {
    const { context, propagation } = globals[REGISTRY] ?? {};
    const trace = { span: opened.span, context: {} };
    let error: string | undefined;
    try {
      if (context) propagation?.inject(context.active(), trace.context, FIELDS);
      return await submit({ ...Object(params), trace });
    } catch (thrown) {
      if (isMCPError(thrown)) error = thrown.code;
      throw thrown;
    } finally {
      end(span, functions.now("endSpan", { span: opened.span, error }));
    }
  });
}

/** A span for each request of one server. The core reports its end, also if no handler saw it. */
export class ServerSpans {
  readonly #open = new Map<number, Span>();

  constructor(server: Target) {
    server.now("reportSpans");
  }

  /** Runs a handler with its request's span as the current one. */
  around<T>(request: Target, handler: () => T): T {
    const described = request.now<Described | null>("getSpan");
    const spans = tracer();
    if (!described || !spans) return handler();
    return start(spans, described, (span) => {
      this.#open.set(described.id, span);
      return handler();
    });
  }

  end(described: Described): void {
    const spans = tracer();
    const span = this.#open.get(described.id) ?? (spans && start(spans, described, (started) => started));
    this.#open.delete(described.id);
    if (span) end(span, described);
  }
}

/** The client's span is the parent. The current one, such as a web framework's, then becomes a link. */
function start<T>(spans: Tracer, described: Described, run: (span: Span) => T): T {
  const { context, propagation } = globals[REGISTRY] ?? {};
  const current = context?.active();
  const parent = current && (propagation?.extract(current, described.context, FIELDS) ?? current);
  const ambient = current?.getValue(CURRENT_SPAN)?.spanContext();
  const isApart = ambient && ambient.spanId !== parent?.getValue(CURRENT_SPAN)?.spanContext().spanId;
  const options = {
    kind: SERVER,
    attributes: described.attributes,
    links: isApart ? [{ context: ambient }] : [],
    startTime: described.startTime / 1000,
  };
  return spans.startActiveSpan(described.name, options, parent, run);
}

function end(span: Span, { name, attributes, error, endTime }: Described): void {
  span.updateName(name);
  span.setAttributes(attributes);
  if (error) span.setStatus({ code: ERROR, message: error.message });
  span.end(endTime && endTime / 1000);
}
