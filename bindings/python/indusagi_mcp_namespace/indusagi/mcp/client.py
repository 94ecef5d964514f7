"""Another name for `indusagi.mcp`."""

from indusagi_mcp import *  # noqa: F403
from indusagi_mcp import __all__ as __all__
