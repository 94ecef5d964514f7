"""A Node project with this package installed in it, so that its adapters find the frameworks beside them."""

import shutil
from pathlib import Path

from harness import NODE_MODULES, ROOT


def install(modules: Path, *, alone: bool = False) -> Path:
    """Fills a `node_modules`. Node follows links before it looks for packages, so ours is a copy."""
    package = modules / "indusagi-mcp"
    shutil.copytree(ROOT / "bindings/node/dist", package / "bindings/node/dist")
    shutil.copy(ROOT / "package.json", package)
    for addon in (ROOT / "bindings/node").glob("*.node"):
        (package / "bindings/node" / addon.name).symlink_to(addon)
    for other in () if alone else NODE_MODULES.iterdir():
        (modules / other.name).symlink_to(other)
    return modules
