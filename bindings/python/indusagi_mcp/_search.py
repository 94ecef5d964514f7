"""The options of tool search, and the function that turns texts into vectors for it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypedDict

from ._errors import MCPError, MCPErrorCode


class MCPSearchOptions(TypedDict, total=False):
    """`always` names the tools that a model sees without a search."""

    always: Sequence[str]
    """The tools that a model sees without a search. By default there are none."""


_Vectors: TypeAlias = Iterable[Iterable[float]]
MCPEmbedder: TypeAlias = Callable[[list[str]], _Vectors | Awaitable[_Vectors]]
"""Gives one vector for each text."""


def embed_callback(embed: MCPEmbedder) -> Callable[[dict[str, Any]], object]:
    if not callable(embed):
        raise MCPError("invalid pool options: embed: expected a function", MCPErrorCode.CONFIG_ERROR)
    return lambda params: _lists(embed(params["texts"]))


def _lists(vectors: _Vectors | Awaitable[_Vectors]) -> object:
    """NumPy's arrays and numbers are no JSON."""
    if not isinstance(vectors, Awaitable):
        return [list(map(float, vector)) for vector in vectors]

    async def later() -> object:
        return _lists(await vectors)

    return later()
