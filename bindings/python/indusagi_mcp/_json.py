"""Turns a caller's values into the JSON text that the core takes."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Mapping, Sequence, Set
from dataclasses import fields
from datetime import date, time, timedelta
from enum import Enum
from typing import Any

from ._errors import MCPError, MCPErrorCode
from ._native import write_plain

# Whoever holds one of these has imported its module, and nobody else should pay for that.
_WRITTEN_BY_STR = (
    ("uuid", "UUID"),
    ("decimal", "Decimal"),
    ("pydantic.networks", "AnyUrl"),
    ("pydantic.networks", "_BaseMultiHostUrl"),
    ("pydantic_core", "Url"),
    ("pydantic_core", "MultiHostUrl"),
)


def fields_of(value: object) -> dict[str, Any]:
    """The keys of a mapping or the attributes of an object, but for those that are `None`."""
    if isinstance(value, Mapping):
        items = list(value.items())
    elif not hasattr(value, "__dict__") and hasattr(value, "__dataclass_fields__"):
        items = [(name, getattr(value, name)) for name in value.__dataclass_fields__]
    else:
        items = list(vars(value).items())
    return {name: member for name, member in items if member is not None}


def pick(value: object, names: Sequence[str]) -> dict[str, Any]:
    """Those of the keys or attributes that a value has, and that are not `None`."""
    if isinstance(value, dict | Mapping):
        return {name: member for name in names if (member := value.get(name)) is not None}
    return {name: member for name in names if (member := getattr(value, name, None)) is not None}


def as_text(value: object) -> str | None:
    """The string that stands for a date, time, duration, path, UUID, decimal or URL, and else `None`."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    for module, name in _WRITTEN_BY_STR:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return str(value)
    return None


def _duration(span: timedelta) -> str:
    """In ISO 8601, with days as the largest unit."""
    if span.days < 0:
        return f"-{_duration(-span)}"
    seconds = f"{span.seconds % 60}.{span.microseconds:06}".rstrip("0").rstrip(".")
    parts = f"{span.seconds // 3600}H", f"{span.seconds // 60 % 60}M", f"{seconds}S"
    clock = "".join(part for part in parts if part[:-1] != "0")
    if not span.days:
        return f"PT{clock or '0S'}"
    return f"P{span.days}DT{clock}".removesuffix("T")


def _plain(value: Any) -> object:
    """One step towards JSON for a value that `json` does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if (text := as_text(value)) is not None:
        return text
    if hasattr(type(value), "__dataclass_fields__"):
        return _members(value)
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _members(record: Any) -> dict[str, Any]:
    """A dataclass's fields, but for optional ones left at `None`. In our own, `meta` is the protocol's."""
    if any(kind.__module__.startswith(f"{__package__}.") for kind in type(record).__mro__):
        return {"_meta" if name == "meta" else name: member for name, member in fields_of(record).items()}
    given = ((each, getattr(record, each.name)) for each in fields(record))
    return {each.name: member for each, member in given if member is not None or each.default is not None}


# Made once: `json.dumps` with options makes an encoder for every value.
_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), allow_nan=False).encode


def dumps(value: object) -> str:
    """Enums, dataclasses, pydantic models, collections and what `as_text` knows are written too."""
    try:
        try:
            return write_plain(value) or _encode(value)
        except (TypeError, ValueError):
            # The encoder neither converts keys nor says where it stopped.
            return _encode(_walk(value, "", set()))
    except (ValueError, RecursionError) as error:
        raise _refusal("", error) from error


def _walk(value: object, path: str, parents: set[int]) -> object:
    """`value` as JSON values, or an error that names the field at fault."""
    if isinstance(value, float) and not math.isfinite(value):
        raise _refusal(path, f"it holds {value}")
    if isinstance(value, str | int | float | None):
        return value
    if id(value) in parents:
        raise _refusal(path, "it holds itself")
    parents.add(id(value))
    try:
        if isinstance(value, dict):
            inside = f"{path}." if path else ""
            keys = [_key(key) for key in value]
            return {
                key: _walk(each, f"{inside}{key}", parents)
                for key, each in zip(keys, value.values(), strict=True)
            }
        if isinstance(value, list):
            return [_walk(each, f"{path}[{at}]", parents) for at, each in enumerate(value)]
        return _walk(_plain(value), path, parents)
    except (TypeError, ValueError) as error:
        raise _refusal(path, error) from error
    finally:
        parents.remove(id(value))


def _key(key: object) -> object:
    plain = key if isinstance(key, str | int | float | None) else _plain(key)
    if not isinstance(plain, str | int | float | None):
        raise TypeError(f"it has a {type(key).__name__} as a key")
    return plain


def _refusal(path: str, why: object) -> MCPError:
    return MCPError(
        f"{path or 'the value'} cannot be written as JSON: {why}", MCPErrorCode.INVALID_PARAMETERS
    )


def finite(options: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so an endless timeout becomes a very long one."""
    return {name: 2**53 if value == float("inf") else value for name, value in options.items()}
