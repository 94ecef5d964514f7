"""Turns a caller's values into the JSON text that the core takes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence, Set
from typing import Any

from ._errors import MCPError, MCPErrorCode


def fields_of(value: object) -> dict[str, Any]:
    """The keys of a mapping or the attributes of an object, but for those that are `None`."""
    if isinstance(value, Mapping):
        items = list(value.items())
    elif hasattr(value, "__dataclass_fields__") and not hasattr(value, "__dict__"):
        items = [(name, getattr(value, name)) for name in value.__dataclass_fields__]
    else:
        items = list(vars(value).items())
    return {name: member for name, member in items if member is not None}


def pick(value: object, names: Sequence[str]) -> dict[str, Any]:
    """Those of the keys or attributes that a value has, and that are not `None`."""
    if isinstance(value, dict | Mapping):
        return {name: member for name in names if (member := value.get(name)) is not None}
    return {name: member for name in names if (member := getattr(value, name, None)) is not None}


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__dataclass_fields__"):
        return {"_meta" if name == "meta" else name: member for name, member in fields_of(value).items()}
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")


# Made once: `json.dumps` with options makes an encoder for every value.
_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), allow_nan=False).encode


def dumps(value: object) -> str:
    """Mappings, sequences, dataclasses and paths are written too."""
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise MCPError(
            f"the value cannot be written as JSON: {error}", MCPErrorCode.INVALID_PARAMETERS
        ) from error


def finite(options: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so an endless timeout becomes a very long one."""
    return {name: 2**53 if value == float("inf") else value for name, value in options.items()}
