"""Signing in, and everything that can go wrong on the way."""

import asyncio
import json
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import harness
import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from indusagi_mcp import MCPError, MCPSignInRequest
from oauth.clients import Person, connected, granted, refusal
from oauth.provider import ISSUER_METADATA, RESOURCE_METADATA, Provider, Reply, Seen, consent, get


async def test_without_a_handler_a_401_says_how_to_sign_in_and_asks_nobody(provider: Provider) -> None:
    error = await refusal(provider.url)
    assert "onSignIn" in str(error) and "indusagi-mcp login remote" in str(error)
    assert (error.details["status"], error.details["signInRequired"]) == (401, True)
    assert [seen.path for seen in provider.seen] == ["/mcp"]


@pytest.mark.parametrize("options", [{"headers": {"authorization": "Bearer mine"}}, {"oauth": False}])
async def test_oauth_can_be_turned_off(provider: Provider, options: dict[str, Any]) -> None:
    error = await refusal(provider.url, onSignIn=Person(), **options)
    assert "401" in str(error)
    assert [seen.path for seen in provider.seen] == ["/mcp"]


async def test_the_token_goes_on_every_request_to_the_server_and_on_no_other(provider: Provider) -> None:
    person = Person()
    async with connected(provider.url, {"X-Team": "blue"}, onSignIn=person) as client:
        assert await granted(client) == "read"
        await harness.eventually(lambda: any(seen.method == "GET" for seen in provider.requests("/mcp")))
    (request,) = person.asked
    assert request.serverName == "remote" and request.redirectUri.startswith("http://127.0.0.1:")
    signed = provider.requests("/mcp")[1:]
    assert {seen.method for seen in signed} == {"POST", "GET", "DELETE"}
    assert all(seen.headers["authorization"].startswith("Bearer access-") for seen in signed)
    for seen in (seen for seen in provider.seen if seen.path != "/authorize"):
        assert seen.headers["user-agent"].startswith("indusagi-mcp/")
        assert seen.path == "/mcp" or not {"authorization", "x-team"} & seen.headers.keys()


async def test_the_listener_ignores_strangers_catches_the_redirect_and_closes(provider: Provider) -> None:
    statuses, ports, browsers = [], [], []

    def browse(request: MCPSignInRequest) -> None:
        ports.append(urlsplit(request.redirectUri).port)
        with socket.create_connection(("127.0.0.1", ports[0])):  # as a browser's spare connection
            for url in (f"{request.redirectUri}?code=x&state=guess", consent(request.url)):
                statuses.append(get(url)[0])

    def open_browser(request: MCPSignInRequest) -> None:
        browsers.append(asyncio.create_task(asyncio.to_thread(browse, request)))

    async with connected(provider.url, onSignIn=open_browser) as client:
        assert await granted(client) == "read"
    await asyncio.gather(*browsers)
    assert statuses == [404, 200]
    with socket.create_server(("127.0.0.1", ports[0])):
        pass


async def test_a_busy_redirect_port_matters_only_if_the_listener_is_needed(provider: Provider) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        oauth = {"callbackPort": taken.getsockname()[1]}
        assert "cannot listen" in str(await refusal(provider.url, oauth=oauth, onSignIn=lambda _: None))
        async with connected(provider.url, oauth=oauth, onSignIn=Person()) as client:
            assert await granted(client) == "read"


async def test_a_person_may_take_longer_than_the_timeout_but_not_for_ever(provider: Provider) -> None:
    async def slow(request: MCPSignInRequest) -> str:
        await asyncio.sleep(4)
        return await Person()(request)

    async with connected(provider.url, timeout=3000, onSignIn=slow) as client:
        assert await granted(client) == "read"
    error = await refusal(provider.url, oauth={"signInTimeout": 100}, onSignIn=lambda _: None)
    assert "signInTimeout" in str(error)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda url: url.replace("state=", "state=x"), "state differs"),
        (lambda url: url + "&iss=https://other.test&error=lure", "not the issuer"),
        (
            lambda url: url + "&error=access_denied&error_description=%1B[2Jno",
            r'"access_denied", "\u{1b}[2Jno"',
        ),
        (lambda url: url.replace("code=", "other="), "holds no code"),
        (lambda url: False, "declined"),
        (lambda url: 1 / 0, "division by zero"),
    ],
)
async def test_a_bad_redirect_is_never_redeemed(provider: Provider, change: Any, said: str) -> None:
    error = await refusal(provider.url, onSignIn=lambda request: change(consent(request.url)))
    assert said in str(error) and "lure" not in str(error)
    assert (len(provider.requests("/authorize")), provider.requests("/token")) == (1, [])


@pytest.mark.parametrize(
    ("path", "reply", "said"),
    [
        (RESOURCE_METADATA, (503, {}, b"down"), "HTTP 503"),
        (RESOURCE_METADATA, (200, {}, {"resource": 5}), "resource: expected a string"),
        (RESOURCE_METADATA, (302, {"Location": RESOURCE_METADATA}, b""), "more than 5 redirects"),
        (RESOURCE_METADATA, (302, {"Location": "file:///metadata"}, b""), "must be https"),
        (ISSUER_METADATA, (200, {}, b"<html>"), "publishes no metadata"),
        (ISSUER_METADATA, (200, {}, b" " * (2 << 20)), "more than 1048576 bytes"),
        ("/register", (403, {}, b""), "set oauth.clientId"),
        ("/token", (200, {}, {"error": "bad_code"}), "bad_code"),
        ("/token", (200, {}, {"access_token": "a\r\nb"}), "does not fit in an HTTP header"),
        ("/token", (307, {"Location": "/elsewhere"}, b""), "HTTP 307"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_faulty_peer_is_named(provider: Provider, path: str, reply: Reply, said: str) -> None:
    provider.faults[path] = lambda _: reply
    assert said in str(await refusal(provider.url, onSignIn=Person()))


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        ({"code_challenge_methods_supported": None}, "no PKCE with S256"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "must be https"),
        ({"registration_endpoint": None}, "set oauth.clientId"),
    ],
)
async def test_nobody_is_sent_to_an_unfit_issuer(provider: Provider, metadata: Any, said: str) -> None:
    provider.issuer_metadata |= metadata
    person = Person()
    assert said in str(await refusal(provider.url, onSignIn=person))
    assert person.asked == []


@pytest.mark.parametrize(
    ("oauth", "said"),
    [
        ({"grant": "client_credentials", "clientId": "a"}, "needs oauth.clientId, and"),
        ({"grant": "jwt_bearer"}, "needs oauth.workloadToken"),
        ({"grant": "token_exchange", "idToken": "hunter22"}, "oauth.idpIssuer"),
        ({"workloadToken": "hunter22"}, "needs oauth.grant"),
        ({"tokenUrl": "http://login.example.test/token"}, "oauth.tokenUrl must be"),
        ({"clientSecret": "hunter22"}, "need oauth.clientId"),
        ({"redirectUri": "http://app.example.test/back"}, "oauth.redirectUri must be"),
        ({"clientMetadataUrl": "https://app.example.test"}, "with a path"),
        ({"clientId": "a", "clientSecret": ["hunter22"]}, "clientSecret: expected a string"),
    ],
)
async def test_bad_options_fail_before_any_request(provider: Provider, oauth: Any, said: str) -> None:
    error = await refusal(provider.url, oauth=oauth)
    assert error.code == "CONFIG_ERROR" and said in str(error) and "hunter22" not in str(error)
    assert provider.seen == []


async def test_a_step_up_keeps_the_scopes_it_had_and_registers_for_them_all(provider: Provider) -> None:
    async with connected(provider.url, onSignIn=Person()) as client:
        assert await granted(client, "write") == "read write"
    assert len(provider.requests("/authorize")) == 2
    assert [seen.fields["scope"] for seen in provider.requests("/register")] == ["read", "read write"]


async def test_configured_scopes_are_joined_by_those_of_the_challenge(provider: Provider) -> None:
    provider.faults["/mcp"] = lambda _: (
        None if provider.access else provider.challenge(401, ', scope="write"')
    )
    async with connected(provider.url, oauth={"scopes": "profile"}, onSignIn=Person()) as client:
        assert await granted(client) == "profile write"


@pytest.mark.parametrize(("named", "own"), [("/", ""), ("", "/")])
async def test_an_issuer_may_differ_by_the_slash_of_an_empty_path_but_iss_may_not(
    provider: Provider, named: str, own: str
) -> None:
    provider.resource_metadata["authorization_servers"] = [provider.issuer + named]
    provider.issuer_metadata["issuer"] = provider.issuer + own

    def with_iss(end: str) -> Any:
        return lambda request: f"{consent(request.url)}&iss={provider.issuer}{end}"

    async with connected(provider.url, onSignIn=with_iss(own)) as client:
        provider.expire()
        assert (await granted(client), provider.refreshes()) == ("read", 1)
    assert "not the issuer" in str(await refusal(provider.url, onSignIn=with_iss(named)))


@pytest.mark.parametrize("takes", ["client_secret_basic", "none"])
async def test_an_issuer_that_lists_no_method_is_first_offered_basic(provider: Provider, takes: str) -> None:
    provider.clients["app"] = secret = None if takes == "none" else "hunter22"

    def register(seen: Seen) -> Reply:
        if seen.fields["token_endpoint_auth_method"] != takes:
            return 400, {}, {"error": "invalid_client_metadata"}
        return 201, {}, {"client_id": "app", "client_secret": secret}

    provider.faults["/register"] = register
    async with connected(provider.url, onSignIn=Person()) as client:
        assert await granted(client) == "read"
    assert provider.requests("/register")[0].fields["token_endpoint_auth_method"] == "client_secret_basic"


@pytest.mark.parametrize("missing", [[], [ISSUER_METADATA], [ISSUER_METADATA, RESOURCE_METADATA]])
async def test_configured_endpoints_replace_those_discovered_or_missing(
    provider: Provider, missing: Any
) -> None:
    provider.issuer_metadata = {"issuer": provider.issuer, "token_endpoint": f"{provider.issuer}/wrong"}
    provider.faults = {path: lambda _: (404, {}, b"") for path in missing}
    provider.clients["app"] = None
    oauth = {
        "authorizationUrl": f"{provider.issuer}/authorize?tenant=7",
        "tokenUrl": f"{provider.issuer}/token",
    }
    async with connected(
        provider.url, oauth=oauth | {"clientId": "app", "scopes": "read"}, onSignIn=Person()
    ) as client:
        provider.expire()
        assert (await granted(client), provider.refreshes()) == ("read", 1)
    assert len(provider.requests("/authorize", tenant="7")) == 1


async def test_an_issuer_that_lacks_the_device_flow_or_dpop_is_named(provider: Provider) -> None:
    for oauth, said in [
        ({"grant": "device_code"}, "offers no device flow"),
        ({"dpop": True}, "did not bind"),
    ]:
        assert said in str(await refusal(provider.url, oauth=oauth, onSignIn=Person()))


async def test_a_workloads_token_goes_only_to_its_audience_or_a_named_issuer(provider: Provider) -> None:
    token = jwt.encode({"aud": ["https://other.test"]}, None, "none")
    oauth = {"grant": "jwt_bearer", "workloadToken": token}
    assert "not the aud" in str(await refusal(provider.url, oauth=oauth))
    assert provider.requests("/token") == []

    provider.faults["/token"] = lambda _: (400, {}, {"error": "invalid_grant", "error_description": token})
    error = await refusal(provider.url, oauth=oauth | {"issuer": provider.issuer})
    assert "invalid_grant" in str(error) and token not in str(error)
    (sent,) = provider.requests("/token")
    assert sent.fields["assertion"] == token and "client_id" not in sent.fields


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot read"),
        (b"\n", "is empty"),
        ("a".encode("utf-16"), "UTF-8"),
        (b"a" * 70_000, "more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unfit_token_file_is_named(
    provider: Provider, tmp_path: Path, content: Any, said: str
) -> None:
    file = tmp_path / "token"
    if content:
        file.write_bytes(content)
    error = await refusal(provider.url, oauth={"grant": "jwt_bearer", "workloadTokenFile": file})
    assert error.code == "CONFIG_ERROR" and said in str(error) and str(file) in str(error)


async def test_the_identity_provider_and_the_issuer_see_nothing_of_the_others(provider: Provider) -> None:
    with Provider() as company:
        company.faults["/token"] = lambda _: (200, {}, {"access_token": "good-at-the-company"})
        oauth = {
            "grant": "token_exchange",
            "clientId": "app",
            "clientSecret": "hunter22",
            "idToken": "who-i-am",
        }
        error = await refusal(
            provider.url, oauth=oauth | {"idpIssuer": company.issuer, "idpClientId": "desk"}
        )
        assert "no ID-JAG" in str(error) and provider.requests("/token") == []
        (sent,) = company.requests("/token", client_id="desk", subject_token="who-i-am")
        assert "authorization" not in sent.headers and "client_secret" not in sent.fields


async def test_many_calls_ask_a_person_once_whatever_the_answer(provider: Provider) -> None:
    answers = [True, False, True]

    async def answer(request: MCPSignInRequest) -> str | bool:
        await harness.eventually(lambda: len(provider.requests("/mcp", method="tools/call")) >= sent)
        return answers.pop(0) and await Person()(request)

    sent = 0
    async with connected(provider.url, onSignIn=answer) as client:
        provider.revoke()
        sent = 10
        declined = await asyncio.gather(*(granted(client) for _ in range(10)), return_exceptions=True)
        assert all("declined" in str(error) for error in declined)
        assert await asyncio.gather(*(granted(client) for _ in range(10))) == ["read"] * 10
    assert answers == []


async def test_a_server_that_takes_no_token_costs_one_sign_in(provider: Provider) -> None:
    provider.faults["/mcp"] = lambda _: provider.challenge(401)
    person = Person()
    assert "just succeeded" in str(await refusal(provider.url, onSignIn=person))
    assert len(person.asked) == 1


async def test_a_new_issuer_never_sees_a_configured_client(provider: Provider) -> None:
    provider.clients["app"] = "app secret+"
    oauth = {"clientId": "app", "clientSecret": "app secret+"}
    with Provider() as other:
        async with connected(provider.url, oauth=oauth, onSignIn=Person()) as client:
            provider.resource_metadata["authorization_servers"] = [other.issuer]
            provider.expire()
            with pytest.raises(MCPError, match="belongs to the issuer"):
                await granted(client)
        pinned = await refusal(provider.url, oauth=oauth | {"issuer": provider.issuer}, onSignIn=Person())
        assert "oauth.issuer is" in str(pinned)
        assert {seen.path for seen in other.seen} == {ISSUER_METADATA}
    assert provider.requests("/register") == []


async def test_no_secret_shows_even_when_peers_echo_it(provider: Provider) -> None:
    provider.clients["app"] = "hunter22"
    logs: list[object] = []

    def echo(seen: Seen) -> Reply:
        said = json.dumps([seen.headers.get("authorization"), seen.fields.get("refresh_token"), "hunter22"])
        return 500, {}, {"error": "server_error", "error_description": said}

    oauth = {"clientId": "app", "clientSecret": "hunter22"}
    async with connected(provider.url, oauth=oauth, onSignIn=Person(), logger=logs.append) as client:
        for path in ("/mcp", "/token"):
            provider.faults = {path: echo}
            provider.expire()
            with pytest.raises(MCPError, match=r"\*\*\*") as caught:
                await granted(client)
            logs.append(caught.value.toJSON())
        shown = repr([logs, client, client.options])
    basic = provider.requests("/token")[0].headers["authorization"].removeprefix("Basic ")
    assert [secret for secret in [*provider.issued, "hunter22", basic] if secret in shown] == []


@pytest.mark.parametrize(
    ("algorithm", "make"),
    [
        ("ES256", lambda: ec.generate_private_key(ec.SECP256R1())),
        ("RS256", lambda: rsa.generate_private_key(65537, 2048)),
        ("EdDSA", ed25519.Ed25519PrivateKey.generate),
    ],
)
async def test_a_program_signs_in_with_its_key(
    provider: Provider, tmp_path: Path, algorithm: str, make: Any
) -> None:
    key, file = make(), tmp_path / "key.pem"
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    file.write_bytes(key.private_bytes(*form))
    provider.clients["robot"] = None
    oauth = {"grant": "client_credentials", "clientId": "robot", "privateKeyFile": str(file), "keyId": "k1"}
    async with connected(provider.url, oauth=oauth | {"scopes": "read write"}) as client:
        provider.expire()
        assert await granted(client, "write") == "read write"
    tokens = [seen.fields["client_assertion"] for seen in provider.requests("/token")]
    claims = [jwt.decode(token, key.public_key(), [algorithm], audience=provider.issuer) for token in tokens]
    assert {(claim["iss"], claim["sub"]) for claim in claims} == {("robot", "robot")}
    assert len({claim["jti"] for claim in claims}) == 2
    assert jwt.get_unverified_header(tokens[0])["kid"] == "k1"


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_the_typescript_sdk_as_server_and_issuer(path: str) -> None:
    with harness.listening(["node", Path(__file__).with_name("sdk_server.mjs")], path) as url:
        async with connected(url, onSignIn=Person()) as client:
            assert await granted(client, "scopes") == "mcp:tools"
