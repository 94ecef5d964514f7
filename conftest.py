"""Points the tests, and the programs that they start, at the packages in this checkout."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parent
PATHS = [str(ROOT / path) for path in ("bindings/python", "bindings/python/indusagi_mcp_namespace", "tests")]

sys.path[:0] = PATHS
os.environ["PYTHONPATH"] = os.pathsep.join(PATHS)
