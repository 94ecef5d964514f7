"""The faulty server on loopback: Streamable HTTP in either era, or legacy SSE.

It writes HTTP by hand, so that a script can break off anywhere. It prints its URL, and exits
when its stdin closes.
"""

import contextlib
import json
import os
import select
import socket
import sys
import threading

from exchange import Exchange, encode

STATELESS_STATUSES = {-32020: 400, -32021: 400, -32022: 400, -32601: 404}


class Site:
    """What all connections share."""

    def __init__(self, script, legacy):
        self.script = script
        self.legacy = legacy
        self.sessions = set()
        self.streams = {}
        self.last_request_id = None


class HttpExchange(Exchange):
    def __init__(self, site, connection, request):
        super().__init__(site.script, request.get("message"))
        self.site, self.connection, self.request = site, connection, request
        self.session = request["headers"].get("mcp-session-id") or request["path"].partition("session=")[2]
        self.headers = {}
        self.status = 200
        self.started = self.streaming = False
        self.writing = threading.Lock()
        if self.id is not None:
            site.last_request_id = self.id
        elif request["verb"] == "GET":
            self.id = site.last_request_id

    def handle(self):
        verb, script = self.request["verb"], self.script
        steps = script.rule_for(verb, {"path": self.request["path"], **self.request["headers"]})
        if steps is None and verb == "POST":
            if self.is_refused():
                return
            steps = script.steps_for(self.request["message"])
        self.run(steps)
        if not self.started:
            if self.id is not None and not self.site.legacy:
                self.do_hang()
            self.do_http(202)
        if self.streaming:
            self.streaming = False
            self.connection.sendall(b"0\r\n\r\n")

    def is_refused(self):
        site = self.site
        if site.legacy and not self.session:
            self.do_http(405)
        elif site.script.stateless or not site.script.get("sessions", True):
            return False
        elif self.method == "initialize" and not site.legacy:
            self.headers["Mcp-Session-Id"] = self.open_session()
        elif not self.session:
            self.do_http(
                400, encode({"id": None, "error": {"code": -32000, "message": "No session"}}).decode()
            )
        elif self.session not in site.sessions:
            self.do_http(404, "unknown session")
        return self.started

    def open_session(self):
        self.session = os.urandom(8).hex()
        self.site.sessions.add(self.session)
        return self.session

    def send_head(self, status, headers):
        lines = [f"HTTP/1.1 {status} Scripted", *(f"{k}: {v}" for k, v in (self.headers | headers).items())]
        self.started = True
        self.connection.sendall("\r\n".join([*lines, "", ""]).encode())

    def frame(self, data):
        return b"event: message\ndata: " + data + b"\n\n"

    def write(self, data):
        if self.site.legacy and self.request["verb"] == "POST":
            if not self.started:
                # More steps may follow on this thread, so the connection must not be used again.
                self.do_http(202, headers={"Connection": "close"})
            self.site.streams[self.session].write(data)
            return
        with self.writing:
            if not self.started:
                self.do_stream()
            if data:
                self.connection.sendall(b"%x\r\n%b\r\n" % (len(data), data))

    def respond(self, data):
        if self.started or self.site.legacy:
            self.send(data)
        else:
            self.send_head(self.status, {"Content-Type": "application/json", "Content-Length": len(data)})
            self.connection.sendall(data)

    def send_unprompted(self, data):
        if stream := self.site.streams.get(self.session):
            stream.send(data)

    def listen(self):
        super().listen()
        try:
            self.do_hang()
        finally:
            self.script.listeners.pop(self.id, None)

    def do_reply(self):
        verb = self.request["verb"]
        if verb == "POST":
            super().do_reply()
        elif verb == "GET" and (self.site.legacy or self.session in self.site.sessions):
            self.site.streams[self.session or self.open_session()] = self
            self.write(
                b"event: endpoint\ndata: /messages?session=%b\n\n" % self.session.encode() * self.site.legacy
            )
            self.do_mark("listening")
            self.do_hang()
        elif verb == "DELETE" and self.session in self.site.sessions:
            self.site.sessions.discard(self.session)
            self.do_http(200)
        else:
            self.do_http(404 if self.session else 405)

    def do_error(self, code, message="refused", data=None):
        if self.script.stateless:
            self.status = STATELESS_STATUSES.get(code, 200)
        super().do_error(code, message, data)

    def do_http(self, status, body="", headers=None):
        data = self.join([body])
        kind = (
            {"Content-Type": "application/json" if body[:1] in ("{", "[") else "text/plain"} if body else {}
        )
        length = {} if status == 204 else {"Content-Length": len(data)}
        self.send_head(status, kind | length | (headers or {}))
        self.connection.sendall(data)

    def do_header(self, name, value):
        self.headers[name] = value

    def do_stream(self, content_type="text/event-stream"):
        self.send_head(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})
        self.streaming = True

    def do_drop(self):
        self.connection.shutdown(socket.SHUT_RDWR)
        raise ConnectionAbortedError

    def do_forget(self):
        self.site.sessions.clear()

    def do_cut(self):
        streams = [*self.site.streams.values(), *self.script.listeners.values()]
        self.site.streams.clear()
        for stream in streams:
            with contextlib.suppress(OSError):
                stream.connection.shutdown(socket.SHUT_RDWR)

    def do_hang(self):
        closing = select.poll()
        closing.register(self.connection, select.POLLIN)
        closing.poll()
        self.script.record("hangup", verb=self.request["verb"], method=self.method)
        raise ConnectionAbortedError


def read_request(reader):
    if not (line := reader.readline()):
        return None
    verb, path, _ = line.decode().split()
    headers = {}
    while line := reader.readline().strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    request = {"verb": verb, "path": path, "headers": headers}
    if length := int(headers.get("content-length", 0)):
        if len(body := reader.read(length)) < length:
            return None
        request["message"] = json.loads(body)
    return request


def converse(site, connection, tls):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        if tls:
            connection = tls.wrap_socket(connection, server_side=True)
        with connection, connection.makefile("rb") as reader:
            while request := read_request(reader):
                if site.script.get("record", True):
                    site.script.record("message" if "message" in request else "request", **request)
                HttpExchange(site, connection, request).handle()


def accept(site, listener, tls):
    while True:
        threading.Thread(target=converse, args=(site, listener.accept()[0], tls), daemon=True).start()


def serve(script, legacy):
    tls = None
    if certificate := script.get("certificate"):
        import ssl

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
    listener = socket.create_server(("127.0.0.1", script.get("port", 0)), backlog=512)
    threading.Thread(target=accept, args=(Site(script, legacy), listener, tls), daemon=True).start()
    scheme, path = "https" if tls else "http", "sse" if legacy else "mcp"
    print(f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    sys.stdin.buffer.read()
    os._exit(0)
