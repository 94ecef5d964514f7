"""Points the tests, and the programs that they start, at this checkout, and shares them out among workers."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
PATHS = [str(ROOT / path) for path in ("bindings/python", "bindings/python/indusagi_mcp_namespace", "tests")]

sys.path[:0] = PATHS
os.environ["PYTHONPATH"] = os.pathsep.join(PATHS)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if sys.platform != "linux" and item.get_closest_marker("linux"):
        pytest.skip("it reads Linux's /proc")


def pytest_xdist_auto_num_workers() -> int:
    """For `-n auto`. A test spends about half of its time waiting."""
    return min(2 * (os.cpu_count() or 1), 8)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Tests that share a module's fixture go to one worker, so that it is set up once."""
    for item in items:
        scopes = {fixtures[-1].scope for fixtures in item._fixtureinfo.name2fixturedefs.values()}
        if "module" in scopes and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
