"""Another name for `indusagi.interop`."""

from indusagi_mcp.interop import *  # noqa: F403
from indusagi_mcp.interop import __all__ as __all__
