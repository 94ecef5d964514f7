"""`indusagi.mcp` and `indusagi.interop` have the original's names, signatures and fields."""

import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import pickle
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import indusagi_mcp
import indusagi_mcp.interop
import pytest
from harness import ROOT, run_python


def entries() -> Iterator[Any]:
    module = ""
    for line in Path(__file__).with_name("surface.txt").read_text().splitlines():
        if line.startswith("["):
            module = line.strip("[]")
        elif match := re.fullmatch(r"(\w+) ([\w.]+)(?:\((.*)\))?", line):
            kind, name, parts = match.groups()
            yield pytest.param(module, kind, name, parts.split(", ") if parts else [], id=f"{module}.{name}")


def assert_extends(function: Any, expected: list[str]) -> None:
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    kept, added = parameters[: len(expected)], parameters[len(expected) :]
    # A parameter that had no default may have gained one.
    written = [
        f"{p.name}={p.default!r}" if "=" in wanted else p.name
        for p, wanted in zip(kept, expected, strict=True)
    ]
    assert written == expected
    assert all(p.kind is p.POSITIONAL_OR_KEYWORD for p in kept)
    assert all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in added)


@pytest.mark.parametrize(("module", "kind", "name", "parts"), list(entries()))
def test_a_name_is_as_the_original_has_it(module: str, kind: str, name: str, parts: list[str]) -> None:
    package = importlib.import_module(module)
    value: Any = functools.reduce(getattr, name.split("."), package)
    assert name.partition(".")[0] in package.__all__
    if kind in ("def", "async"):
        assert inspect.iscoroutinefunction(value) == (kind == "async")
        assert_extends(value, parts)
    elif kind in ("frozen", "slotted"):
        assert dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen
        assert ("__slots__" in vars(value)) == (kind == "slotted")
        assert_extends(value, parts)
    elif kind == "enum":
        assert issubclass(value, enum.StrEnum)
        assert [f"{member.name}={member}" for member in value][: len(parts)] == parts
    elif kind == "tuple":
        assert list(value._fields) == parts
    elif kind != "value":
        assert isinstance(value, property if kind == "property" else type)
        assert kind != "exception" or issubclass(value, Exception)
        assert kind != "protocol" or value._is_protocol


BRIDGE = "indusagi.interop.protocol_bridge"
ALIASES = {
    "indusagi.mcp": indusagi_mcp,
    "indusagi.mcp.client": indusagi_mcp,
    "indusagi.interop": indusagi_mcp.interop,
    BRIDGE: indusagi_mcp.interop,
    **{
        f"{BRIDGE}.{child}": indusagi_mcp.interop
        for child in "contract endpoint fleet bridge host schema".split()
    },
}


@pytest.mark.parametrize("alias", ALIASES)
def test_each_module_holds_the_same_objects(alias: str) -> None:
    module, source = importlib.import_module(alias), ALIASES[alias]
    assert [name for name in source.__all__ if getattr(module, name) is not getattr(source, name)] == []


def test_every_public_class_and_function_has_editor_docs() -> None:
    public = [
        getattr(module, name) for module in (indusagi_mcp, indusagi_mcp.interop) for name in module.__all__
    ]
    documented = [value for value in public if inspect.isfunction(value) or type(value) is type]
    # A dataclass with no docstring is given its signature as one.
    assert [v.__name__ for v in documented if not v.__doc__ or v.__doc__.startswith(f"{v.__name__}(")] == []


def test_interop_configs_can_be_pickled_and_show_no_secret() -> None:
    interop = indusagi_mcp.interop
    stdio = interop.StdioServerConfig("a", "run", ("--key=hunter2",), {"KEY": "hunter2"})
    sse = interop.SseServerConfig("b", "http://127.0.0.1/hunter2", {"Authorization": "hunter2"})
    config = interop.BridgeConfig((stdio, sse))
    assert pickle.loads(pickle.dumps(config)) == config
    assert (stdio.kind, sse.kind) == ("stdio", "sse")
    assert "hunter2" not in repr(config)


def test_records_compare_hash_and_print_as_frozen_dataclasses_do() -> None:
    root = indusagi_mcp.MCPRoot("file:///a", "a")
    assert len({root, dataclasses.replace(root), dataclasses.replace(root, name="b")}) == 2
    assert root != indusagi_mcp.MCPToolCallRequest("file:///a", "a")
    assert repr(root) == "MCPRoot(uri='file:///a', name='a')"
    stdio = indusagi_mcp.StdioServerConfig("run", ["--key=hunter2"])
    assert repr(stdio) == "StdioServerConfig(command='run', cwd=None, inheritEnv=None)"
    assert stdio != indusagi_mcp.StdioServerConfig("run")


def test_the_hints_of_every_record_can_be_resolved() -> None:
    public = [getattr(indusagi_mcp, name) for name in indusagi_mcp.__all__]
    classes = [value for value in public if isinstance(value, type) and dataclasses.is_dataclass(value)]
    assert classes and all(map(typing.get_type_hints, classes))


def test_the_stub_matches_the_native_module() -> None:
    stub = ast.parse((ROOT / "bindings/python/indusagi_mcp/_native.pyi").read_text())
    native = importlib.import_module("indusagi_mcp._native")
    declared = {node.name: node for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert set(declared) == {name for name, value in vars(native).items() if callable(value)}
    for name, node in declared.items():
        if isinstance(node, ast.FunctionDef):
            written = [
                argument.arg for argument in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
            ]
            assert written == list(inspect.signature(getattr(native, name)).parameters), name


FINDER = """
import site, sys
sys.path[:] = [path for path in sys.path if "indusagi_mcp_namespace" not in path]
sys.path.insert(0, sys.argv[1])
site.addsitedir(sys.argv[2])
import indusagi, indusagi.mcp, indusagi.interop
print(indusagi.WHOSE, *(getattr(module, "WHOSE", "ours") for module in (indusagi.mcp, indusagi.interop)))
"""


@pytest.mark.parametrize(("disable", "expected"), [(None, "theirs ours ours"), ("1", "theirs theirs theirs")])
def test_both_packages_or_neither_are_taken_from_the_framework(
    tmp_path: Path, disable: str | None, expected: str
) -> None:
    for package in ("indusagi", "indusagi/mcp", "indusagi/interop"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("WHOSE = 'theirs'")
    done = run_python(FINDER, tmp_path, ROOT / "bindings/python", env={"INDUSAGI_MCP_DISABLE": disable})
    assert done.stdout.strip() == expected
