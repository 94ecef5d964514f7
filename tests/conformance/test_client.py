"""The official suite's client scenarios, from Python and from Node.

The suite passes some scenarios for a client that does nothing, or that fails halfway. So each must
also make a least number of checks, and the driver must get to its end or refuse for the right reason.
"""

import functools
import sys
from pathlib import Path

import pytest
from conformance import suite

HERE = Path(__file__).parent
DRIVERS = {"python": [sys.executable, str(HERE / "client.py")], "node": ["node", str(HERE / "client.mjs")]}
UNSCORED = [
    "auth/client-credentials-basic",
    "auth/client-credentials-jwt",
    "auth/dpop",
    "auth/dpop-nonce",
    "auth/enterprise-managed-authorization",
    "auth/wif-jwt-bearer",
    "json-schema-2020-12-preservation",
]
# No revision's set has these: two for a server with no resource metadata, and the skills extension's.
OUTSIDE = [
    ("2025-03-26", "auth/2025-03-26-oauth-metadata-backcompat"),
    ("2025-03-26", "auth/2025-03-26-oauth-endpoint-fallback"),
    ("2026-07-28", "sep-2640-client-no-prefetch"),
    ("2026-07-28", "sep-2640-client-verify-digest"),
    ("2026-07-28", "sep-2640-client-verify-size"),
    ("2026-07-28", "sep-2640-client-verify-frontmatter"),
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
    "sep-2640-client-no-prefetch": 1,
    "sep-2640-client-verify-digest": 1,
    "sep-2640-client-verify-size": 1,
    "sep-2640-client-verify-frontmatter": 1,
    "auth/2025-03-26-oauth-endpoint-fallback": 6,
    "auth/2025-03-26-oauth-metadata-backcompat": 12,
    "auth/authorization-server-migration": 27,
    "auth/basic-cimd": 12,
    "auth/client-credentials-basic": 7,
    "auth/client-credentials-jwt": 7,
    "auth/dpop": 12,
    "auth/enterprise-managed-authorization": 8,
    "auth/iss-normalized": 8,
    "auth/iss-supported-missing": 8,
    "auth/iss-unexpected": 8,
    "auth/iss-wrong-issuer": 8,
    "auth/metadata-issuer-mismatch": 3,
    "auth/pre-registration": 12,
    "auth/resource-mismatch": 2,
    "auth/scope-retry-limit": 10,
    "auth/scope-step-up": 22,
    "auth/wif-jwt-bearer": 7,
}
REFUSALS = {
    "auth/iss-normalized": "not the issuer",
    "auth/iss-supported-missing": "lacks the iss",
    "auth/iss-unexpected": "not the issuer",
    "auth/iss-wrong-issuer": "not the issuer",
    "auth/metadata-issuer-mismatch": "names another issuer",
    "auth/resource-mismatch": "which is not this server",
    "auth/scope-retry-limit": "wants more scope",
    "sep-2640-client-verify-digest": "its digest differs",
    "sep-2640-client-verify-size": "its size is",
    "sep-2640-client-verify-frontmatter": "its frontmatter differs",
}
CASES = [
    (revision, scenario)
    for revision in suite.REVISIONS
    for scenario in suite.scored("client", revision) + UNSCORED
]


@functools.cache
def whole_run(language: str, revision: str) -> dict[str, suite.Result]:
    return suite.run_client(DRIVERS[language], revision)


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
    assert {scenario for _, scenario in CASES + OUTSIDE} == set(suite.scenarios("client"))


# One whole run at a time is all that a small machine can take.
@pytest.mark.xdist_group("client-conformance")
@pytest.mark.parametrize(("revision", "scenario"), CASES)
@pytest.mark.parametrize("language", DRIVERS)
def test_scenario(language: str, revision: str, scenario: str) -> None:
    if scenario == suite.TIMED:
        assert alone(language, revision, scenario) == []
    else:
        assert problems(scenario, whole_run(language, revision)[scenario]) == []


@pytest.mark.parametrize(("revision", "scenario"), OUTSIDE)
@pytest.mark.parametrize("language", DRIVERS)
def test_a_scenario_outside_the_sets(language: str, revision: str, scenario: str) -> None:
    assert alone(language, revision, scenario) == []
