"""The official suite's server scenarios, on our own listener and inside FastAPI and Hono."""

import functools
import sys
from pathlib import Path

import harness
import pytest
from conformance import suite

REQUIRED = {"2025-11-25": 30, "2026-07-28": 37}
UNSCORED = {
    "2025-11-25": ["json-schema-2020-12", "server-session-lifecycle", "server-sse-polling"],
    "2026-07-28": [
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
        "tasks-capability-negotiation",
        "tasks-dispatch-and-envelope",
        "tasks-lifecycle",
        "tasks-mrtr-composition",
        "tasks-mrtr-input",
        "tasks-request-headers",
        "tasks-request-state-removal",
        "tasks-required-task-error",
        "tasks-status-notifications",
        "tasks-wire-fields",
    ],
}
# No revision's set has the skills extension's.
OUTSIDE = ["sep-2640-skills-directory", "sep-2640-skills-enumeration", "sep-2640-skills-manifest"]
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
    "server-sse-polling": 3,
    "server-stateless": 30,
    "tasks-capability-negotiation": 5,
    "tasks-dispatch-and-envelope": 9,
    "tasks-lifecycle": 9,
    "tasks-mrtr-input": 4,
    "tasks-request-headers": 5,
    "tasks-request-state-removal": 3,
    "tasks-required-task-error": 3,
    # The suite skips its one check, for every server.
    "tasks-status-notifications": 0,
    "tasks-wire-fields": 4,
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


@pytest.mark.parametrize(
    ("revision", "scenario"),
    [
        (revision, name)
        for revision in suite.REVISIONS
        for name in suite.scored("server", revision) + UNSCORED[revision]
    ],
)
@pytest.mark.parametrize(
    "host", [pytest.param(host, marks=pytest.mark.xdist_group(f"conformance-{host}")) for host in HOSTS]
)
def test_scenario(host: str, revision: str, scenario: str) -> None:
    result = results(host, revision)[scenario]
    assert result.failures + result.warnings == []
    assert len(result.passed) >= CHECKS.get(scenario, 2)


@pytest.mark.parametrize("host", ["listener", "hono"])
def test_the_scenarios_outside_the_sets(host: str) -> None:
    with harness.listening(HOSTS[host]) as url:
        for scenario in OUTSIDE:
            result = suite.run_server(url, "2026-07-28", scenario)[scenario]
            assert result.failures + result.warnings == []
            assert [check["id"] for check in result.checks if check["status"] == "SKIPPED"] == []
            assert len(result.passed) > 5


def test_every_scenario_of_the_suite_is_named_here() -> None:
    in_sets = {name for each in suite.REVISIONS for name in suite.scored("server", each) + UNSCORED[each]}
    assert in_sets | set(OUTSIDE) == set(suite.scenarios("server"))


@pytest.mark.xdist_group("conformance-listener")
@pytest.mark.parametrize("revision", suite.REVISIONS)
def test_no_scenario_is_left_out(revision: str) -> None:
    assert results("listener", revision).keys() == {*suite.scored("server", revision), *UNSCORED[revision]}
