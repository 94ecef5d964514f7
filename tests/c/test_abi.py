"""The library and its header keep to packaging/abi.txt."""

import re
import sys
from pathlib import Path

import harness
import pytest
from harness import INCLUDE, LIBRARY, ROOT

PROMISED = (ROOT / "packaging/abi.txt").read_text()
SYMBOLS = set(re.findall(r"^imcp_\w+", PROMISED, re.MULTILINE))
HEADER = (INCLUDE / "indusagi_mcp.h").read_text()
WARNINGS = "-Wall -Wextra -Wconversion -Wshadow -Wundef -Wcast-qual -Werror -pedantic".split()


def test_the_library_exports_the_listed_symbols_and_no_others() -> None:
    if sys.platform == "darwin":
        listing = re.sub("(?m)^_", "", harness.run(["nm", "-gUj", LIBRARY]).stdout)
    else:
        listing = harness.run(["nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY]).stdout
    assert set(listing.split()) == SYMBOLS


def test_the_header_declares_the_listed_symbols() -> None:
    assert set(re.findall(r"^\w[\w *]+\b(imcp_\w+)\(", HEADER, re.MULTILINE)) == SYMBOLS


def test_the_constants_have_their_listed_numbers() -> None:
    constant = re.compile(r"IMCP_\w+ = \d+")
    assert constant.findall(HEADER) == constant.findall(PROMISED) != []


def test_an_event_keeps_its_layout(tmp_path: Path) -> None:
    offsets = {"kind": 0, "status": 4, "source": 8, "call": 16, "request": 24, "json": 32}
    checks = [f'_Static_assert(offsetof(imcp_event, {name}) == {at}, "");' for name, at in offsets.items()]
    checks.append('_Static_assert(sizeof(imcp_event) == 40, "");')
    source = tmp_path / "layout.c"
    source.write_text("\n".join(["#include <stddef.h>", "#include <indusagi_mcp.h>", *checks]))
    harness.run(["cc", "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", source])


@pytest.mark.parametrize(
    ("header", "compiler"),
    [
        ("indusagi_mcp.h", "cc -x c -std=c99 -Wstrict-prototypes"),
        ("indusagi_mcp.h", "c++ -x c++ -std=c++17"),
        ("indusagi_mcp.hpp", "c++ -x c++ -std=c++17 -Wold-style-cast"),
        ("indusagi_mcp.hpp", "c++ -x c++ -std=c++20"),
    ],
)
def test_a_header_compiles_alone_without_warnings(header: str, compiler: str) -> None:
    twice = f"#include <{header}>\n" * 2
    harness.run([*compiler.split(), *WARNINGS, "-fsyntax-only", f"-I{INCLUDE}", "-"], stdin=twice)
