"""Tests of what `make dist` and `make install` produce, each in an empty place outside the checkout."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
from dist.packages import tree
from harness import ROOT, TARGET


@pytest.fixture(scope="session", autouse=True)
def away_from_the_checkout() -> Iterator[None]:
    """No program finds the checkout's packages, and every build shares one target folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "MYPYPATH", "NODE_PATH", "LD_LIBRARY_PATH", "MAKEFLAGS"):
            patch.delenv(name, raising=False)
        patch.setenv("CARGO_TARGET_DIR", str(TARGET.parent))
        # Each install from source compiles the engine anew, which takes four times as long for release.
        patch.setenv("MATURIN_PEP517_ARGS", "--profile dev")
        patch.setenv("INDUSAGI_MCP_PROFILE", "dev")
        yield


@pytest.fixture
def project(tmp_path: Path) -> Path:
    """A user's folder, with the demo's config and file."""
    examples = tmp_path / "project/examples"
    examples.mkdir(parents=True)
    shutil.copy(ROOT / "examples/hello.txt", examples)
    servers = {"filesystem": harness.filesystem(examples), "everything": harness.everything()}
    (examples / "mcp.json").write_text(json.dumps({"servers": servers}))
    return examples.parent


@pytest.fixture
def no_compilers(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Leaves only Node, npm and a shell on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("node", "npm", "sh"):
        (folder / name).symlink_to(os.path.realpath(shutil.which(name) or name))
    monkeypatch.setenv("PATH", str(folder))


@pytest.fixture(scope="session")
def repository(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A git repository of the checkout as it stands, uncommitted changes included.

    Cargo tells copies of a workspace apart only by file times, so those sharing a target folder must match.
    """
    folder = tmp_path_factory.mktemp("repository")
    for name in tree():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgSign=false",
    ]
    for command in ("init --quiet", "add --all", "commit --quiet --message=snapshot"):
        harness.run([*git, *command.split()], cwd=folder)
    return folder
