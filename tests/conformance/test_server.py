"""The official suite's server scenarios, on our own listener and inside FastAPI and Hono."""

import functools
import sys
from pathlib import Path

import harness
import pytest
from conformance import suite

REQUIRED = {"2025-11-25": 30, "2026-07-28": 37}
UNSCORED = {
    "2025-11-25": ["json-schema-2020-12", "server-session-lifecycle"],
    "2026-07-28": ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"],
}
# A scenario can pass with a fixture missing, by skipping checks. Most make two: their own, and one
# of every message against the schema.
CHECKS = {
    "caching": 8,
    "elicitation-sep1034-defaults": 6,
    "elicitation-sep1330-enums": 6,
    "http-custom-header-server-validation": 10,
    "http-header-validation": 14,
    "input-required-result-basic-elicitation": 3,
    "input-required-result-basic-list-roots": 3,
    "input-required-result-basic-sampling": 3,
    "input-required-result-multi-round": 4,
    "input-required-result-multiple-input-requests": 3,
    "input-required-result-non-tool-request": 3,
    "input-required-result-request-state": 3,
    "input-required-result-validate-input": 3,
    "json-schema-2020-12": 8,
    "sep-2164-resource-not-found": 4,
    "server-initialize": 3,
    "server-session-lifecycle": 3,
    "server-sse-multiple-streams": 1,
    "server-stateless": 30,
    "tools-list": 3,
}


HERE = Path(__file__).parent
HOSTS = {
    "listener": [sys.executable, HERE / "server.py", "0"],
    "fastapi": [sys.executable, HERE / "in_fastapi.py"],
    "hono": ["node", HERE / "in_hono.mjs"],
}


@functools.cache
def results(host: str, revision: str) -> dict[str, suite.Result]:
    with harness.listening(HOSTS[host]) as url:
        return suite.run_server(url, revision)


def test_the_suite_requires_what_the_docs_say() -> None:
    assert {revision: len(suite.scored("server", revision)) for revision in suite.REVISIONS} == REQUIRED


@pytest.mark.xdist_group("server-conformance")
@pytest.mark.parametrize(
    ("revision", "scenario"),
    [
        (revision, name)
        for revision in suite.REVISIONS
        for name in suite.scored("server", revision) + UNSCORED[revision]
    ],
)
@pytest.mark.parametrize("host", HOSTS)
def test_scenario(host: str, revision: str, scenario: str) -> None:
    result = results(host, revision)[scenario]
    assert result.failures + result.warnings == []
    assert len(result.passed) >= CHECKS.get(scenario, 2)
