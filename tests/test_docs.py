"""Runs every example in README.md and docs/, each alone, in a folder that has `mcp.json` and a README.

A program's stdin is empty, so one that serves until its input ends returns at once. Shell lines that
build or install are left to `make test-dist`, and Rust blocks are doctests.
"""

import json
import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
import pytest
from frameworks.model import serve_model
from harness import NODE_MODULES, ROOT, TARGET

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*).*\n((?:.*\n)*?)\1```$", re.MULTILINE)
BUILDS_OR_INSTALLS = re.compile(
    r"\s*(\w+=\S*\s+)*"
    r"(sudo|make|cmake|cc|c\+\+|cargo|git|cd|npm|npx|uv|pip|python3? -m (pip|venv)|\./\S+|build/\S+)(\s|$)"
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks(*languages: str) -> Iterator[Block]:
    for page in PAGES:
        text = page.read_text()
        for fence in FENCE.finditer(text):
            if fence[2] in languages:
                yield Block(page, text.count("\n", 0, fence.start()) + 1, fence[2], textwrap.dedent(fence[3]))


def runnable_lines(script: str) -> list[str]:
    lines = script.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.partition("#")[0].strip() and not BUILDS_OR_INSTALLS.match(line)]


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def python(text: str, folder: Path) -> list[str | Path]:
    return [sys.executable, written(folder / "example.py", text)]


def javascript(text: str, folder: Path) -> list[str | Path]:
    return ["node", written(folder / ("example.cjs" if "require(" in text else "example.mjs"), text)]


def typescript(text: str, folder: Path) -> list[str | Path]:
    options = "--strict --skipLibCheck --module nodenext --target es2022 --lib esnext --types node"
    source = written(folder / "example.mts", text)
    harness.run([NODE_MODULES / ".bin/tsc", *options.split(), source], cwd=folder)
    return ["node", source.with_suffix(".mjs")]


def c(text: str, folder: Path) -> list[str | Path]:
    return [harness.compile_c(written(folder / "example.c", text), folder)]


def cpp(text: str, folder: Path) -> list[str | Path]:
    return [harness.compile_c(written(folder / "example.cpp", text), folder)]


def shell(text: str, folder: Path) -> list[str | Path]:
    return ["bash", "-eo", "pipefail", written(folder / "example.sh", "\n".join(runnable_lines(text)))]


COMMANDS: dict[str, Callable[[str, Path], list[str | Path]]] = {
    "python": python,
    "js": javascript,
    "ts": typescript,
    "c": c,
    "cpp": cpp,
    "sh": shell,
}
EXAMPLES = [block for block in blocks(*COMMANDS) if block.language != "sh" or runnable_lines(block.text)]


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A `node_modules` that has this package under both its names, beside the tests' own."""
    modules = tmp_path_factory.mktemp("installed") / "node_modules"
    modules.mkdir()
    packages = {package.name: package for package in NODE_MODULES.iterdir()}
    for name, target in {**packages, "indusagi-mcp": ROOT, "indusagi": ROOT}.items():
        (modules / name).symlink_to(target)
    return modules


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_the_example_runs(example: Block, tmp_path: Path, installed: Path) -> None:
    folder, home = tmp_path / "project", tmp_path / "home"
    folder.mkdir()
    home.mkdir()
    (tmp_path / "node_modules").symlink_to(installed)
    servers = {"filesystem": harness.filesystem(folder), "everything": harness.everything()}
    written(folder / "mcp.json", json.dumps({"servers": servers}))
    written(folder / "README.md", "# An example project\n")
    # An example that names another host meets a proxy that is not there, and never leaves this machine.
    nowhere = f"http://127.0.0.1:{harness.free_port()}"
    env = {
        "HOME": str(home),
        "XDG_CONFIG_HOME": None,
        "PATH": f"{TARGET}:{Path(sys.executable).parent}:{NODE_MODULES}/.bin:{os.environ['PATH']}",
        **dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], nowhere),
        **dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1,localhost"),
    }
    with serve_model() as model:
        model.script([("filesystem_read_text_file", {"path": "README.md"})])
        finished = harness.run(
            COMMANDS[example.language](example.text, folder), cwd=folder, env=model.env | env
        )
    assert not model.requests or "An example project" in model.outputs[0]
    assert "Traceback" not in finished.stderr


def test_the_readme_has_an_example_in_each_language() -> None:
    languages = {example.language for example in EXAMPLES if example.page.name == "README.md"}
    assert {"python", "c"} <= languages
    assert {"js", "ts"} & languages


@pytest.mark.parametrize("block", list(blocks("json")), ids=str)
def test_the_json_is_well_formed(block: Block) -> None:
    json.loads(block.text)


def test_every_make_target_that_is_named_exists() -> None:
    makefiles = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("*/*.mk")])
    rules = re.findall(r"^([\w -]+):(?!=)", makefiles, re.MULTILINE)
    named = {
        target
        for page in PAGES
        for target in re.findall(r"(?:^|`|&& )make ([a-z][\w-]*)", page.read_text(), re.MULTILINE)
    }
    assert named
    assert named <= set(" ".join(rules).split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page: Path) -> None:
    def anchors(path: Path) -> set[str]:
        headings = re.findall(r"^#+ (.+)", FENCE.sub("", path.read_text()), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
