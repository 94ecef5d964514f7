"""Frozen dataclasses that are quick to define.

`dataclass` takes half a millisecond for each class, and a program uses few of ours. So it runs when what it
adds is first looked up.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields, replace
from functools import cache
from reprlib import recursive_repr
from typing import Any, TypeVar

from ._compat import dataclass_transform

_Class = TypeVar("_Class")


class _Deferred:
    """Stands for a member of the dataclass that `twin` makes, until it is first looked up."""

    def __init__(self, kind: type, name: str, twin: Callable[[], type]) -> None:
        self.kind, self.name, self.twin = kind, name, twin

    def __get__(self, instance: object, owner: type | None = None) -> object:
        member = vars(self.twin())[self.name]
        setattr(self.kind, self.name, member)
        return member.__get__(instance, owner) if callable(member) else member


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: type[_Class]) -> type[_Class]:
    """The same as `dataclass(frozen=True)`."""
    made: Any = kind
    own = {name: (hint, vars(kind).get(name, MISSING)) for name, hint in kind.__annotations__.items()}
    declared = {name: each for base in kind.__bases__[::-1] for name, each in _declared(base).items()} | own
    made._declared = declared

    # A class apart, so that no thread meets this one half made.
    @cache
    def twin() -> type:
        body = {name: default for name, (_, default) in declared.items() if default is not MISSING}
        body["__annotations__"] = {name: hint for name, (hint, _) in declared.items()}
        body |= {"__module__": kind.__module__, "__doc__": kind.__doc__}
        return dataclass(frozen=True, repr=False, eq=False)(type(kind.__name__, (), body))

    def values(self: object) -> tuple[object, ...]:
        return tuple(getattr(self, each.name) for each in fields(made))

    @recursive_repr()
    def show(self: object) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(made) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def equals(self: object, other: object) -> object:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    def guarded(verb: str, change: Callable[..., None]) -> Callable[..., None]:
        def refuse(self: object, name: str, *value: object) -> None:
            if type(self) is kind or name in declared:
                raise FrozenInstanceError(f"cannot {verb} field {name!r}")
            change(self, name, *value)

        return refuse

    for name, (_, default) in own.items():
        if isinstance(default, Field):
            delattr(kind, name) if default.default is MISSING else setattr(kind, name, default.default)
    for name in ("__init__", "__dataclass_fields__", "__dataclass_params__", "__match_args__"):
        setattr(kind, name, _Deferred(kind, name, twin))
    made.__setattr__ = guarded("assign to", object.__setattr__)
    made.__delattr__ = guarded("delete", object.__delattr__)
    made.__replace__ = replace
    made.__repr__ = vars(kind).get("__repr__", show)
    made.__eq__ = equals
    made.__hash__ = lambda self: hash(values(self))
    return kind


def build(kind: type[_Class], given: Mapping[str, Any]) -> _Class:
    """A record from a mapping, whose unknown keys are left out."""
    known = {name: given.get(name, getattr(kind, name, MISSING)) for name in _declared(kind)}
    if any(value is MISSING for value in known.values()):
        return kind(**{name: value for name, value in known.items() if value is not MISSING})
    made = object.__new__(kind)
    vars(made).update(known)
    return made


def _declared(kind: type) -> dict[str, tuple[object, object]]:
    """Each field's hint and default, in order."""
    return getattr(kind, "_declared", {})
