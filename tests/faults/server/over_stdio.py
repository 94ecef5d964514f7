"""The faulty server on its standard streams."""

import json
import os
import threading

from exchange import Exchange, write_all

WRITING = threading.Lock()
# These stop the reader, so it has to be the one that takes them.
BLOCKING_STEPS = ("deafen", "close")


class StdioExchange(Exchange):
    def frame(self, data):
        return data + b"\n"

    def write(self, data):
        with WRITING:
            try:
                write_all(1, data)
            except BrokenPipeError:
                os._exit(0)

    def do_close(self, stream):
        os.close({"stdin": 0, "stdout": 1}[stream])

    def do_deafen(self):
        """Only marks the steps as ones that the reader takes itself."""


def serve(script):
    StdioExchange(script).run(script.rule_for("start") or [])
    with open(0, "rb", closefd=False) as lines:
        for line in lines:
            message = json.loads(line)
            if script.get("record", True):
                script.record("message", message=message)
            if message.get("method") == "notifications/cancelled":
                script.listeners.pop(message["params"].get("requestId"), None)
            steps, exchange = script.steps_for(message), StdioExchange(script, message)
            if steps is None or any(step[0] in BLOCKING_STEPS for step in steps):
                exchange.run(steps)
            else:
                exchange.do_later(steps)
    script.record("eof")
    StdioExchange(script).run(script.rule_for("eof") or [])
    os._exit(0)
