"""As `users.mjs`, in Starlette."""

import json
import sys

import uvicorn
from indusagi_mcp import MCPRequestContext, MCPServer, MCPServerOptions
from starlette.applications import Starlette

options, http = map(json.loads, sys.argv[1:])
server = MCPServer(MCPServerOptions(**options))


@server.tool
def who(context: MCPRequestContext) -> str:
    return json.dumps({"user": context.user._asdict()})


app = Starlette()
app.add_route("/mcp", server.asgi())
uvicorn.run(app, port=http["port"], access_log=False)
