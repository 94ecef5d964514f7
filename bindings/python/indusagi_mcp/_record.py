"""Frozen dataclasses that are quick to define."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from reprlib import recursive_repr
from typing import Any, TypeVar

from ._compat import dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: type[_Class]) -> type[_Class]:
    """`dataclass(frozen=True)`, but it compiles three methods on import where that compiles six."""
    made: Any = dataclass(frozen=True, repr=False, eq=False)(kind)

    def values(self: object) -> tuple[object, ...]:
        return tuple(getattr(self, each.name) for each in fields(made))

    @recursive_repr()
    def show(self: object) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(made) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def equals(self: object, other: object) -> object:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    made.__repr__ = vars(kind).get("__repr__", show)
    made.__eq__ = equals
    made.__hash__ = lambda self: hash(values(self))
    return kind
