"""The client that the conformance suite drives. Its last argument is the server's URL."""

import asyncio
import http.client
import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

from indusagi_mcp import HttpServerConfig, MCPClient, MCPClientOptions, MCPElicitResult, MCPSignInRequest

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
GRANTS = {"client-credentials": "client_credentials", "wif": "jwt_bearer", "enterprise": "token_exchange"}
ROUND_TRIPS = ("echo_state", "no_state", "unrelated", "no_result_type")


def consent(request: MCPSignInRequest) -> str | None:
    """In place of a browser: the suite's issuer redirects at once."""
    url = urlsplit(request.url)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("GET", f"{url.path}?{url.query}")
    return connection.getresponse().getheader("Location")


def options() -> dict[str, Any]:
    if SCENARIO.startswith("auth/"):
        document = "https://conformance-test.local/client-metadata.json"
        oauth = {
            "grant": next((grant for name, grant in GRANTS.items() if name in SCENARIO), None),
            "clientId": CONTEXT.get("client_id"),
            "clientSecret": CONTEXT.get("client_secret"),
            "privateKey": CONTEXT.get("private_key_pem"),
            "signingAlgorithm": CONTEXT.get("signing_algorithm"),
            "workloadToken": CONTEXT.get("valid_jwt"),
            "idToken": CONTEXT.get("idp_id_token"),
            "idpIssuer": CONTEXT.get("idp_issuer"),
            "idpClientId": CONTEXT.get("idp_client_id"),
            # Another scenario would try to fetch the document, off this machine.
            "clientMetadataUrl": document if SCENARIO == "auth/basic-cimd" else None,
        }
        return {"oauth": oauth, "onSignIn": consent}
    content = {"confirmed": True} if SCENARIO == "sep-2322-client-request-state" else {}
    reply = {"role": "assistant", "content": {"type": "text", "text": "Yes."}, "model": "none"}
    return {
        "roots": [],
        "onElicitation": lambda _: MCPElicitResult("accept", content),
        "onSampling": lambda _: reply,
    }


async def act(client: MCPClient) -> None:
    tools = {tool.name: tool for tool in await client.listTools()}
    match SCENARIO:
        case "tools_call":
            await client.callTool("add_numbers", {"a": 2, "b": 3})
        case "elicitation-sep1034-client-defaults":
            await client.callTool("test_client_elicitation_defaults")
        case "sse-retry":
            await client.callTool("test_reconnection")
        case "sep-2322-client-request-state":
            for name in ROUND_TRIPS:
                await client.callTool(f"test_mrtr_{name}")
        case "http-standard-headers":
            for name in tools:
                await client.callTool(name)
            for resource in await client.listResources():
                await client.readResource(resource.uri)
            for prompt in await client.listPrompts():
                await client.getPrompt(prompt.name)
        case "http-custom-headers":
            for call in CONTEXT["toolCalls"]:
                await client.callTool(call["name"], call["arguments"])
        case "http-invalid-tool-headers":
            for name in tools:
                await client.callTool(name, {"region": "us-west1"})
        case "json-schema-2020-12-preservation":
            schema = tools["json_schema_2020_12_tool"].inputSchema
            await client.callTool("json_schema_echo", {"schema": schema})
        case "sep-2640-client-no-prefetch":
            await client.listSkills()
        case _ if SCENARIO.startswith("sep-2640-client-verify"):
            (skill,) = await client.listSkills()
            await client.readSkill(skill)
            await client.readSkill(skill, "references/FORMS.md")
        case _ if SCENARIO.startswith("auth/"):
            await client.callTool("test-tool")


async def main() -> None:
    server = HttpServerConfig(sys.argv[-1])
    async with MCPClient(MCPClientOptions("conformance", server, **options())) as client:
        await act(client)
        print("finished on", client.protocolVersion)


asyncio.run(main())
