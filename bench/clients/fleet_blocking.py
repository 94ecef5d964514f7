"""`fleet_blocking.py CONFIG`: what `fleet.py ours` does, with the blocking pool and so without asyncio."""

import os
import sys

from indusagi_mcp import loadMCPConfig, sync

config = sys.argv[1]
cache = os.path.join(os.path.dirname(config), "cache")
with sync.MCPClientPool({"servers": loadMCPConfig(config), "lazy": True, "catalogCache": cache}) as pool:
    print(len(pool.getTools()), flush=True)
    assert pool.callTool("s0_list_allowed_directories", {}).content
    assert pool.callTool("s1_echo", {"message": "hello"}).content
    print("called", flush=True)
    sys.stdin.read()
