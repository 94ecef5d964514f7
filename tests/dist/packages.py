"""Where the packages are, and what each must do once installed."""

import os
import platform
import tomllib
from pathlib import Path
from typing import NamedTuple

import harness
import pytest
from harness import ROOT

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PROFILE = os.environ.get("PROFILE", "release")
PROGRAMS = Path(__file__).with_name("programs")
GREETING = (ROOT / "examples/hello.txt").read_text().strip()
NOTICES = "LICENSE-THIRD-PARTY"
LICENCES = {"LICENSE-MIT", "LICENSE-APACHE", NOTICES}
BUILD_SECONDS = 1400
# Builds share one target folder, so the tests that start one take turns.
BUILDS = pytest.mark.xdist_group("builds")

WHEEL = f"indusagi_mcp-{VERSION}-cp310-abi3-manylinux*_{platform.machine()}.whl"
SDIST = f"indusagi_mcp-{VERSION}.tar.gz"
TARBALL = f"indusagi-mcp-{VERSION}.tgz"
C_ARCHIVE = f"indusagi-mcp-c-{VERSION}-linux-{platform.machine()}.tar.gz"


class Platform(NamedTuple):
    rust: str
    npm: str
    wheel: str


PLATFORMS = [
    Platform(*line.split())
    for line in (ROOT / "packaging/platforms").read_text().splitlines()
    if line[0] != "#"
]
[HERE] = [each for each in PLATFORMS if each.rust == f"{platform.machine()}-unknown-linux-gnu"]


def built(pattern: str) -> Path:
    found = list((ROOT / "dist").glob(pattern))
    assert len(found) == 1, f"dist/ should have one {pattern}: run `make dist`"
    return found[0]


def tree() -> list[str]:
    """The files of the checkout that git does not ignore."""
    listing = harness.run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    return [name for name in listing.stdout.split("\0") if (ROOT / name).is_file()]


def does_the_main_job(project: Path, *command: str | Path) -> None:
    """The program lists both servers' tools, and reads a file through one."""
    output = harness.run(command, cwd=project).stdout
    for expected in ("read_text_file", "get-sum", GREETING):
        assert expected in output
