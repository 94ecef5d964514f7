"""Serves `indusagi.mcp` and `indusagi.interop` from this folder when the framework owns `indusagi`.

`indusagi_mcp.pth` imports this as Python starts, so it loads nothing that is not loaded already.
INDUSAGI_MCP_DISABLE=1 gives both packages back to the framework.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class IndusagiMcpFinder:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in ("indusagi", "indusagi.mcp", "indusagi.interop"):
            return None
        from importlib.machinery import PathFinder

        if name != "indusagi":
            if os.environ.get("INDUSAGI_MCP_DISABLE", "") not in ("", "0"):
                return None
            return PathFinder.find_spec(name, [os.path.join(os.path.dirname(__file__), "indusagi")])
        # An editable install of the framework has a finder that is asked after the path is searched,
        # by when this folder would have been taken for the whole package.
        on_path = PathFinder.find_spec(name)
        if on_path is not None and on_path.origin is not None:
            return None
        others = (finder for finder in sys.meta_path if finder not in (cls, PathFinder))
        specs = (finder.find_spec(name, None) for finder in others if hasattr(finder, "find_spec"))
        return next(filter(None, specs), None)


sys.meta_path.insert(0, IndusagiMcpFinder)
