"""A server on stdio with two skills, one to a page. With the argument `plain` it does not declare them."""

import hashlib
import json
import sys

FILES = {
    "skill://tea/SKILL.md": "---\nname: tea\ndescription: Brew thé\n---\nSee times.md.\n",
    "skill://tea/times.md": "Three minutes.\n",
    "skill://today/SKILL.md": "---\nname: today\ndescription: The news\n---\nRain.\n",
}
LISTED = [
    {"uri": uri, "size": len(text.encode()), "digest": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"}
    for uri, text in FILES.items()
    if uri.startswith("skill://tea/")
]
TEA = {
    "uri": "skill://tea/SKILL.md",
    "frontmatter": {"name": "tea", "description": "Brew thé"},
    "resources": LISTED,
}
TODAY = {
    "uri": "skill://today/SKILL.md",
    "frontmatter": {"name": "today", "description": "The news"},
    "resources": "dynamic",
}


def answer(method, params):
    match method, params:
        case "initialize", _:
            extensions = {} if "plain" in sys.argv else {"io.modelcontextprotocol/skills": {}}
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"resources": {}, "extensions": extensions},
            }
        case "skills/list", {"cursor": "next"}:
            return {"skills": [TODAY]}
        case "skills/list", _:
            return {"skills": [TEA], "nextCursor": "next"}
        case "skills/get", {"uri": "skill://tea/SKILL.md"}:
            return {"skill": TEA}
        case "resources/read", {"uri": uri}:
            return {"contents": [{"uri": uri, "text": FILES[uri]}]}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        outcome = {"result": result} if result else {"error": {"code": -32602, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
