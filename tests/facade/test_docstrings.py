"""Every public name has a docstring that an editor shows. Editors read the source, so these tests do too."""

import ast
import json
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from harness import INCLUDE, NODE_MODULES, ROOT

PACKAGE = ROOT / "bindings/python/indusagi_mcp"
Function = ast.FunctionDef | ast.AsyncFunctionDef


def statements(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, ast.stmt | None]]:
    """Each statement that a type checker sees, with the one after it."""
    for statement, following in pairwise([*body, None]):
        if isinstance(statement, ast.If | ast.With):
            yield from statements(statement.body)
        else:
            yield statement, following


def definitions(body: list[ast.stmt]) -> dict[str, tuple[ast.stmt, str | None]]:
    """The statement and the docstring of each name. Overloads show those of their implementation."""
    found: dict[str, tuple[ast.stmt, str | None]] = {}
    for statement, following in statements(body):
        if isinstance(statement, ast.ClassDef | Function):
            found[statement.name] = statement, ast.get_docstring(statement)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            text = ast.get_docstring(ast.Module([following], [])) if following else None
            found[ast.unparse(target)] = statement, text
    return found


def members(kind: ast.ClassDef) -> dict[str, tuple[ast.stmt, str | None]]:
    """Those in the class's body, and the attributes that its methods set."""
    found = definitions(kind.body)
    for method in [each for each in kind.body if isinstance(each, Function)]:
        for name, definition in definitions(method.body).items():
            if re.fullmatch(r"self\.\w+", name):
                found.setdefault(name.removeprefix("self."), definition)
    return found


@cache
def parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def resolve(path: Path, name: str) -> tuple[Path, str] | None:
    """Where in the package a module's name is defined, if it is."""
    if name in definitions(parsed(path).body):
        return path, name
    for statement, _ in statements(parsed(path).body):
        if isinstance(statement, ast.ImportFrom) and statement.level and statement.module:
            for alias in statement.names:
                if name == (alias.asname or alias.name):
                    stem = path.parents[statement.level - 1].joinpath(*statement.module.split("."))
                    [source] = stem.parent.glob(f"{stem.name}.py*")
                    return resolve(source, alias.name)
    return None


def mentioned(statement: ast.stmt) -> list[str]:
    """The names in a definition's bases, signature or type."""
    match statement:
        case ast.ClassDef():
            parts = statement.bases
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            parts = [statement.args, statement.returns]
        case ast.AnnAssign(annotation=ast.Name(id="TypeAlias")):
            parts = [statement.value]
        case ast.Assign(value=ast.Call(func=ast.Name(id=maker))) if maker[0].isupper():
            return [maker]
        case _:
            parts = [getattr(statement, "annotation", None)]
    return [node.id for part in parts if part for node in ast.walk(part) if isinstance(node, ast.Name)]


def python_docstrings() -> dict[tuple[Path, str], str | None]:
    """Of each export, each type that those lead to, and their members."""
    found: dict[tuple[Path, str], str | None] = {}
    shapes = PACKAGE / "_provider_shapes.py"  # What `getTools` gives, which only its overloads name.
    waiting = [(shapes, name) for name in definitions(parsed(shapes).body)]
    for path in [*PACKAGE.glob("[!_]*.py"), *PACKAGE.glob("[!_]*/__init__.py"), PACKAGE / "__init__.py"]:
        found[path, "the module"] = ast.get_docstring(parsed(path))
        for name in ast.literal_eval(definitions(parsed(path).body)["__all__"][0].value):
            waiting.append(resolve(path, name))
            assert waiting[-1], f"{path} exports {name}, whose definition was not found"
    seen = {None}
    while waiting:
        if (place := waiting.pop()) in seen:
            continue
        seen.add(place)
        path, name = place
        statement, text = definitions(parsed(path).body)[name]
        if not name.startswith("_"):
            found[place] = text
        names = mentioned(statement)
        for member, (inner, text) in members(statement).items() if type(statement) is ast.ClassDef else ():
            if not member.startswith("_") or member == "_meta":
                found[path, f"{name}.{member}"] = text
                names += mentioned(inner)
        waiting += [resolve(path, each) for each in names]
    return found


def assert_documented(docstrings: dict[str, object], *samples: str) -> None:
    """The samples show that the search for names has not gone blind."""
    assert set(samples) <= docstrings.keys()
    missing = sorted(name for name, text in docstrings.items() if not text)
    assert not missing, "These have no docstring:\n" + "\n".join(missing)


def test_python():
    assert_documented(
        {
            f"{path.relative_to(PACKAGE).as_posix()} {name}": x
            for (path, name), x in python_docstrings().items()
        },
        "_options.py _Entry.connectTimeout",
        "_errors.py MCPError.code",
        "_request_context.py CancelToken.cancel",
        "sync/__init__.py MCPClient.callTool",
        "langchain.py tools",
    )


def test_a_blocking_method_says_what_its_async_twin_says():
    found = python_docstrings()
    blocking = {name: text for (path, name), text in found.items() if path.parent.name == "sync"}
    awaited = {name: text for (path, name), text in found.items() if path.stem in ("_client", "_pool")}
    methods = [name for name in awaited if "." in name]
    assert methods
    assert {name: blocking.get(name) for name in methods} == {name: awaited[name] for name in methods}


# Prints [file, offset, name, whether it has JSDoc] for each export, each type that those lead to, and their
# members. A type written inside a member or a signature is described by that member's own comment.
TYPESCRIPT = """
import { SyntaxKind as Kind } from "typescript/ast";
import { API } from "typescript/sync";

const [config, ...entries] = process.argv.slice(1);
const api = new API();
const { program, checker } = api.createSnapshot({ openProjects: [config] }).getProjects()[0];
const seen = new Set();
const rows = [];
const comment = (node) => node.jsDoc?.map((each) => each.getText()).join("") ?? "";
const hidden = (node) =>
  comment(node).includes("@internal") ||
  node.name?.kind === Kind.PrivateIdentifier ||
  node.modifiers?.some(({ kind }) => kind === Kind.PrivateKeyword);
const implementsOverloads = (node) =>
  node.body &&
  (node.parent.members ?? node.parent.statements ?? []).some(
    (each) => each.kind === node.kind && each.name?.text === node.name?.text && !each.body,
  );

function note(node, name) {
  rows.push([node.getSourceFile().fileName, node.getStart(), name, /\\w/.test(comment(node))]);
}

function follow(node) {
  if (hidden(node) || implementsOverloads(node) || node.kind === Kind.Block) return;
  const name = node.typeName ?? (node.kind === Kind.ExpressionWithTypeArguments && node.expression);
  if (name) visit(checker.getSymbolAtLocation(name), false);
  node.forEachChild((child) => void (child === node.initializer || follow(child)));
}

function membersOf(node) {
  if (node.kind === Kind.MappedType) return [];
  const inner = [Kind.TypeAliasDeclaration, Kind.ParenthesizedType].includes(node.kind) ? [node.type] : [];
  return [...(node.members ?? []), ...[...(node.types ?? inner)].flatMap(membersOf)];
}

function visit(symbol, exported) {
  for (const handle of symbol?.declarations ?? []) {
    if (!handle.path.includes("bindings/node/src/")) continue;
    const node = handle.resolve();
    if ([Kind.ImportSpecifier, Kind.ExportSpecifier].includes(node.kind)) {
      visit(checker.getAliasedSymbol(symbol), exported);
      continue;
    }
    const key = `${handle.path} ${node.pos} ${exported}`;
    if (seen.has(key) || implementsOverloads(node) || node.kind === Kind.TypeParameter) continue;
    seen.add(key);
    if (exported) note(node.kind === Kind.VariableDeclaration ? node.parent.parent : node, symbol.name);
    const members = exported || node.kind !== Kind.TypeAliasDeclaration ? membersOf(node) : [];
    for (const member of members.filter((each) => !hidden(each))) {
      const name = member.name?.getText() ?? (member.kind === Kind.Constructor && "constructor");
      if (name && !implementsOverloads(member)) note(member, `${symbol.name}.${name}`);
    }
    follow(node);
  }
}

for (const entry of entries) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry));
  for (const symbol of checker.getExportsOfModule(module)) visit(symbol, true);
}
console.log(JSON.stringify(rows));
api.close();
"""


def typescript_rows() -> list[list]:
    exports = json.loads((ROOT / "package.json").read_text())["exports"].values()
    built = {each["default"] for each in exports if isinstance(each, dict)}
    entries = [(ROOT / path.replace("/dist/", "/src/")).with_suffix(".ts") for path in sorted(built)]
    command = [
        "node",
        "--input-type=module",
        "-e",
        TYPESCRIPT,
        ROOT / "bindings/node/tsconfig.json",
        *entries,
    ]
    return json.loads(subprocess.check_output(command, cwd=NODE_MODULES.parent, timeout=60))


def test_typescript():
    found: dict[str, bool] = {}
    for file, _, name, documented in typescript_rows():
        key = f"{file.partition('bindings/node/src/')[2]} {name}"
        found[key] = documented and found.get(key, True)
    assert_documented(
        found,
        "client.ts MCPClient.callTool",
        "options.ts Defaults.lazy",
        "errors.ts MCPErrorCode.TIMEOUT",
        "interop/endpoint.ts QUALIFIER",
        "frameworks/bridge.ts ToolOptions.needsApproval",
    )


def test_c():
    """Each function, type, constant and field. cbindgen copies the comments from `ffi/src`."""
    text = (INCLUDE / "indusagi_mcp.h").read_text()
    patterns = [
        r"\w[\w *]*?(\w+)\(",
        r"typedef [^{;]*?(\w+);",
        r"typedef [^{;]*\{[^}]*\} (\w+);",
        r" {4}(?:\w+ \*?)?(\w+)(?: = \d+,|;)",
    ]
    found = {
        name: previous.lstrip().startswith("//")
        for pattern in patterns
        for previous, name in re.findall(rf"^(.*)\n(?={pattern})", text, re.MULTILINE)
    }
    assert_documented(found, "imcp_call", "imcp_version", "imcp_handle", "imcp_event", "IMCP_OK", "json")
