"""Imports between a crate's modules point one way, as docs/architecture.md draws them."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from harness import ROOT

NAMES = re.compile(r"\w+")


def imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it names: directly, or through the crate's re-exports."""
    modules = {path.stem for path in source.iterdir()} - {"lib", "main", "tests"}
    homes = {name: name for name in modules}
    root = "".join(path.read_text() for path in source.glob("lib.rs"))
    for module, names in re.findall(r"use (?:self::)?(\w+)::([^;]*);", root):
        homes |= {name: module for name in NAMES.findall(names) if module in modules and name not in modules}
    graph: dict[str, set[str]] = {name: set() for name in modules}
    for path in source.rglob("*.rs"):
        module = path.relative_to(source).parts[0].removesuffix(".rs")
        if module in modules and path.stem != "tests":
            code = re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])
            named = NAMES.findall(" ".join(re.findall(r"crate::(\{[^;]*\}|\w+)", code)))
            graph[module] |= {homes[name] for name in named if name in homes} - {module}
    return graph


@pytest.mark.parametrize("crate", ["core", "ffi", "cli"])
def test_no_modules_import_each_other_in_a_circle(crate: str) -> None:
    graph = imports(ROOT / crate / "src")
    assert any(graph.values())
    TopologicalSorter(graph).prepare()


def test_a_circle_through_a_re_export_is_found(tmp_path: Path) -> None:
    (tmp_path / "lib.rs").write_text("pub use a::{Apple, Apricot};")
    (tmp_path / "a.rs").write_text("use crate::b::Berry;")
    (tmp_path / "b.rs").write_text("use crate::{Apple, Result};")
    with pytest.raises(CycleError):
        TopologicalSorter(imports(tmp_path)).prepare()
