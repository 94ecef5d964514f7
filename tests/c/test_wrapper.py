"""The C++ wrapper, built with the address and undefined-behaviour sanitizers."""

import json
import re
from pathlib import Path

import harness
import pytest

SOURCE = Path(__file__).with_name("wrapper.cpp")
CHECKS = re.findall(r"^ +CHECK\((\w+)\)", SOURCE.read_text(), re.MULTILINE)

VALUES = [
    *[None, True, False, 0, -17, 100000000, 2**53, 0.1, -2.5e-7, 1e300],
    *["", 'a "quote", a \\ and a /', "\0\b\f\n\r\t\x1f\x7f", "é € 😀", "ends in \\", "]},:"],
    *[[], {}, [[], [[1]], {"a": []}], {"": 1, 'k"ey': {"é": ["}", {"b": None}]}, "last": "x"}],
]


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover", "-D_GLIBCXX_ASSERTIONS"]
    return harness.compile_c(SOURCE, tmp_path_factory.mktemp("wrapper"), *flags)


def rebuild(program: Path, texts: list[str], way: str = "rebuild") -> list[str]:
    """Each text, taken apart and put together again by `imcp::Json`, or with "wrap", put in an array."""
    return harness.run([program, way], stdin="\0".join([*texts, ""])).stdout.split("\0")[:-1]


@pytest.mark.parametrize("check", CHECKS)
def test_that(program: Path, check: str) -> None:
    peer = {"name": "peer", "config": harness.typescript_sdk("2025-11-25")}
    harness.run([program, check, json.dumps(peer)])


@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False, "separators": ",:"}, {"indent": "\t"}])
def test_json_reads_and_writes_what_python_does(program: Path, style: dict) -> None:
    values = [*VALUES, VALUES]
    texts = rebuild(program, [f" {json.dumps(value, **style)}\n" for value in values])
    assert [json.loads(text) for text in texts] == values


def test_json_takes_the_last_of_repeated_keys_and_replaces_lone_surrogates(program: Path) -> None:
    texts = rebuild(program, ['{"a":1,"\\u0061":2}', '"\\ud83d\\u0041\\ude00"'])
    assert texts == ['{"a":2}', '"\ufffdA\ufffd"']


def test_json_stays_within_text_that_is_cut_short(program: Path) -> None:
    whole = json.dumps(VALUES)
    pieces = [piece for at in range(len(whole)) for piece in (whole[:at], whole[at:], f'"{whole[:at]}"')]
    assert len(rebuild(program, pieces)) == len(pieces)


def test_json_takes_as_a_piece_exactly_what_python_reads_as_one_value(program: Path) -> None:
    whole = '{"a": [1, -0.5e+3, true, null, {}, []], "b\\u00e9\\"": {"c": false}}'
    pieces = [
        whole[:at] + put + whole[at + cut :]
        for at in range(len(whole) + 1)
        for put in ["", *'{}[]",:\\ \n0e.-x']
        for cut in (0, 1)
    ]
    pieces += ["", " ", "1,2", "1 2", "1],[2", '"hi","path":"b"', '{"a":1},{"b":2}', "01", "nulll", " 7 "]

    def wrapped(piece: str) -> str:
        try:
            json.loads(piece)
        except ValueError:
            return "refused"
        return f"[{piece}]"

    assert rebuild(program, pieces, "wrap") == list(map(wrapped, pieces))
