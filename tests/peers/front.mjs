// Node's HTTP/2 and HTTPS servers in front of another server: `front.mjs URL CERTIFICATE SETTINGS`.
// The settings, as JSON: `http1` offers no HTTP/2, `streams` limits those of a connection, `coding` is gzip or br,
// and `refuse` is how many tool calls are turned away unread. The server behind is told `x-version`, and
// `x-connections`, which counts all that were ever accepted. A request with `x-go-away` closes its connection,
// and one with `x-go-deaf` leaves its connection open, with no answer to it or to any later request there.

import { readFileSync } from "node:fs";
import { request as forward } from "node:http";
import { constants, createSecureServer } from "node:http2";
import { createServer } from "node:https";
import { pipeline } from "node:stream";
import zlib from "node:zlib";

const [target, certificate, settings] = process.argv.slice(2);
let { http1, streams, coding, refuse = 0 } = JSON.parse(settings);
let connections = 0;
const deaf = new WeakSet();

const COMPRESSORS = {
  gzip: () => zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH }),
  br: () => zlib.createBrotliCompress({ flush: zlib.constants.BROTLI_OPERATION_FLUSH }),
};
const OWN = /^(:|(host|connection|keep-alive|transfer-encoding|content-length)$)/;
const passed = (headers) => Object.fromEntries(Object.entries(headers).filter(([name]) => !OWN.test(name)));

function relay(request, response) {
  if (request.headers["mcp-method"] === "tools/call" && refuse-- > 0) {
    return request.stream.on("error", () => {}).close(constants.NGHTTP2_REFUSED_STREAM);
  }
  if (request.headers["x-go-deaf"]) deaf.add(request.stream.session);
  if (deaf.has(request.stream?.session)) return;
  if (request.headers["x-go-away"]) request.stream.session.close();
  const told = { "x-version": request.httpVersion, "x-connections": connections };
  const onward = forward(target, {
    method: request.method,
    headers: { ...passed(request.headers), ...told },
  });
  onward.on("response", (reply) => {
    const compresses = coding && request.headers["accept-encoding"].includes(coding);
    const headers = { ...passed(reply.headers), ...(compresses && { "content-encoding": coding }) };
    response.writeHead(reply.statusCode, headers);
    if (http1) response.flushHeaders();
    pipeline(reply, ...(compresses ? [COMPRESSORS[coding]()] : []), response, () => {});
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
}

const pem = readFileSync(certificate);
const options = { key: pem, cert: pem, settings: streams ? { maxConcurrentStreams: streams } : {} };
const server = http1
  ? createServer(options, relay)
  : createSecureServer({ ...options, allowHTTP1: true }, relay);
server.on("connection", () => connections++).listen(0, "127.0.0.1");
