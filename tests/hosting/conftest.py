"""The programs in hosts/, as commands and as running HTTP servers."""

import sys
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest

HOSTS = Path(__file__).parent / "hosts"


@pytest.fixture(scope="session", params=["python", "node", "c"])
def host(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    """The command of one language's host, to which `stdio` or `http` is to be added."""
    if request.param == "c":
        return [str(harness.compile_c(HOSTS / "tools.c", tmp_path_factory.mktemp("host")))]
    if request.param == "node":
        return ["node", str(HOSTS / "tools.mjs")]
    return [sys.executable, str(HOSTS / "tools.py")]


@pytest.fixture(scope="module")
def host_url(host: list[str]) -> Iterator[str]:
    with harness.listening([*host, "http"]) as url:
        yield url
