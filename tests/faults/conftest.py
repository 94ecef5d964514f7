"""`every_host` runs a test from C, Python and Node; `host` is for one that no binding could affect."""

from contextlib import ExitStack

import pytest
from faults.faulty import Faulty
from harness.drivers import Driver


@pytest.fixture
def faulty(tmp_path):
    """Makes servers that are closed when the test ends."""
    with ExitStack() as servers:
        yield lambda *script, **settings: servers.enter_context(Faulty(tmp_path, *script, **settings))


@pytest.fixture
def host():
    with Driver("c") as driver:
        yield driver


@pytest.fixture(params=["c", "python", "node"])
def every_host(request):
    with Driver(request.param) as driver:
        yield driver
