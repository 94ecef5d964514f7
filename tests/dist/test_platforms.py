"""Every platform's files in dist/, whether or not this machine can run them."""

import json
import os
import re
import shutil
import struct
import sys
import tarfile
import zipfile
from collections import defaultdict
from pathlib import Path

import harness
import pytest
from dist.packages import HERE, LICENCES, PLATFORMS, PROFILE, TARBALL, VERSION, built
from harness import ROOT, TARGET

DIST = ROOT / "dist"
WHEELS = sorted(DIST.glob("*.whl"))
ADDONS = sorted(DIST.glob(f"npm/indusagi-mcp-*-{VERSION}.tgz"))
ARCHIVES = sorted(DIST.glob("indusagi-mcp-c-*.tar.gz"))
PACKAGES = [*WHEELS, *ADDONS, *ARCHIVES]
# How a program for each system and processor starts.
HEADERS = {
    "linux-x64": rb"\x7fELF.{14}\x3e\x00",
    "linux-arm64": rb"\x7fELF.{14}\xb7\x00",
    "darwin-x64": rb"\xcf\xfa\xed\xfe\x07\x00\x00\x01",
    "darwin-arm64": rb"\xcf\xfa\xed\xfe\x0c\x00\x00\x01",
    "win32-x64": rb"MZ.{,1024}?PE\x00\x00\x64\x86",
}


def named(path: Path) -> str:
    return path.name


def contents(package: Path) -> dict[str, bytes]:
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(package) as tarball:
        return {member.name: tarball.extractfile(member).read() for member in tarball if member.isfile()}


def machines(package: Path) -> list[str]:
    """What each binary in a package was built for."""
    files = contents(package).values()
    return [name for data in files for name, header in HEADERS.items() if re.match(header, data, re.DOTALL)]


def binaries(package: Path, system: str) -> dict[str, bytes]:
    header = b"|".join(header for name, header in HEADERS.items() if name.startswith(system))
    found = {name: data for name, data in contents(package).items() if re.match(header, data, re.DOTALL)}
    assert found
    return found


def load_commands(binary: bytes) -> dict[int, list[bytes]]:
    """What a Mach-O file tells the loader, by kind."""
    found, at = defaultdict(list), 32
    for _ in range(struct.unpack_from("<I", binary, 16)[0]):
        kind, size = struct.unpack_from("<II", binary, at)
        found[kind].append(binary[at : at + size])
        at += size
    return found


@pytest.mark.parametrize("wheel", WHEELS, ids=named)
def test_a_wheel_is_abi3_and_holds_one_engine_for_its_platform(wheel: Path) -> None:
    _, _, python, abi, tag = wheel.stem.split("-")
    assert (python, abi) == ("cp310", "abi3")
    # The machine's own compiler gives a wheel for the machine's own glibc.
    platform = {each.wheel: each for each in PLATFORMS}.get(tag, HERE)
    assert machines(wheel) == [re.sub("-(gnu|musl)$", "", platform.npm)]
    assert platform.wheel == tag or tag.startswith("manylinux")


@pytest.mark.parametrize("wheel", [wheel for wheel in WHEELS if "linux" in wheel.name], ids=named)
def test_auditwheel_agrees_with_a_linux_wheels_tag(wheel: Path) -> None:
    def parsed(text: str) -> tuple[str, str, int]:
        family, minor, machine = re.search(r"(m[a-z]+linux_\d)_(\d+)_(x86_64|aarch64)", text).groups()
        return family, machine, int(minor)

    report = " ".join(harness.run([sys.executable, "-m", "auditwheel", "show", wheel]).stdout.split())
    needed, claimed = parsed(re.search(r'platform tag: "(.*?)"', report)[1]), parsed(wheel.name)
    assert needed[:2] == claimed[:2] and needed[2] <= claimed[2], report


def test_the_addon_and_the_c_files_need_no_newer_glibc_than_the_wheel_beside_them() -> None:
    wheels = [wheel for wheel in WHEELS if "manylinux" in wheel.name]
    assert wheels
    for wheel in wheels:
        allowed, machine = re.search(r"manylinux_2_(\d+)_(\w+)", wheel.name).groups()
        [npm] = [each.npm for each in PLATFORMS if each.rust == f"{machine}-unknown-linux-gnu"]
        for package in (built(f"npm/*-{npm}-*.tgz"), built(f"*-linux-{machine}.tar.gz")):
            for name, data in binaries(package, "linux").items():
                assert max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", data))) <= int(allowed), name


@pytest.mark.parametrize(
    "package", [each for each in PACKAGES if re.search("macos|darwin", each.name)], ids=named
)
def test_a_file_for_macos_11_needs_only_the_systems_libraries_and_is_signed_for_arm(package: Path) -> None:
    needs, own_name, signature, version = 0xC, 0xD, 0x1D, 0x32
    for name, data in binaries(package, "darwin").items():
        commands = load_commands(data)
        assert {struct.unpack_from("<II", each, 8) for each in commands[version]} == {(1, 11 << 16)}, name
        libraries = [each[24:] for each in commands[needs]]
        assert libraries and all(each.startswith((b"/usr/lib/", b"/System/Library/")) for each in libraries)
        assert [each[24:31] for each in commands[own_name]] == ([] if "/bin/" in name else [b"@rpath/"])
        assert commands[signature] or "x64" in package.name or "x86_64" in package.name, name


@pytest.mark.parametrize("addon", ADDONS, ids=named)
def test_a_platforms_npm_package_holds_only_its_addon(addon: Path) -> None:
    files, main = contents(addon), contents(DIST / "npm" / TARBALL)
    manifest = json.loads(files["package/package.json"])
    assert set(files) == {f"package/{name}" for name in ("package.json", "indusagi_mcp.node", *LICENCES)}
    assert machines(addon) == [f"{manifest['os'][0]}-{manifest['cpu'][0]}"]
    assert manifest.get("libc") == {"gnu": ["glibc"], "musl": ["musl"]}.get(manifest["name"].split("-")[-1])
    assert json.loads(main["package/package.json"])["optionalDependencies"][manifest["name"]] == VERSION


def test_the_main_npm_package_holds_no_engine_and_the_single_tarball_one() -> None:
    assert machines(DIST / "npm" / TARBALL) == []
    assert len(machines(DIST / TARBALL)) == 1
    assert len(WHEELS) == len(ADDONS) == len(ARCHIVES) > 0


@pytest.mark.parametrize("package", [*PACKAGES, DIST / TARBALL], ids=named)
def test_no_file_names_a_folder_of_the_builder(package: Path) -> None:
    if PROFILE == "dev" and "CARGO_BUILD_RUSTFLAGS" not in os.environ:
        pytest.skip("outside CI, a dev build keeps its paths")
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    folders = [
        f"{folder}/" for folder in (Path.home(), cargo, ROOT, TARGET.parent, (ROOT / "build").resolve())
    ]
    found = [
        (name, each) for name, data in contents(package).items() for each in folders if each.encode() in data
    ]
    assert found == []


@pytest.mark.parametrize("python", ["python3.10", sys.executable], ids=["oldest", "current"])
def test_pip_and_npm_pick_their_files_and_need_no_compiler(
    python: str, tmp_path: Path, request: pytest.FixtureRequest
) -> None:
    program = shutil.which(python, path=f"{ROOT}/build/python3.10/bin:{os.environ['PATH']}")
    if not program or harness.run([program, "--version"], check=False).returncode:
        pytest.skip(f"{python} is not installed")
    request.getfixturevalue("no_compilers")
    empty = {**dict.fromkeys(os.environ), "PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    script = Path(__file__).with_name("anywhere.py")
    output = harness.run([program, script, DIST], env=empty, timeout=600).stdout
    assert f"Node, with indusagi-mcp and indusagi-mcp-{HERE.npm}: the library and the command work" in output
