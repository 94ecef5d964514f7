"""Where `make build` leaves things."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_BUILDS = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").absolute()
TARGET = _BUILDS / os.environ.get("TESTED_BUILD", "debug")
LIBRARY = TARGET / f"libindusagi_mcp.{'dylib' if sys.platform == 'darwin' else 'so'}"
COMMAND = TARGET / "indusagi-mcp"
INCLUDE = ROOT / "include"
NODE_MODULES = ROOT / "tests" / "node_modules"
PEERS = ROOT / "tests" / "peers"
