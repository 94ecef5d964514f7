"""The core's own rules are tested from Rust; whatever a binding has a hand in, from every language."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from faults.faulty import Faulty
from harness.drivers import LANGUAGES, Driver


@pytest.fixture
def driver() -> Iterator[Driver]:
    with Driver("rust") as driver:
        yield driver


@pytest.fixture(params=LANGUAGES)
def each_driver(request: pytest.FixtureRequest) -> Iterator[Driver]:
    with Driver(request.param) as driver:
        yield driver


@pytest.fixture
def scripted(tmp_path: Path) -> Iterator[Callable[..., Faulty]]:
    """Starts scripted servers, which record what they receive."""
    with ExitStack() as servers:

        def start(transport: str, *rules: dict[str, Any], **settings: Any) -> Faulty:
            return servers.enter_context(Faulty(tmp_path, transport, *rules, **settings))

        yield start
