"""The official suite's client scenarios, from Python and from Node.

The suite passes some scenarios for a client that does nothing, or that fails halfway. So each must
also make a least number of checks, and the driver must get to its end or refuse for the right reason.
"""

import functools
import sys
import warnings
from pathlib import Path

import pytest
from conformance import suite

HERE = Path(__file__).parent
DRIVERS = {"python": [sys.executable, str(HERE / "client.py")], "node": ["node", str(HERE / "client.mjs")]}
UNSCORED = [
    "auth/client-credentials-basic",
    "auth/client-credentials-jwt",
    "json-schema-2020-12-preservation",
]
EARLIER = [
    ("2025-03-26", "auth/2025-03-26-oauth-metadata-backcompat"),
    ("2025-03-26", "auth/2025-03-26-oauth-endpoint-fallback"),
]

# The checks that must succeed, where it is not the 14 of a whole sign-in and a call.
LEAST = {
    "initialize": 1,
    "tools_call": 2,
    "elicitation-sep1034-client-defaults": 5,
    "sse-retry": 3,
    "request-metadata": 7,
    "sep-2322-client-request-state": 5,
    "http-standard-headers": 9,
    "http-custom-headers": 18,
    "http-invalid-tool-headers": 12,
    "json-schema-ref-no-deref": 1,
    "json-schema-2020-12-preservation": 9,
    "auth/2025-03-26-oauth-endpoint-fallback": 6,
    "auth/2025-03-26-oauth-metadata-backcompat": 12,
    "auth/authorization-server-migration": 27,
    "auth/basic-cimd": 12,
    "auth/client-credentials-basic": 7,
    "auth/client-credentials-jwt": 7,
    "auth/iss-normalized": 8,
    "auth/iss-supported-missing": 8,
    "auth/iss-unexpected": 8,
    "auth/iss-wrong-issuer": 8,
    "auth/metadata-issuer-mismatch": 3,
    "auth/pre-registration": 12,
    "auth/resource-mismatch": 2,
    "auth/scope-retry-limit": 10,
    "auth/scope-step-up": 22,
}
REFUSALS = {
    "auth/iss-normalized": "not the issuer",
    "auth/iss-supported-missing": "lacks the iss",
    "auth/iss-unexpected": "not the issuer",
    "auth/iss-wrong-issuer": "not the issuer",
    "auth/metadata-issuer-mismatch": "names another issuer",
    "auth/resource-mismatch": "which is not this server",
    "auth/scope-retry-limit": "wants more scope",
}
CASES = [
    (revision, scenario)
    for revision in suite.REVISIONS
    for scenario in suite.scored("client", revision) + UNSCORED
]


@functools.cache
def whole_run(language: str, revision: str) -> dict[str, suite.Result]:
    # One process serves every mock, and starves among so many drivers unless they give way.
    return suite.run_client(["nice", *DRIVERS[language]], revision)


def problems(scenario: str, result: suite.Result) -> list[str]:
    found = result.failures + result.warnings
    if len(result.passed) < LEAST.get(scenario, 14):
        found.append(f"only {len(result.passed)} checks succeeded")
    if scenario in REFUSALS and REFUSALS[scenario] not in result.stderr:
        found.append(f"the driver did not refuse as it should: {result.stderr[-500:]}")
    if scenario not in REFUSALS and "finished" not in result.stdout:
        found.append(f"the driver did not finish: {result.stderr[-500:]}")
    return found


def alone(language: str, revision: str, scenario: str) -> list[str]:
    return problems(scenario, suite.run_client(DRIVERS[language], revision, scenario)[scenario])


def test_the_sets_are_whole() -> None:
    assert [len(suite.scored("client", revision)) for revision in suite.REVISIONS] == [18, 32]


# One whole run at a time is all that a small machine can take.
@pytest.mark.xdist_group("client-conformance")
@pytest.mark.parametrize(("revision", "scenario"), CASES)
@pytest.mark.parametrize("language", DRIVERS)
def test_scenario(language: str, revision: str, scenario: str) -> None:
    result = whole_run(language, revision)[scenario]
    found = problems(scenario, result)
    # The suite starts up to 39 drivers at once. That upsets the scenario that times a reconnection,
    # and on a busy machine can stall a mock until it drops a connection, or is taken for an old server.
    if found and (scenario == "sse-retry" or revision == "2026-07-28"):
        warnings.warn(f"run again alone, after: {found}", stacklevel=1)
        found = alone(language, revision, scenario)
    assert found == []


@pytest.mark.parametrize(("revision", "scenario"), EARLIER)
@pytest.mark.parametrize("language", DRIVERS)
def test_a_server_with_no_resource_metadata(language: str, revision: str, scenario: str) -> None:
    assert alone(language, revision, scenario) == []
