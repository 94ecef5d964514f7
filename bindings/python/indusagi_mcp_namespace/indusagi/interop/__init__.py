"""Endpoints, fleets, tool boxes and the provider host: the same objects as `indusagi_mcp.interop`."""

from indusagi_mcp.interop import *  # noqa: F403
from indusagi_mcp.interop import __all__ as __all__
