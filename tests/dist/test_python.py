"""The wheel, the sdist and the git URL, each in a new virtual environment."""

import shutil
import sys
import tarfile
import zipfile
from email import message_from_bytes
from pathlib import Path

import harness
import pytest
from dist.packages import (
    BUILD_SECONDS,
    BUILDS,
    LICENCES,
    NOTICES,
    PROGRAMS,
    SDIST,
    VERSION,
    WHEEL,
    built,
    does_the_main_job,
    tree,
)
from harness import ROOT


def install(project: Path, *requirement: str | Path) -> Path:
    """Gives the interpreter of a new environment that has only this package."""
    python = project / "venv/bin/python"
    harness.run([sys.executable, "-m", "venv", project / "venv"])
    pip = [python, "-m", "pip", "install", "--no-cache-dir", *requirement]
    harness.run(pip, cwd=project, timeout=BUILD_SECONDS)
    return python


def works(project: Path, python: Path) -> None:
    does_the_main_job(project, python, shutil.copy(ROOT / "examples/demo.py", project))
    where = "import indusagi.mcp, indusagi_mcp as m; print(m.__version__, m.__file__)"
    assert harness.run([python, "-c", where], cwd=project).stdout.startswith(f"{VERSION} {project}/venv/")


@pytest.mark.usefixtures("no_compilers")
def test_the_wheel_works_without_rust_and_uninstalls_cleanly(project: Path) -> None:
    python = install(project, "--no-index", built(WHEEL))
    works(project, python)
    harness.run([python, "-m", "pip", "uninstall", "--yes", "indusagi-mcp"])
    assert list(project.glob("venv/**/*indusagi*")) == []


def test_mypy_accepts_a_users_program(project: Path) -> None:
    python, program = install(project, built(WHEEL)), shutil.copy(PROGRAMS / "typed.py", project)
    harness.run(
        [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, program], cwd=project
    )
    does_the_main_job(project, python, program)


def test_the_wheel_has_its_metadata_and_no_stray_files() -> None:
    with zipfile.ZipFile(built(WHEEL)) as wheel:
        names = wheel.namelist()
        metadata = message_from_bytes(wheel.read(f"indusagi_mcp-{VERSION}.dist-info/METADATA"))
    assert (metadata["Version"], metadata["License-Expression"]) == (VERSION, "MIT OR Apache-2.0")
    assert all(metadata[field] for field in ("Summary", "Keywords", "Classifier", "Requires-Python"))
    assert metadata["Description-Content-Type"].startswith("text/markdown")
    assert all("; extra == " in requirement for requirement in metadata.get_all("Requires-Dist"))
    assert {Path(name).name for name in names if "/licenses/" in name} == LICENCES
    sources = {name.removeprefix("bindings/python/") for name in tree()}
    generated = [name for name in names if name not in sources and ".dist-info/" not in name]
    assert generated == ["indusagi_mcp/_native.abi3.so"]


@BUILDS
def test_the_sdist_builds(project: Path, tmp_path: Path) -> None:
    # With the archive's own file times, cargo would take the checkout's build for this one's.
    harness.run(["tar", "--extract", "--touch", "--file", built(SDIST)], cwd=tmp_path)
    works(project, install(project, tmp_path / f"indusagi_mcp-{VERSION}"))


def test_the_sdist_holds_only_sources() -> None:
    with tarfile.open(built(SDIST)) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    assert names - set(tree()) == {"PKG-INFO", NOTICES}
    assert names > LICENCES


@BUILDS
def test_the_git_url_installs(project: Path, repository: Path) -> None:
    works(project, install(project, f"git+{repository.as_uri()}"))
