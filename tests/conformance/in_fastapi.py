"""The fixtures of `server.py`, as a route of a FastAPI application under uvicorn."""

import uvicorn
from conformance.server import server
from fastapi import FastAPI

app = FastAPI()
app.add_route("/mcp", server.asgi())
uvicorn.run(app, port=0, access_log=False)
