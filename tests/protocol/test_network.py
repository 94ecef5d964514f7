"""HTTPS and proxies. `mcp.test` is a reserved name, which only the tests' own proxy is ever given."""

import base64
from pathlib import Path

import harness
import pytest
from harness.drivers import LANGUAGES, Driver
from protocol.network import Authority, Proxy
from protocol.vocabulary import Scripted, assert_usable

NO_PROXIES = {
    case(f"{kind}_proxy"): None for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper)
}


@pytest.fixture
def authority(tmp_path: Path) -> Authority:
    return Authority(tmp_path / "company.pem")


@pytest.mark.parametrize(
    ("transport", "era"), [("http", "handshake"), ("http", "stateless"), ("sse", "handshake")]
)
def test_an_extra_authority_is_trusted(
    each_driver: Driver, scripted: Scripted, authority: Authority, transport: str, era: str
) -> None:
    server = scripted(transport, era=era, certificate=authority.issue("127.0.0.1"))
    assert server.url.startswith("https://")
    assert_usable(each_driver.connect({**server.config, "caFile": str(authority.file)}))


def test_an_extra_authority_is_trusted_beside_the_systems(
    scripted: Scripted, authority: Authority, tmp_path: Path
) -> None:
    system = Authority(tmp_path / "system.pem")
    with Driver("rust", env={"SSL_CERT_FILE": str(system.file)}) as driver:
        for issuer in (system, authority):
            server = scripted("http", certificate=issuer.issue("127.0.0.1"))
            assert_usable(driver.connect({**server.config, "caFile": str(authority.file)}))
        # One client's authority is not another's.
        assert "certificate" in driver.client(name="peer", config=server.config).fail("connect").message


@pytest.mark.parametrize(
    ("host", "days", "why"), [("other.test", 1, "not valid for"), ("127.0.0.1", -1, "expired")]
)
def test_a_bad_certificate_is_refused_before_anything_is_sent(
    driver: Driver, scripted: Scripted, authority: Authority, host: str, days: int, why: str
) -> None:
    server = scripted("http", certificate=authority.issue(host, days))
    failure = driver.client(name="peer", config={**server.config, "caFile": str(authority.file)}).fail(
        "connect"
    )
    assert failure.code == "CONNECTION_FAILED"
    assert why in failure.message
    assert server.events("message", "request") == []


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_an_unusable_ca_file_is_named(
    driver: Driver, scripted: Scripted, tmp_path: Path, content: str | None
) -> None:
    file = tmp_path / "ca.pem"
    if content:
        file.write_text(content)
    failure = driver.client(name="peer", config={**scripted("http").config, "caFile": str(file)}).fail(
        "connect"
    )
    assert failure.code == "CONFIG_ERROR"
    assert str(file) in failure.message


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_plain_http_goes_through_the_proxy(scripted: Scripted, variable: str) -> None:
    server = scripted("http")
    with Proxy(server.url) as proxy, Driver("rust", env={**NO_PROXIES, variable: proxy.url}) as driver:
        assert_usable(driver.connect({"url": "http://mcp.test/mcp"}))
        assert proxy.heads[0].startswith("POST http://mcp.test/mcp ")


@pytest.mark.parametrize("language", LANGUAGES)
def test_https_is_tunnelled_and_the_proxy_sees_only_its_own_credentials(
    scripted: Scripted, authority: Authority, language: str
) -> None:
    server = scripted("http", certificate=authority.issue("mcp.test"))
    config = {
        "url": "https://mcp.test/mcp",
        "caFile": str(authority.file),
        "headers": {"Authorization": "Bearer mine"},
    }
    with Proxy(server.url) as proxy:
        with Driver(
            language, env={**NO_PROXIES, "HTTPS_PROXY": proxy.url.replace("//", "//user:word@")}
        ) as driver:
            assert_usable(driver.connect(config))
        assert proxy.heads
        for head in proxy.heads:
            assert head.startswith("CONNECT mcp.test:443 ")
            assert base64.b64encode(b"user:word").decode() in head
            assert "mine" not in head
    assert all("proxy-authorization" not in entry["headers"] for entry in server.events("message"))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_never_goes_through_a_proxy(scripted: Scripted, host: str) -> None:
    server = scripted("http")
    with (
        Proxy(server.url) as proxy,
        Driver("rust", env={**NO_PROXIES, "HTTP_PROXY": proxy.url, "ALL_PROXY": proxy.url}) as driver,
    ):
        assert_usable(driver.connect({"url": server.url.replace("127.0.0.1", host)}))
        assert proxy.heads == []


def test_a_proxy_that_cannot_be_reached_is_blamed_without_its_password() -> None:
    proxy = f"http://user:hidden@127.0.0.1:{harness.free_port()}"
    with Driver("rust", env={**NO_PROXIES, "HTTPS_PROXY": proxy}) as driver:
        message = driver.client(name="peer", config={"url": "https://mcp.test/mcp"}).fail("connect").message
    assert "proxy" in message
    assert "hidden" not in message


@pytest.mark.parametrize(
    ("variable", "hosts", "is_exempt"),
    [
        ("NO_PROXY", "other.test, 0.0.0.0", True),
        ("no_proxy", "0.0.0.0/8", True),
        ("NO_PROXY", "*", True),
        ("NO_PROXY", "other.test,192.0.2.0/24", False),
    ],
)
def test_no_proxy_exempts_the_hosts_that_it_names(
    scripted: Scripted, variable: str, hosts: str, is_exempt: bool
) -> None:
    server = scripted("http")
    # No loopback address, yet a request that goes past the proxy reaches only our own server.
    config = {"url": server.url.replace("127.0.0.1", "0.0.0.0")}
    with (
        Proxy(server.url) as proxy,
        Driver("rust", env={**NO_PROXIES, "HTTP_PROXY": proxy.url, variable: hosts}) as driver,
    ):
        assert_usable(driver.connect(config))
        assert (proxy.heads == []) == is_exempt
        if is_exempt:
            server.close()
            assert "proxy" not in driver.client(name="peer", config=config).fail("connect").message
