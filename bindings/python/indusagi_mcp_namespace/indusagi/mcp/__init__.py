"""MCP clients, pools, configs, agent tools and servers: the same objects as `indusagi_mcp`."""

from indusagi_mcp import *  # noqa: F403
from indusagi_mcp import __all__ as __all__
