"""`make install` and the C archive: the examples are built against them, as a user would, and run."""

import json
import re
import shlex
import shutil
from pathlib import Path

import harness
import pytest
from dist.packages import (
    BUILD_SECONDS,
    BUILDS,
    C_ARCHIVE,
    LICENCES,
    PROFILE,
    VERSION,
    built,
    does_the_main_job,
)
from harness import ROOT
from mcp import Client, StdioServerParameters

pytestmark = BUILDS

EXAMPLES = ROOT / "examples"
WARNINGS = "-Wall -Wextra -Werror -pedantic"
SYMBOLS = set(re.findall(r"^imcp_\w+", (ROOT / "packaging/abi.txt").read_text(), re.MULTILINE))
READ = ["examples/mcp.json", "filesystem_read_text_file", '{"path":"hello.txt"}']
EVERYTHING = json.dumps({"name": "everything", "config": harness.everything()})
GREETED = "tool: greet\nasked: What is your name?\nresult: Good day, world!\n"
VALGRIND = "valgrind --error-exitcode=99 --leak-check=full --errors-for-leak-kinds=definite,indirect".split()


def needs(*tools: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {' and '.join(tools)}")


def make_install(*variables: str) -> None:
    harness.run(["make", "install", f"PROFILE={PROFILE}", *variables], cwd=ROOT, timeout=BUILD_SECONDS)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("prefix")
    make_install(f"PREFIX={folder}")
    return folder


def pkg_config(lib: Path, options: str) -> list[str]:
    command = ["pkg-config", *options.split(), "indusagi-mcp"]
    return shlex.split(harness.run(command, env={"PKG_CONFIG_PATH": str(lib / "pkgconfig")}).stdout)


def compile_c(name: str, folder: Path, *flags: str | Path) -> Path:
    harness.run(["cc", "-std=c99", *WARNINGS.split(), EXAMPLES / f"c/{name}.c", *flags, "-o", folder / name])
    return folder / name


def example(name: str, lib: Path, folder: Path) -> Path:
    return compile_c(name, folder, *pkg_config(lib, "--cflags --libs"), f"-Wl,-rpath,{lib}")


def greeter(prefix: Path, folder: Path, linkage: str = "shared") -> Path:
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLINKAGE={linkage}", f"-DCMAKE_CXX_FLAGS={WARNINGS}"]
    harness.run(["cmake", "-S", EXAMPLES / "cpp", "-B", folder, *options])
    harness.run(["cmake", "--build", folder])
    return folder / "greeter"


def needed(program: Path) -> list[str]:
    return re.findall(r"NEEDED.*\[(.*indusagi.*)\]", harness.run(["readelf", "--dynamic", program]).stdout)


def files(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.parametrize(("library", "table"), [("so", "--dynamic"), ("a", "--extern-only")])
def test_a_library_exports_the_listed_symbols_and_no_others(prefix: Path, library: str, table: str) -> None:
    command = ["nm", table, "--defined-only", "--just-symbols", prefix / f"lib/libindusagi_mcp.{library}"]
    assert set(harness.run(command).stdout.split()) == SYMBOLS


@needs("pkg-config")
def test_the_blocking_client_does_the_main_job(prefix: Path, project: Path) -> None:
    client = example("client", prefix / "lib", project)
    assert needed(client) == ["libindusagi_mcp.so.0"]
    does_the_main_job(project, client, *READ)
    failed = harness.run([client, "examples/mcp.json", "absent"], cwd=project, check=False)
    assert failed.returncode == 1
    assert "TOOL_NOT_FOUND" in failed.stderr


@needs("pkg-config")
def test_the_poll_loop_completes_every_call(prefix: Path, tmp_path: Path) -> None:
    output = harness.run([example("poll_loop", prefix / "lib", tmp_path), EVERYTHING]).stdout
    assert sorted(map(int, re.findall(r"Echo: number (\d+)", output))) == list(range(64))


@needs("pkg-config")
async def test_the_server_answers_the_official_client(prefix: Path, tmp_path: Path) -> None:
    server = example("server", prefix / "lib", tmp_path)
    async with Client(StdioServerParameters(command=str(server))) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["add"]
        assert (await client.call_tool("add", {"b": 2.5, "a": -40})).content[0].text == "-37.5"
        assert (await client.call_tool("add", {"a": "one", "b": 2})).is_error


@needs("cmake")
@pytest.mark.parametrize(("linkage", "libraries"), [("shared", ["libindusagi_mcp.so.0"]), ("static", [])])
def test_the_cmake_project_builds_and_runs(
    prefix: Path, tmp_path: Path, linkage: str, libraries: list
) -> None:
    program = greeter(prefix, tmp_path, linkage)
    assert needed(program) == libraries
    assert harness.run([program]).stdout == GREETED


@needs("cmake")
@pytest.mark.parametrize(
    ("wanted", "found"), [(f"{VERSION} EXACT", True), ("99", False), ("0...<0.1", False)]
)
def test_cmake_checks_the_version(prefix: Path, tmp_path: Path, wanted: str, found: bool) -> None:
    lines = [
        "cmake_minimum_required(VERSION 3.19)",
        "project(a NONE)",
        f"find_package(indusagi-mcp {wanted} REQUIRED)",
    ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    configured = harness.run(["cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=tmp_path, check=False)
    assert (configured.returncode == 0) == found


def test_the_static_library_links_beside_another_rust_library(prefix: Path, project: Path) -> None:
    other = project / "libother.a"
    harness.run(["rustc", "--crate-type=staticlib", "-o", other, "-"], stdin="")
    # Loading both whole makes any symbol that they share an error.
    both = ["-Wl,--whole-archive", other, prefix / "lib/libindusagi_mcp.a", "-Wl,--no-whole-archive"]
    client = compile_c("client", project, f"-I{prefix}/include", *both, "-lpthread", "-ldl", "-lm")
    assert needed(client) == []
    does_the_main_job(project, client, *READ)


@needs("valgrind", "pkg-config", "cmake")
def test_valgrind_finds_nothing_in_the_examples(prefix: Path, project: Path) -> None:
    does_the_main_job(project, *VALGRIND, example("client", prefix / "lib", project), *READ)
    harness.run([*VALGRIND, example("poll_loop", prefix / "lib", project), EVERYTHING])
    assert harness.run([*VALGRIND, greeter(prefix, project / "build")]).stdout == GREETED
    params = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": params},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "add", "arguments": {"a": 40, "b": 2}}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    assert '"42"' in harness.run([*VALGRIND, example("server", prefix / "lib", project)], stdin=lines).stdout


@needs("pkg-config")
def test_a_staged_install_with_its_own_libdir_works_where_it_lies(project: Path, tmp_path: Path) -> None:
    stage, final = tmp_path / "the stage", tmp_path / "final"
    make_install(f"DESTDIR={stage}", f"PREFIX={final}", f"LIBDIR={final}/lib/multiarch")
    assert not final.exists()
    moved = (stage / final.relative_to("/")).rename(tmp_path / "moved")
    assert files(stage) == set()
    does_the_main_job(project, example("client", moved / "lib/multiarch", project), *READ)


@needs("pkg-config")
def test_the_archive_is_an_install(prefix: Path, project: Path, tmp_path: Path) -> None:
    harness.run(["tar", "--extract", "--file", built(C_ARCHIVE)], cwd=tmp_path)
    unpacked = tmp_path / built(C_ARCHIVE).name.removesuffix(".tar.gz")
    assert files(unpacked) == files(prefix) > {f"share/licenses/indusagi-mcp/{name}" for name in LICENCES}
    assert pkg_config(unpacked / "lib", "--modversion") == [VERSION]
    assert harness.run([unpacked / "bin/indusagi-mcp", "--version"]).stdout.split()[-1] == VERSION
    does_the_main_job(project, example("client", unpacked / "lib", project), *READ)
