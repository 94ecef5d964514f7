"""Matches what arrives against the script's rules, records it, and knows the correct answers."""

import json
import os
import threading
import time

HANDSHAKE_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
STATELESS_VERSION = "2026-07-28"
META = "io.modelcontextprotocol/"
IDENTITY = {"name": "faulty", "version": "1"}
CAPABILITIES = {
    "tools": {"listChanged": True},
    "resources": {"subscribe": True, "listChanged": True},
    "prompts": {"listChanged": True},
    "logging": {},
}
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "run")]


def text_result(text):
    return {"content": [{"type": "text", "text": text}]}


def refusal(code, message):
    return {"error": {"code": code, "message": message}}


class Script:
    def __init__(self, written, record_path):
        self.get = written.get
        self.stateless = written.get("era") == "stateless"
        self.tools = written.get("tools", TOOLS)
        self.listeners = {}
        self.answers = {}
        self._matches = {}
        self._lock = threading.Lock()
        self._record = os.open(record_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        with open(record_path, "rb") as earlier:
            self._start = 1 + sum(line.startswith(b'{"event": "start"') for line in earlier)
        self.record("start")

    def record(self, event, **facts):
        entry = {"event": event, "pid": os.getpid(), "time": time.time(), **facts}
        os.write(self._record, json.dumps(entry).encode() + b"\n")

    def rule_for(self, trigger, params=None):
        """The steps of the first rule that applies, or None."""
        params = params or {}
        with self._lock:
            for index, rule in enumerate(self.get("rules", [])):
                if rule["on"] != trigger or self._start not in rule.get("starts", [self._start]):
                    continue
                if any(params.get(key) != value for key, value in rule.get("where", {}).items()):
                    continue
                self._matches[index] = self._matches.get(index, 0) + 1
                if 0 < self._matches[index] - rule.get("skip", 0) <= rule.get("times", float("inf")):
                    return rule["do"]
        return None

    def steps_for(self, message):
        """The steps that a message calls for; None if it only needs the correct answer."""
        if "method" not in message:
            if waiting := self.answers.pop(message.get("id"), None):
                waiting(message)
            return None
        params = message.get("params") or {}
        steps = self.rule_for(message["method"], params)
        if steps is None and message["method"] == "tools/call" and params.get("name") == "run":
            return params["arguments"]["steps"]
        return steps

    def answer(self, method, params):
        """The correct `result` or `error` member."""
        capabilities = self.get("capabilities", CAPABILITIES)
        if self.stateless:
            if META + "protocolVersion" not in params.get("_meta", {}):
                data = {"supported": [STATELESS_VERSION], "requested": params.get("protocolVersion")}
                return {"error": {"code": -32022, "message": "Unsupported protocol version", "data": data}}
            results = {
                "server/discover": {"supportedVersions": [STATELESS_VERSION], "capabilities": capabilities}
            }
        else:
            asked = params.get("protocolVersion")
            version = self.get("version", asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0])
            results = {
                "initialize": {
                    "protocolVersion": version,
                    "capabilities": capabilities,
                    "serverInfo": self.get("identity", IDENTITY),
                },
                "ping": {},
                "logging/setLevel": {},
                "resources/subscribe": {},
                "resources/unsubscribe": {},
            }
        if method == "tools/call":
            if all(tool.get("name") != params.get("name") for tool in self.tools):
                return refusal(-32602, "Unknown tool")
            arguments = params.get("arguments")
            return {"result": text_result(json.dumps(arguments)) | {"structuredContent": arguments}}
        results |= {
            "tools/list": {"tools": self.tools},
            "resources/list": {"resources": [{"uri": "test://note", "name": "note"}]},
            "resources/templates/list": {"resourceTemplates": []},
            "resources/read": {"contents": [{"uri": params.get("uri"), "text": "a note"}]},
            "prompts/list": {"prompts": [{"name": "greet"}]},
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "hello"}}]},
        }
        return {"result": results[method]} if method in results else refusal(-32601, "Method not found")

    def dress(self, method, result):
        """Adds what every result of the stateless era carries."""
        if not self.stateless or not isinstance(result, dict):
            return result
        cached = method.endswith("/list") or method in ("server/discover", "resources/read")
        hints = {"ttlMs": self.get("ttlMs", 60_000), "cacheScope": "private"} if cached else {}
        return {"resultType": "complete", "_meta": {META + "serverInfo": IDENTITY}, **hints, **result}
