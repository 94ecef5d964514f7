"""The steps that a script can take on any transport. Each `do_x` method is the step named `x`."""

import itertools
import json
import os
import queue
import signal
import threading
import time

from script import META, text_result

LISTEN_FILTERS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    "notifications/resources/updated": "resourceSubscriptions",
}
QUESTION_IDS = (f"question-{number}" for number in itertools.count())


def write_all(descriptor, data):
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def encode(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


class Exchange:
    """What the server does about one message. A transport supplies `frame` and `write`."""

    def __init__(self, script, message=None):
        self.script = script
        message = message or {}
        self.method = message.get("method")
        self.id = message.get("id") if self.method else None
        self.params = message.get("params") or {}

    def frame(self, data):
        raise NotImplementedError

    def write(self, data):
        raise NotImplementedError

    def send(self, data):
        self.write(self.frame(data))

    def respond(self, data):
        self.send(data)

    def send_unprompted(self, data):
        self.send(data)

    def run(self, steps):
        for name, *arguments in [["reply"]] if steps is None else steps:
            getattr(self, "do_" + name)(*arguments)

    def join(self, parts):
        pieces = []
        for part in parts:
            text, count = (part, 1) if isinstance(part, str | dict) else part
            if isinstance(text, dict):
                data = bytes.fromhex(text["hex"])
            else:
                data = text.replace("$ID", json.dumps(self.id)).encode("utf-8", "surrogateescape")
            pieces.append(data * count)
        return b"".join(pieces)

    def do_reply(self):
        if self.id is None:
            return
        if self.method == "subscriptions/listen" and self.script.stateless:
            self.listen()
        elif "result" in (answer := self.script.answer(self.method, self.params)):
            self.do_result(answer["result"])
        else:
            self.do_error(**answer["error"])

    def listen(self):
        self.script.listeners[self.id] = self
        self.do_mark("listening")
        granted = {"notifications": self.params.get("notifications", {})}
        self.tell_listener("notifications/subscriptions/acknowledged", granted)

    def tell_listener(self, method, params):
        self.do_notify(method, {**params, "_meta": {META + "subscriptionId": self.id}})

    def do_result(self, result):
        self.respond(encode({"id": self.id, "result": self.script.dress(self.method, result)}))

    def do_text(self, *parts):
        self.do_result(text_result(self.join(parts).decode()))

    def do_error(self, code, message="refused", data=None):
        error = {"code": code, "message": message} | ({} if data is None else {"data": data})
        self.respond(encode({"id": self.id, "error": error}))

    def do_raw(self, *parts):
        self.respond(self.join(parts))

    def do_write(self, *parts):
        self.write(self.join(parts))

    def do_trickle(self, *parts):
        for byte in self.join(parts):
            self.write(bytes([byte]))
            time.sleep(0.001)

    def do_stderr(self, *parts):
        write_all(2, self.join(parts))

    def do_notify(self, method, params=None):
        self.send(encode({"method": method, "params": params or {}}))

    def do_announce(self, method, params=None):
        if not self.script.stateless:
            self.send_unprompted(encode({"method": method, "params": params or {}}))
        for listener in list(self.script.listeners.values()):
            if listener.params["notifications"].get(LISTEN_FILTERS[method]):
                listener.tell_listener(method, params or {})

    def do_progress(self, progress):
        token = self.params["_meta"]["progressToken"]
        self.do_notify("notifications/progress", {"progressToken": token, "progress": progress})

    def do_ask(self, method, params=None):
        question, answers = next(QUESTION_IDS), queue.SimpleQueue()
        self.script.answers[question] = answers.put
        self.send(encode({"id": question, "method": method, "params": params or {}}))
        self.answer = answers.get()

    def do_tell(self):
        self.do_result({"content": [], "structuredContent": self.answer})

    def do_flood(self, count, *parts):
        message = self.frame(self.join(parts))
        numbers = itertools.count() if count is None else iter(range(count))
        while batch := list(itertools.islice(numbers, 1 + 65536 // len(message))):
            self.write(b"".join(message.replace(b"$COUNT", b"%d" % number) for number in batch))

    def do_repeat(self, count, steps):
        for _ in itertools.count() if count is None else range(count):
            self.run(steps)

    def do_later(self, steps):
        threading.Thread(target=self.run, args=(steps,), daemon=True).start()

    def do_pages(self):
        page = int(self.params.get("cursor", 0))
        tools = [{"name": f"tool{page}", "inputSchema": {"type": "object"}}]
        self.do_result({"tools": tools, "nextCursor": str(page + 1)})

    def do_tools(self, tools):
        self.script.tools = tools

    def do_mark(self, label):
        self.script.record("mark", label=label)

    def do_sleep(self, seconds):
        time.sleep(seconds)

    def do_gate(self, path):
        while not os.path.exists(path):
            time.sleep(0.01)

    def do_hang(self):
        threading.Event().wait()

    def do_exit(self, status):
        os._exit(status)

    def do_kill(self, name):
        os.kill(os.getpid(), signal.Signals[name])

    def do_trap(self, name):
        signal.signal(signal.Signals[name], lambda *_: self.script.record("signal", name=name))

    def do_spawn(self, command):
        self.script.record("child", child=os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ))

    def do_describe(self):
        facts = {"pid": os.getpid(), "session": os.getsid(0), "cwd": os.getcwd(), "env": dict(os.environ)}
        self.do_result({"content": [], "structuredContent": facts})
