"""What the tests share: where things are built, real peers to talk to, and ways to run programs."""

from harness.paths import COMMAND, INCLUDE, LIBRARY, NODE_MODULES, PEERS, ROOT, TARGET
from harness.peers import (
    REVISIONS,
    Config,
    everything,
    filesystem,
    free_port,
    listening,
    python_sdk,
    serve_everything,
    serve_python_sdk,
    serve_typescript_sdk,
    typescript_sdk,
)
from harness.processes import alive, descendants, running
from harness.programs import compile_c, compile_yardstick, run, run_node, run_python
from harness.waiting import eventually, wait_for

__all__ = [
    "COMMAND",
    "INCLUDE",
    "LIBRARY",
    "NODE_MODULES",
    "PEERS",
    "REVISIONS",
    "ROOT",
    "TARGET",
    "Config",
    "alive",
    "compile_c",
    "compile_yardstick",
    "descendants",
    "eventually",
    "everything",
    "filesystem",
    "free_port",
    "listening",
    "python_sdk",
    "run",
    "run_node",
    "run_python",
    "running",
    "serve_everything",
    "serve_python_sdk",
    "serve_typescript_sdk",
    "typescript_sdk",
    "wait_for",
]
