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
    HERE,
    LICENCES,
    PROGRAMS,
    TARBALL,
    VERSION,
    built,
    does_the_main_job,
)
from harness import NODE_MODULES, ROOT

BUN = "bun@1.5.0"
USERS = {
    "import": 'import * as mcp from "indusagi-mcp";',
    "require": 'const mcp = require("indusagi-mcp");',
}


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


def test_bun_runs_the_library_and_the_command(project: Path, tmp_path: Path) -> None:
    install(project, built(TARBALL))
    harness.run(
        ["npm", "install", "--no-audit", "--ignore-scripts", "--prefix", tmp_path / "bun", BUN], timeout=600
    )
    bun = [
        "env",
        "DO_NOT_TRACK=1",
        min(tmp_path.glob("bun/node_modules/@oven/*/bin/bun"), key=lambda path: len(str(path))),
        "--no-install",
    ]
    does_the_main_job(project, *bun, shutil.copy(ROOT / "examples/demo.mjs", project))
    status = [*bun, "node_modules/.bin/indusagi-mcp", "--mcp", "examples/mcp.json", "status"]
    assert harness.run(status, cwd=project).stdout.count(" ready ") == 2


@pytest.mark.parametrize("output", ["esm", "cjs"])
@pytest.mark.parametrize("user", USERS)
def test_a_bundle_works_or_says_what_to_mark(project: Path, tmp_path: Path, user: str, output: str) -> None:
    install(project, built(TARBALL))
    job = 'console.log(mcp.loadMCPConfig("examples/mcp.json").map((server) => server.name).join());'
    (project / "app.js").write_text(USERS[user] + job)
    bundle = project / f"out/app.{output[0].replace('e', 'm')}js"
    options = ["--bundle", "--platform=node", f"--format={output}", f"--outfile={bundle}"]
    assert (
        "WARNING" not in harness.run([NODE_MODULES / ".bin/esbuild", "app.js", *options], cwd=project).stderr
    )
    beside, away = (
        harness.run(["node", each], cwd=project, check=False)
        for each in (bundle, shutil.copy(bundle, tmp_path))
    )
    assert away.returncode == 1 and "--external:indusagi-mcp" in away.stderr.partition("\nError: ")[2]
    if (user, output) == ("require", "esm"):
        assert "--external:indusagi-mcp" in beside.stderr.partition("\nError: ")[2]
    else:
        assert beside.stdout == "filesystem,everything\n"


def test_with_no_addon_the_error_names_the_platform_and_the_remedies(project: Path) -> None:
    def error(pretence: str = "") -> str:
        program = (
            f'{pretence}; try {{ require("indusagi-mcp") }} catch (error) {{ console.log(error.message) }}'
        )
        return harness.run(["node", "-e", program], cwd=project).stdout

    install(project, "--offline", "--omit=optional", built(f"npm/{TARBALL}"))
    assert (
        f"loads on {HERE.npm}. Install its optional dependency indusagi-mcp-{HERE.npm}, or build" in error()
    )
    elsewhere = error('Object.defineProperty(process, "arch", { value: "riscv64" })')
    assert "loads on linux-riscv64-gnu. Build it from source" in elsewhere and "npm install git+" in elsewhere


@BUILDS
def test_the_git_url_installs(project: Path, repository: Path) -> None:
    install(project, f"git+{repository.as_uri()}")
    works(project)
