"""Frozen dataclasses that are quick to define."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: type[_Class]) -> type[_Class]:
    """`dataclass(frozen=True)`, which compiles six methods for each class on import, with three shared."""
    for method in (__repr__, __eq__, __hash__):
        if method.__name__ not in vars(kind):
            setattr(kind, method.__name__, method)
    return dataclass(frozen=True, repr=False, eq=False)(kind)


def _values(self: Any) -> tuple[object, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


@recursive_repr()
def __repr__(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def __eq__(self: object, other: object) -> object:
    return _values(self) == _values(other) if type(other) is type(self) else NotImplemented


def __hash__(self: object) -> int:
    return hash(_values(self))
