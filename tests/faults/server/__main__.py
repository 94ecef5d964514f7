"""An MCP server that misbehaves as its script says. `faults/faulty.py` documents the script.

Usage: python server stdio|http|sse SCRIPT RECORD
"""

import json
import sys

from script import Script

transport, script_path, record_path = sys.argv[1:]
with open(script_path, encoding="utf-8") as file:
    script = Script(json.load(file), record_path)

if transport == "stdio":
    import over_stdio

    over_stdio.serve(script)
else:
    import over_http

    over_http.serve(script, legacy=transport == "sse")
