"""The other systems that can be run here, and how. `make cross` builds for them first."""

import json
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import harness
from dist.packages import PROFILE
from harness import ROOT, TARGET

FOR = ROOT / "packaging/cross/for"
WINE = ROOT / "packaging/cross/wine"
PROGRAMS = Path(__file__).parent / "programs"
EVERYTHING = harness.everything()["args"][0]
FILESYSTEM = harness.filesystem()["args"][0]


@dataclass(frozen=True)
class System:
    target: str
    runner: tuple

    @property
    def built(self):
        return TARGET.parent / self.target / ("debug" if PROFILE == "dev" else PROFILE)

    @property
    def command(self):
        return self.built / ("indusagi-mcp.exe" if self is WINDOWS else "indusagi-mcp")

    def path(self, path):
        """As programs on that system spell it."""
        return "Z:" + str(path).replace("/", "\\") if self is WINDOWS else str(path)

    def run(self, *command, stdin="", status=0, cwd=None, env=None):
        if command[0] == "node.exe":
            done = self.run_on_files(command, stdin, cwd)
        else:
            env = {"PYTHONPATH": None, **(env or {})}
            done = harness.run(
                [*self.runner, *command], stdin=stdin, cwd=cwd, env=env, check=False, timeout=200
            )
        assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def run_on_files(self, command, stdin, cwd):
        """Under Wine, Node cannot use a Linux pipe, and Python cannot use a Linux file."""
        with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
            os.pwrite(given.fileno(), stdin.encode(), 0)
            with self.start(*command, cwd=cwd, stdin=given, stdout=out, stderr=err) as process:
                process.wait(200)
            stdout, stderr = (os.pread(file.fileno(), 1 << 24, 0).decode() for file in (out, err))
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def start(self, *command, stdin=subprocess.DEVNULL, **options):
        return harness.running([*self.runner, *command], stdin=stdin, **options)

    def config(self, folder, **servers):
        (folder / "mcp.json").write_text(json.dumps({"servers": servers}))
        return self.path(folder / "mcp.json")

    def node(self, *args):
        """The config of a server that runs on that system's Node, or on ours if it can start that."""
        return {"command": "node", "args": [self.path(arg) if str(arg)[0] == "/" else arg for arg in args]}


WINDOWS = System("x86_64-pc-windows-gnu", (WINE,))
AARCH64 = System("aarch64-unknown-linux-gnu", ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"))
MUSL = System("x86_64-unknown-linux-musl", ())


def marked(word):
    """The processes whose command line holds `word`. Wine's are not below the one that started them."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes() and harness.alive(pid):
                found.append(pid)
    return found
