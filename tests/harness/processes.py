"""Starting processes that end with the test, and seeing which ones live. Reads Linux's /proc."""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Argument = str | Path


@contextmanager
def running(command: Sequence[Argument], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """A `Popen` in a process group of its own, which is killed on leaving."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            # Once the leader has been reaped, its number may be another's.
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def _parent(pid: int) -> int | None:
    """None for a process that has ended, reaped or not."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return None
    return None if state in b"ZX" else int(parent)


def alive(pid: int) -> bool:
    """Whether a process still runs. A zombie does not."""
    return _parent(pid) is not None


def descendants(pid: int | None = None) -> dict[int, str]:
    """The command line of every running process below `pid` (this process by default), by id."""
    children = defaultdict(list)
    for child in map(int, filter(str.isdigit, os.listdir("/proc"))):
        children[_parent(child)].append(child)
    found = {}
    pending = list(children[pid or os.getpid()])
    while pending:
        child = pending.pop()
        pending += children[child]
        with suppress(OSError):
            found[child] = os.fsdecode(Path(f"/proc/{child}/cmdline").read_bytes()).replace("\0", " ").strip()
    return found
