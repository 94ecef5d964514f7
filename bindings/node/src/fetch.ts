// Carries a web framework's requests to the core's endpoint, which makes every decision, and its responses back.

import { onAbort } from "./abort.js";
import { Handle, type Target } from "./calls.js";

/** The first part of a response also has its status and headers. */
interface Part {
  status: number;
  headers: [string, string][];
  text: string;
  more: boolean;
}

type Serve = (operation: string, params: object) => Promise<Part | null>;

/** What proxies log for a client that left before its response. Nobody receives it. */
const CLIENT_LEFT = 499;

/** One endpoint, with its sessions. */
export class Mount {
  readonly #handle: Handle;
  readonly #mostBytes: number;

  constructor(server: Target, options: object) {
    const mounted = server.now<{ mount: number; maxMessageBytes: number }>("mountHttp", options);
    this.#handle = new Handle(mounted.mount);
    this.#mostBytes = mounted.maxMessageBytes;
  }

  async respond(request: Request, serve: Serve): Promise<Response> {
    const { method, signal } = request;
    const headers = [...request.headers];
    if (!request.headers.has("host")) headers.push(["host", new URL(request.url).host]);
    const text = await this.#body(request);
    if (signal.aborted) return new Response(null, { status: CLIENT_LEFT });

    // Closing the exchange tells the core that the client has left, and ends any reading.
    const exchange = new Handle(this.#handle.now<number>("openExchange", { method, headers, text }));
    let open = true;
    const close = () => {
      open = false;
      stopWatching();
      exchange.close();
    };
    const stopWatching = onAbort(signal, close);
    const read = async () => {
      const part = open ? await serve("readExchange", { exchange: exchange.id }) : null;
      if (!part?.more) close();
      return part;
    };

    const first = await read();
    if (!first) return new Response(null, { status: CLIENT_LEFT });
    return new Response(first.more ? stream(first.text, read, close) : first.text || null, first);
  }

  /** The core refuses a body that is too long, so the rest of one need not be read. */
  async #body(request: Request): Promise<string> {
    if (request.bodyUsed)
      throw new TypeError("the request's body has been read already; pass request.clone()");
    const reader = request.body?.getReader();
    const chunks: Uint8Array[] = [];
    for (let size = 0; reader && size <= this.#mostBytes; ) {
      const { value } = await reader.read();
      if (!value) break;
      chunks.push(value);
      size += value.length;
    }
    reader?.releaseLock();
    return Buffer.concat(chunks).toString();
  }
}

/** It reads only as fast as the client does, so the core's limit on unread output holds. */
function stream(first: string, read: () => Promise<Part | null>, close: () => void): ReadableStream {
  let cancelled = false;
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => controller.enqueue(Buffer.from(first)),
      async pull(controller) {
        const part = await read();
        if (cancelled) return;
        if (part?.text) controller.enqueue(Buffer.from(part.text));
        if (!part?.more) controller.close();
      },
      cancel() {
        cancelled = true;
        close();
      },
    },
    { highWaterMark: 0 },
  );
}
