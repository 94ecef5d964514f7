"""Each option and operation is declared once, in Rust. The bindings and the docs must keep up with it."""

import inspect
import re

import indusagi_mcp as mcp
import indusagi_mcp.sync
import pytest
from harness import ROOT
from indusagi_mcp._calls import compute

OPTIONS = compute("listOptions")
CALLBACKS = [option for option, _ in OPTIONS.pop("callbacks") if option != "embed"]
OPTIONS["pool"].append("embed")
PYTHON = "".join(path.read_text() for path in (ROOT / "bindings/python/indusagi_mcp").rglob("*.py"))
NODE = "".join(path.read_text() for path in (ROOT / "bindings/node/src").rglob("*.ts"))
DOCS = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))

# Each group's types in Python and in TypeScript. Python takes `limits` and a tool as plain mappings.
TYPES = {
    "client": ([mcp.MCPClientOptions], ["MCPClientOptions"]),
    "config": ([mcp.StdioServerConfig, mcp.HttpServerConfig], ["StdioServerConfig", "HttpServerConfig"]),
    "limits": (None, ["MCPClientOptions"]),
    "policy": ([mcp.MCPToolPolicy], ["MCPToolPolicy"]),
    "oauth": ([mcp.MCPOAuthOptions], ["MCPOAuthOptions"]),
    "pool": ([mcp.MCPClientPoolOptions], ["MCPClientPoolOptions"]),
    "call": ([mcp.MCPCallOptions], ["MCPCallOptions"]),
    "server": ([mcp.MCPServerOptions], ["MCPServerOptions"]),
    "tool": (None, ["MCPServerTool"]),
    "http": ([mcp.MCPServer.startHttp], ["MCPHttpOptions"]),
}
# Second spellings, and what the bindings say in another way: by the class, `oauth: false`, `onProgress`.
SAID_OTHERWISE = {
    "client": {"transport"},
    "config": {"kind"},
    "oauth": {"scope", "enabled"},
    "call": {"progress"},
}
# Operations that only some hosts need: those for C, and those that serve a Python session or adapter.
NOT_USED = {
    "Python": {"loadMCPConfig", "openConnection"},
    "Node": {"loadMCPConfig", "hangUp", "listNamedPrompts", "getNamedPrompt"},
}
# These serve a binding's own methods and properties.
NOT_METHODS = {
    "isConnected",
    "getState",
    "getRoots",
    "handle",
    "getNames",
    "getInstructions",
    "ready",
    "needsApproval",
    "checkApproval",
    "callAndShow",
    "listNamedPrompts",
    "getNamedPrompt",
}


def python_fields(kind):
    return kind.__annotations__ if issubclass(kind, dict) else kind.__dataclass_fields__


def python_names(kinds):
    return {
        name
        for kind in kinds
        for name in (python_fields(kind) if isinstance(kind, type) else inspect.signature(kind).parameters)
    }


def typescript_names(interface):
    """Its members and the strings in their types, with those of the interfaces that it extends."""
    bases, body = re.search(rf"interface {interface}\b(.*?)\{{\n(.*?)\n\}}", NODE, re.DOTALL).groups()
    picked = re.findall(r'"(\w+)"', bases)
    inherited = map(typescript_names, re.findall(r"(?:extends|,) (\w+)\b(?!<)", bases))
    own = re.findall(r"^ +(?:readonly )?(\w+)\??:", body, re.MULTILINE) + re.findall(r'"(\w+)"', body)
    return {*own, *picked}.union(*inherited)


def lacking_option(group, name):
    python, typescript = TYPES[group]
    has = {
        "Python": python is None or name in python_names(python),
        "Node": any(name in typescript_names(interface) for interface in typescript),
        "docs": re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", DOCS),
    }
    return [place for place, found in has.items() if not found]


def operations():
    """`make generated` writes this page from the table of operations, and a Rust test holds it to that."""
    for section in (ROOT / "docs/operations.md").read_text().split("## Target: ")[1:]:
        for name in re.findall(r"^\| `(\w+)`", section, re.MULTILINE):
            yield section.split()[0], name


def lacking_operation(target, name):
    has = {
        language: f'"{name}"' in source or name in NOT_USED[language]
        for language, source in (("Python", PYTHON), ("Node", NODE))
    }
    if target in ("client", "pool") and name not in NOT_METHODS:
        kind = "MCPClient" if target == "client" else "MCPClientPool"
        has["Python"] &= hasattr(getattr(mcp, kind), name)
        has["blocking Python"] = hasattr(getattr(mcp.sync, kind), name)
        source = (ROOT / f"bindings/node/src/{target}.ts").read_text()
        has["Node"] &= bool(re.search(rf"^  (async )?{name}[(<]", source, re.MULTILINE))
        has["docs"] = re.search(rf"\b{name}\(", DOCS)
    return [place for place, found in has.items() if not found]


@pytest.mark.parametrize("group", OPTIONS)
def test_every_option_is_typed_in_each_binding_and_in_the_docs(group):
    assert OPTIONS[group]
    names = {*OPTIONS[group], *(CALLBACKS if group == "client" else ())} - SAID_OTHERWISE.get(group, set())
    assert {name: lacking for name in names if (lacking := lacking_option(group, name))} == {}


def test_every_operation_is_in_each_binding_and_in_the_docs():
    rows = list(operations())
    assert ("pool", "callTool") in rows
    assert {row: lacking for row in rows if (lacking := lacking_operation(*row))} == {}


def test_an_option_or_an_operation_that_only_rust_has_is_noticed():
    assert lacking_option("client", "madeUp") == ["Python", "Node", "docs"]
    assert lacking_option("pool", "connectTimeout") == ["Python", "Node"]
    assert lacking_operation("pool", "madeUp") == ["Python", "Node", "blocking Python", "docs"]
    assert lacking_operation("pool", "readResource") == ["Python", "Node", "blocking Python"]


def test_no_module_of_a_binding_imports_itself_through_others():
    def check(path, trail):
        assert path not in trail, [each.name for each in (*trail, path)]
        if path not in checked:
            for imported in imports(path):
                check(imported, (*trail, path))
            checked.add(path)

    def imports(path):
        text = path.read_text()
        for name in re.findall(r'from "(\.[^"]+)\.js"', text):
            yield (path.parent / f"{name}.ts").resolve()
        for dots, name in re.findall(r"^ *from (\.+)(\w[\w.]*) import", text, re.MULTILINE):
            if (found := path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.py").exists():
                yield found

    checked = set()
    for pattern in ("bindings/python/indusagi_mcp/**/*.py", "bindings/node/src/**/*.ts"):
        for path in ROOT.glob(pattern):
            check(path, ())
    assert len(checked) > 50
