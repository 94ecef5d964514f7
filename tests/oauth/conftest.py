from collections.abc import Iterator

import pytest
from oauth.provider import Provider


@pytest.fixture
def provider() -> Iterator[Provider]:
    with Provider() as running:
        yield running
