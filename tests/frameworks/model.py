"""OpenAI's Responses API on loopback, with a model that follows a script, and keeps what it was sent."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
}


class Model(ThreadingHTTPServer):
    """A turn is a list of `(tool, arguments)`, or a function that gives one. The last word is "done"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Responses)
        self.script()
        self.env = NO_TELEMETRY | {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1",
            "OPENAI_API_KEY": "unused",
            "NO_PROXY": "127.0.0.1,localhost",
        }

    def script(self, *turns):
        self.turns, self.requests = turns, []

    def tools(self, request=0):
        """By name, with `_` for `-` as one framework has it."""
        return {tool["name"].replace("-", "_"): tool for tool in self.requests[request].get("tools", [])}

    @property
    def outputs(self):
        """What it was told of each call: text, or a list of parts if there are media."""
        items = [item for item in self.requests[-1]["input"] if item.get("type") == "function_call_output"]
        return [_text_if_only(item["output"]) for item in sorted(items, key=lambda item: item["call_id"])]

    def reply(self, request):
        number = len(self.requests)
        self.requests.append(request)
        if number >= len(self.turns):
            content = [{"type": "output_text", "text": "done", "annotations": []}]
            return [
                {
                    "type": "message",
                    "id": "msg_1",
                    "role": "assistant",
                    "status": "completed",
                    "content": content,
                }
            ]
        turn = self.turns[number]
        return [
            {
                "type": "function_call",
                "id": f"fc_{number}_{at}",
                "call_id": f"call_{number}_{at}",
                "name": self.tools(number).get(name, {"name": name})["name"],
                "arguments": json.dumps(arguments),
                "status": "completed",
            }
            for at, (name, arguments) in enumerate(turn() if callable(turn) else turn)
        ]


def _text_if_only(output):
    if isinstance(output, list) and [part["type"] for part in output] == ["input_text"]:
        return output[0]["text"]
    return output


class Responses(BaseHTTPRequestHandler):
    def do_POST(self):
        output = self.server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        usage = {
            **dict.fromkeys(["input_tokens", "output_tokens", "total_tokens"], 1),
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        response = {
            "id": f"resp_{len(self.server.requests)}",
            "object": "response",
            "created_at": 1,
            "model": "scripted",
            "status": "completed",
        }
        body = json.dumps(response | {"output": output, "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_model() -> Iterator[Model]:
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
