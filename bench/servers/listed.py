"""A stdio server that lists the tools in a JSON file, and runs none. It starts in a few milliseconds."""

import json
import sys

INITIALIZED = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "listed", "version": "1"},
}

with open(sys.argv[1]) as file:
    RESULTS = {"initialize": json.dumps(INITIALIZED), "tools/list": f'{{"tools": {file.read()}}}'}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"])
        body = f'"result": {result}' if result else '"error": {"code": -32601, "message": "Method not found"}'
        print(f'{{"jsonrpc": "2.0", "id": {json.dumps(request["id"])}, {body}}}', flush=True)
