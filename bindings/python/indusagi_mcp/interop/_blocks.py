"""Content blocks that read like the official SDK's models, without needing it."""

from __future__ import annotations

from typing import Any

_OPTIONAL = frozenset({"annotations", "_meta", "mimeType", "title", "description", "size", "icons"})


class Block(dict[str, Any]):
    """A block as the server sent it, whose members are also attributes, in camelCase or snake_case."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        first, *rest = name.split("_")
        key = "_meta" if name == "meta" else name if name in self else first + "".join(map(str.title, rest))
        if name.startswith("__") or (key not in self and key not in _OPTIONAL):
            raise AttributeError(name)
        return readable(self.get(key))

    def model_dump(self, **_options: object) -> dict[str, Any]:
        """The block as a plain dict."""
        return dict(self)


def readable(value: Any) -> Any:
    return Block(value) if isinstance(value, dict) else value
