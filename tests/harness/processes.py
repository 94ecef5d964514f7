"""Starting processes that end with the test, and seeing which ones live."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

Argument = str | Path

if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    # The tests run under nohup. Programs inherit an ignored signal, but not a handler that does nothing.
    signal.signal(signal.SIGHUP, lambda *_: None)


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


def alive(pid: int) -> bool:
    """Whether a process still runs. A zombie does not."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False


def descendants(pid: int | None = None) -> dict[int, str]:
    """The command line of every running process below `pid` (this process by default), by id."""
    found = {}
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                if alive(child.pid):
                    found[child.pid] = " ".join(child.cmdline())
    return found
