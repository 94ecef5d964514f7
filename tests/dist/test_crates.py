"""The crates: their metadata, their dependencies, and `cargo install`."""

import json
import re
from pathlib import Path

import harness
import pytest
from dist.packages import BUILD_SECONDS, BUILDS, GREETING, NOTICES, PROFILE, VERSION
from harness import ROOT

SHIPPED = ["indusagi-mcp-c", "indusagi-mcp-cli", "indusagi-mcp-python", "indusagi-mcp-node"]


def cargo(arguments: str) -> str:
    return harness.run(["cargo", *arguments.split(), "--locked"], cwd=ROOT).stdout


@BUILDS
def test_cargo_installs_the_command(project: Path) -> None:
    install = [
        "cargo",
        "install",
        "--locked",
        "--profile",
        PROFILE,
        "--path",
        ROOT / "cli",
        "--root",
        project,
    ]
    harness.run(install, cwd=project, timeout=BUILD_SECONDS)
    call = [project / "bin/indusagi-mcp", "call", "read_text_file", "path=hello.txt"]
    assert GREETING in harness.run([*call, "--mcp", "examples/mcp.json"], cwd=project).stdout


def test_every_manifest_has_the_workspaces_version_and_licence() -> None:
    crates = json.loads(cargo("metadata --no-deps --format-version 1"))["packages"]
    manifests = [crate for crate in crates if crate["name"] in ("indusagi-mcp", *SHIPPED)]
    assert len(manifests) == 5
    for manifest in [*manifests, json.loads((ROOT / "package.json").read_text())]:
        assert (manifest["version"], manifest["license"]) == (VERSION, "MIT OR Apache-2.0"), manifest["name"]
        assert manifest["description"] and manifest["keywords"], manifest["name"]


@pytest.mark.parametrize("package", SHIPPED)
def test_a_package_built_alone_gets_the_features_that_were_tested(package: str) -> None:
    def features(selection: str) -> set[str]:
        listing = cargo(f"tree {selection} --edges normal,build --prefix none --format {{p}}:{{f}}")
        return set(listing.replace(" (*)", "").splitlines())

    assert features(f"--package {package}") - features("--workspace") == set()


@pytest.mark.parametrize("package", SHIPPED)
def test_the_notices_cover_every_crate_that_is_linked(package: str) -> None:
    harness.run(["make", NOTICES], cwd=ROOT)
    notices = (ROOT / NOTICES).read_text()
    sections = dict(re.findall(r"^======== (\S+ \S+)\n(.*?)(?=^======== \S|\Z)", notices, re.M | re.S))
    listing = cargo(f"tree --package {package} --edges normal,no-proc-macro --prefix none")
    linked = {" ".join(crate) for crate in re.findall(r"^(?!indusagi-mcp)(\S+) v(\S+)", listing, re.M)}
    assert {crate for crate in linked if not re.match(r"Licence: \(?\w", sections.get(crate, ""))} == set()
    [tokio] = [sections[crate] for crate in linked if crate.startswith("tokio ")]
    assert "Tokio Contributors" in tokio and "Permission is hereby granted" in tokio
    assert str(Path.home()) not in notices
