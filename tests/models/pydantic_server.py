"""A server on the official Python SDK with the schemas that pydantic makes and providers trip over."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, ConfigDict, Field

server = MCPServer("pydantic", log_level="ERROR")


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, gt=0)


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: set[str] = set()


class Query(BaseModel):
    model_config = ConfigDict(regex_engine="python-re", extra="forbid")

    top: int = Field(alias="$top")
    order: str = Field("id", alias="order by")
    password: str = Field("a1", pattern=r"^(?=.*\d).+$")


@server.tool(name="tree.count")
def count(tree: Annotated[Tree, Field(title="Root", examples=[{"label": "a"}])]) -> int:
    """Counts the nodes of a tree."""
    return 1 + sum(map(count, tree.children))


@server.tool()
def adopt(pet: Annotated[Cat | Dog, Field(discriminator="kind")], note: str | None = None) -> str:
    """Takes a tagged union."""
    return f"{pet.kind}: {note}"


@server.tool()
def search(query: Query, limit: int = 10) -> str:
    """Takes keys that are no identifiers, and a pattern that looks ahead."""
    return f"top {query.top} by {query.order}, at most {limit}"


@server.tool()
def plot(point: tuple[float, float], type: dict[str, int], pattern: list[Any]) -> None:
    """Takes a tuple, a map, and arguments named like keywords."""


@server.tool()
def nothing() -> str:
    return "something"


server.run("stdio")
