"""A handshake-era server for the gateway's soak. It notes every call and answer in a shared ledger.

    witness.py LEDGER stdio OWNER | witness.py LEDGER http

Its one tool waits, logs its tag, and may ask a question that holds the tag. It ignores cancellation, as a
server may, so calls that were given up still ask.
"""

import itertools
import json
import os
import queue
import sys
import threading
import time

LEDGER = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
OWNER = sys.argv[3] if len(sys.argv) > 3 else None
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}, "logging": {}},
        "serverInfo": {"name": "witness", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]},
}
FORM = {"type": "object", "properties": {"by": {"type": "string"}}}
numbers, waiting = itertools.count(1), {}


def note(*fields):
    os.write(LEDGER, json.dumps(fields).encode() + b"\n")


def work(send, tag, delay, asks):
    note("ran", tag, OWNER)
    time.sleep(delay)
    send({"method": "notifications/message", "params": {"level": "info", "data": tag}})
    if asks:
        answers = waiting[number := next(numbers)] = queue.SimpleQueue()
        send(
            {
                "id": number,
                "method": "elicitation/create",
                "params": {"message": tag, "requestedSchema": FORM},
            }
        )
        note("answered", tag, answers.get().get("content", {}).get("by"))
    return {"content": [{"type": "text", "text": tag}]}


def receive(message, send):
    method = message.get("method")
    if method is None:
        waiting.pop(message["id"]).put(message.get("result", {}))
    elif method == "tools/call":
        send({"id": message["id"], "result": work(send, **message["params"]["arguments"])})
    elif method in RESULTS:
        send({"id": message["id"], "result": RESULTS[method]})
    elif "id" in message:
        send({"id": message["id"], "error": {"code": -32601, "message": "no such method"}})


def encoded(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def on_stdio():
    def send(message):
        os.write(1, encoded(message) + b"\n")

    for line in sys.stdin:
        threading.Thread(target=receive, args=(json.loads(line), send), daemon=True).start()


def on_http():
    from contextlib import suppress
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if "id" in message and "method" in message else 202)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            with suppress(ConnectionError):
                receive(message, lambda reply: self.wfile.write(b"data: " + encoded(reply) + b"\n\n"))

        def do_GET(self):
            self.send_error(405)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 512
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


{"stdio": on_stdio, "http": on_http}[sys.argv[2]]()
