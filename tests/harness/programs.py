"""Building and running programs that use the library."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.paths import INCLUDE, LIBRARY, ROOT, TARGET
from harness.processes import Argument, running

Finished = subprocess.CompletedProcess[str]


def run(
    command: Sequence[Argument],
    *,
    stdin: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    check: bool = True,
    timeout: float = 120,
) -> Finished:
    """Runs a program to its end. `env` overlays the environment, and None in it removes a variable."""
    variables = {name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    pipe = subprocess.PIPE
    with running(
        command, cwd=cwd, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8"
    ) as process:
        stdout, stderr = process.communicate(stdin, timeout)
    assert not check or process.returncode == 0, f"exit status {process.returncode}\n{stdout}\n{stderr}"
    return Finished(command, process.returncode, stdout, stderr)


def run_node(
    program: Argument,
    *args: Argument,
    env: Mapping[str, str | None] | None = None,
    stdin: str = "",
    check: bool = True,
    timeout: float = 120,
) -> Finished:
    """Runs a file (a `Path`) or an ES module's text (a `str`), which can import "indusagi-mcp" by name."""
    source: list[Argument] = (
        [program] if isinstance(program, Path) else ["--input-type=module", "-e", program]
    )
    return run(["node", *source, *args], cwd=ROOT, env=env, stdin=stdin, check=check, timeout=timeout)


def run_python(
    program: Argument,
    *args: Argument,
    env: Mapping[str, str | None] | None = None,
    stdin: str = "",
    check: bool = True,
    timeout: float = 120,
) -> Finished:
    """Runs a file (a `Path`) or a program's text (a `str`) in a fresh interpreter."""
    source: list[Argument] = [program] if isinstance(program, Path) else ["-c", program]
    return run([sys.executable, *source, *args], env=env, stdin=stdin, check=check, timeout=timeout)


def compile_c(source: Path, folder: Path, *flags: Argument) -> Path:
    """Builds a .c or .cpp file against the shared library, into `folder`. A warning fails it."""
    assert LIBRARY.exists(), f"{LIBRARY} is missing: run `make build`"
    if source.suffix == ".c":
        compiler = [os.environ.get("CC", "cc"), "-std=c11", "-D_POSIX_C_SOURCE=200809L"]
    else:
        compiler = [os.environ.get("CXX", "c++"), "-std=c++17"]
    program = folder / source.stem
    checks = ["-g", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    linking = ["-pthread", f"-L{TARGET}", "-lindusagi_mcp", f"-Wl,-rpath,{TARGET}"]
    run([*compiler, *checks, f"-I{INCLUDE}", source, *linking, *flags, "-o", program])
    return program


def compile_yardstick(folder: Path) -> Path:
    """Builds the benchmark's server, which answers at once, into `folder`."""
    program = folder / "yardstick"
    run([os.environ.get("CC", "cc"), "-O2", "-pthread", ROOT / "bench/yardstick.c", "-o", program])
    return program
