"""The npm tarball and the git URL, each in a new project."""

import json
import shutil
import tarfile
from pathlib import Path

import harness
import pytest
from dist.packages import (
    BUILD_SECONDS,
    BUILDS,
    LICENCES,
    PROGRAMS,
    TARBALL,
    VERSION,
    built,
    does_the_main_job,
)
from harness import NODE_MODULES, ROOT


def install(project: Path, *package: str | Path) -> None:
    (project / "package.json").write_text('{"private": true}')
    harness.run(["npm", "install", "--no-audit", "--no-fund", *package], cwd=project, timeout=BUILD_SECONDS)
    assert len(list(project.glob("node_modules/[!.]*"))) == 1, "the package has no dependencies"


def works(project: Path) -> None:
    does_the_main_job(project, "node", shutil.copy(ROOT / "examples/demo.mjs", project))


@pytest.mark.usefixtures("no_compilers")
def test_the_tarball_works_without_rust(project: Path) -> None:
    install(project, "--offline", built(TARBALL))
    works(project)


@pytest.mark.parametrize("name", ["indusagi-mcp", "indusagi"])
@pytest.mark.parametrize(
    ("suffix", "loader"), [("m", "import {"), ("c", "require(")], ids=["import", "require"]
)
def test_tsc_accepts_a_users_program(project: Path, name: str, suffix: str, loader: str) -> None:
    install(project, f"{name}@file:{built(TARBALL)}")
    source, compiled = project / f"typed.{suffix}ts", project / f"typed.{suffix}js"
    source.write_text((PROGRAMS / "typed.ts").read_text().replace('"indusagi-mcp', f'"{name}'))
    options = "--strict --module nodenext --target es2022 --types node --typeRoots".split()
    harness.run([NODE_MODULES / ".bin/tsc", *options, NODE_MODULES / "@types", source], cwd=project)
    assert loader in compiled.read_text()
    does_the_main_job(project, "node", compiled)


def test_the_tarball_has_its_metadata_and_no_stray_files(tmp_path: Path) -> None:
    with tarfile.open(built(TARBALL)) as tarball:
        names = {name.removeprefix("package/") for name in tarball.getnames()}
        package = json.load(tarball.extractfile("package/package.json"))
    assert (package["version"], package["license"]) == (VERSION, "MIT OR Apache-2.0")
    assert all(package[field] for field in ("description", "keywords", "engines", "os", "cpu"))
    assert "scripts" not in package
    others = {name for name in names if not name.endswith((".js", ".mjs", ".d.ts", ".d.mts"))}
    assert others == {"package.json", "README.md", "bindings/node/indusagi_mcp.node", *LICENCES}


@BUILDS
def test_the_git_url_installs(project: Path, repository: Path) -> None:
    install(project, f"git+{repository.as_uri()}")
    works(project)
