"""A server inside FastAPI, behind a middleware that notes the user. `mounted.mjs` does the same in Hono."""

import asyncio
from contextvars import ContextVar

import uvicorn
from fastapi import FastAPI
from indusagi_mcp import MCPRequestContext, MCPServer, MCPServerOptions

server = MCPServer(MCPServerOptions("mounted", limits={"maxMessageBytes": 100_000}))
user = ContextVar("user", default="nobody")
ended = []


@server.tool
def whoami(context: MCPRequestContext) -> str:
    return f"{context.headers['x-user']} {user.get()}"


@server.tool
async def wait(label: str, context: MCPRequestContext) -> None:
    context.progress(1)
    try:
        await asyncio.Event().wait()
    finally:
        ended.append(label)


@server.tool
async def cancelled() -> str:
    return " ".join(ended)


app = FastAPI()
app.add_route("/mcp", server.asgi())
app.mount("/guarded", server.asgi(token="sesame", allowedOrigins=["https://app.example"]))


@app.middleware("http")
async def identify(request, call_next):
    user.set(request.headers.get("x-user", "").upper())
    return await call_next(request)


uvicorn.run(app, port=0, access_log=False)
