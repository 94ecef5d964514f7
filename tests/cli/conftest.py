from pathlib import Path

import pytest
from cli.command import Command


@pytest.fixture
def mcp(tmp_path: Path) -> Command:
    return Command(tmp_path)
