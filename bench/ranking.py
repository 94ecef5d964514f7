"""How often a search finds a right tool, on a labelled set.

    python bench/ranking.py SET.json [--embed]

The set is `{tools: [{server, name, description, inputSchema}], queries: [{query, relevant}]}`, where
`relevant` lists `server/name`. `--embed` adds the model of examples/python/embedding.py.
"""

import argparse
import json
import runpy
import tempfile
from pathlib import Path

import toolsets
from indusagi_mcp import sync

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/python/embedding.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--embed", action="store_true")
    arguments = parser.parse_args()
    labelled = json.loads(arguments.set.read_bytes())
    embed = runpy.run_path(str(EXAMPLE))["embed"] if arguments.embed else None

    with tempfile.TemporaryDirectory() as folder:
        servers = toolsets.servers(labelled["tools"], Path(folder))
        with sync.MCPClientPool({"servers": servers, "embed": embed}) as pool:
            for error in pool.getFailures().values():
                raise error
            routes = {route["name"]: route for route in pool.inspectTools()["routes"]}

            def search(query: str) -> list[str]:
                found = [routes[tool["name"]] for tool in pool.searchTools(query, limit=5)]
                return [f"{route['serverName']}/{route['toolName']}" for route in found]

            hits = [[name in one["relevant"] for name in search(one["query"])] for one in labelled["queries"]]
            named = [
                search(name)[:1] == [f"{route['serverName']}/{route['toolName']}"]
                and routes[pool.searchTools(route["toolName"])[0]["name"]]["toolName"] == route["toolName"]
                for name, route in routes.items()
            ]

    print(f"{len(routes)} tools, {len(hits)} queries")
    print(f"A right tool among the first five: {sum(map(any, hits)) / len(hits):.1%}")
    print(f"A right tool first: {sum(any(hit[:1]) for hit in hits) / len(hits):.1%}")
    print(f"A tool first for its own name, with and without its prefix: {sum(named) / len(named):.1%}")


if __name__ == "__main__":
    main()
