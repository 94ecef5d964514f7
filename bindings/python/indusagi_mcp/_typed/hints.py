"""Reads a type hint as a JSON Schema, and as the way from JSON to a value of that type."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import inspect
import itertools
import json
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from . import docstrings, models
from .values import SCALARS, Load, Misfit, Schema, Shape, at, dump, expect

NO_DEFAULT: Any = inspect.Parameter.empty

_COLLECTIONS: dict[object, type] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], set),
    frozenset: frozenset,
    tuple: tuple,
}
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Member(NamedTuple):
    """A function's parameter or a class's field."""

    name: str
    hint: Any
    required: bool
    default: object = NO_DEFAULT
    description: str | None = None
    # Makes a default that Python does not fill in by itself.
    fill: Callable[[], object] | None = None

    @staticmethod
    def of(parameter: inspect.Parameter, hint: Any, description: str | None) -> Member:
        """A parameter of a function or a constructor, whose default may be in a `pydantic.Field`."""
        name, default = parameter.name, parameter.default
        fill: Callable[[], object] | None = None
        if models.is_field(default):
            field = default
            if field.alias:
                raise Misfit("only a field of a pydantic model can have an alias", name)
            annotated = (hint, *field.metadata)
            hint = Annotated[annotated] if field.metadata else hint
            description = field.description or description
            fill = None if field.is_required() else partial(field.get_default, call_default_factory=True)
            default = NO_DEFAULT if field.is_required() or field.default_factory else field.default
        elif default is NO_DEFAULT and get_origin(hint) is Annotated:
            for note in get_args(hint)[1:]:
                if models.is_field(note) and not note.is_required():
                    fill = partial(note.get_default, call_default_factory=True)
        elif default is not NO_DEFAULT and parameter.kind is parameter.POSITIONAL_ONLY:
            return Member(name, hint, False, default, description, lambda: default)
        return Member(name, hint, default is NO_DEFAULT and fill is None, default, description, fill)


def hints_of(owner: Any, known: dict[str, Any] | None = None) -> dict[str, Any]:
    """The hints of a function or a class, with those that are strings looked up."""
    try:
        return typing.get_type_hints(owner, localns=known, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise Misfit(f"a type hint cannot be resolved at run time: {error}") from None


def alternatives(hint: object) -> tuple[Any, ...]:
    """The members of a union, or the hint alone."""
    return get_args(hint) if get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


def from_text(load: Load, text: object) -> Any:
    """Loads a value that the protocol can only carry as a string, such as "3" for an `int`."""
    try:
        return load(text)
    except Misfit:
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return load(json.loads(typing.cast(str, text)))
        raise


class Reader:
    """Reads the hints of one schema. With `output`, it describes what `dump` writes."""

    def __init__(self, *, output: bool = False) -> None:
        self._output = output
        self._definitions: Schema = {}
        # Every hint that was met, without its arguments.
        self.kinds: list[object] = []
        # The classes being read, each with its name in `$defs` once it has turned out to contain itself.
        self._open: dict[object, str | None] = {}
        self._recursive: dict[object, Shape] = {}

    def document(self, schema: Schema) -> Schema:
        """`schema` with all that it refers to."""
        if "$ref" in schema:
            # Clients want to see `"type": "object"` at the top.
            schema = dict(schema)
            schema = self._definitions[schema.pop("$ref").rpartition("/")[2]] | schema
        return schema | {"$defs": self._definitions} if self._definitions else schema

    def shape(self, hint: Any) -> Shape:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        self.kinds.append(origin)
        if hint is Any or hint is object or isinstance(hint, TypeVar):
            return Shape({}, lambda value: value)
        if origin is Annotated:
            return self._annotated(hint, arguments[0], arguments[1:])
        if len(members := alternatives(hint)) > 1:
            return _union([self.shape(member) for member in members])
        if origin is Literal:
            return _choice(arguments)
        if models.is_model(origin):
            return models.shape(hint, self._definitions, output=self._output)
        if hasattr(hint, "__supertype__"):
            return self.shape(hint.__supertype__)
        if type(origin).__name__ == "TypeAliasType":
            return self._named(hint, lambda: self.shape(_filled(origin.__value__, hint)))
        if hint is None or isinstance(origin, type):
            return self._class(hint, type(None) if hint is None else origin, arguments)
        # Python 3.10 does not look up the name in `list["Tree"]`.
        advice = "; put the quotes around the whole hint" if isinstance(hint, str) else ""
        raise Misfit(f"{hint!r} has no JSON Schema{advice}")

    def members(self, members: Iterable[Member], *, text: bool = False) -> Shape:
        """An object with these members, which loads as a dict of those that were given or have a `fill`.

        With `text`, each arrives as a string.
        """
        properties, loads, fills, required = {}, {}, {}, []
        for member in members:
            schema, load = at(member.name, self.shape, member.hint)
            if member.description and "description" not in schema:
                schema = schema | {"description": member.description}
            if member.default is not NO_DEFAULT and not self._output:
                # A default that JSON cannot hold still applies. The client just does not see it.
                with contextlib.suppress(Misfit, ValueError):
                    schema = schema | {
                        "default": json.loads(json.dumps(dump(member.default), allow_nan=False))
                    }
            properties[member.name], loads[member.name] = schema, partial(from_text, load) if text else load
            required += [member.name] * member.required
            if member.fill:
                fills[member.name] = member.fill
        # A union's tag goes first, or each level of a tree would try all that is below it once per member.
        order = sorted(loads, key=lambda name: "enum" not in properties[name])

        def load_all(value: Any) -> dict[str, Any]:
            if unknown := expect(value, dict, "an object").keys() - loads.keys():
                raise Misfit(f"there is no field named {min(unknown)[:100]!r}")
            if missing := [name for name in required if name not in value]:
                raise Misfit(f"the field {missing[0]!r} is required")
            given = {name: at(name, loads[name], value[name]) for name in order if name in value}
            return given | {name: fill() for name, fill in fills.items() if name not in given}

        whole: Schema = {"type": "object", "properties": properties}
        whole |= {"required": required} if required else {}
        return Shape(whole if self._output else whole | {"additionalProperties": False}, load_all)

    def _annotated(self, hint: object, inner: object, notes: Sequence[object]) -> Shape:
        if any(map(models.is_model, notes)):
            schema, load = models.shape(hint, self._definitions, output=self._output)
        else:
            schema, load = self.shape(inner)
        texts = [note for note in notes if isinstance(note, str)]
        return Shape(schema | {"description": texts[-1]} if texts else schema, load)

    def _class(self, hint: Any, kind: Any, arguments: Sequence[Any]) -> Shape:
        if kind in SCALARS:
            return SCALARS[kind]
        if issubclass(kind, enum.Enum):
            return _choice(list(kind))
        if kind is tuple and arguments and arguments[-1] is not ...:
            return _row([self.shape(argument) for argument in arguments])
        if kind in _COLLECTIONS:
            return _collection(_COLLECTIONS[kind], self.shape(arguments[0] if arguments else Any))
        if kind in _MAPPINGS:
            return _mapping(*map(self.shape, arguments or (str, Any)))
        if dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__") or hasattr(kind, "_fields"):
            return self._named(hint, lambda: self._record(hint, kind))
        raise Misfit(f"{kind.__name__} has no JSON Schema; use a dataclass, a TypedDict or a pydantic model")

    def _named(self, hint: Any, read: Callable[[], Shape]) -> Shape:
        """A type is written in place, unless it contains itself."""
        if hint in self._recursive:
            return self._recursive[hint]
        if hint in self._open:
            names = (f"{hint.__name__}{suffix or ''}" for suffix in itertools.count())
            name = self._open[hint] or next(name for name in names if name not in self._definitions)
            self._open[hint], self._definitions[name] = name, {}
            return Shape({"$ref": f"#/$defs/{name}"}, lambda value: self._recursive[hint].load(value))
        self._open[hint] = None
        shape = read()
        if (given := self._open.pop(hint)) is not None:
            self._definitions[given] = shape.schema
            shape = self._recursive[hint] = Shape({"$ref": f"#/$defs/{given}"}, shape.load)
        return shape

    def _record(self, hint: object, kind: Any) -> Shape:
        hints = hints_of(kind, {kind.__name__: kind})
        if hasattr(kind, "__required_keys__"):
            fields = [_key(name, each, name in kind.__required_keys__) for name, each in hints.items()]
        elif self._output:
            names = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
            fields = [Member(name, hints.get(name, Any), True) for name in names]
        else:
            fields = [
                Member.of(each, _passed(hints.get(name, Any)), None)
                for name, each in inspect.signature(kind).parameters.items()
            ]
        described = docstrings.read(kind.__doc__)[1]
        schema, load = self.members(
            field._replace(
                hint=_filled(field.hint, hint), description=field.description or described.get(field.name)
            )
            for field in fields
        )

        def build(value: object) -> object:
            try:
                return kind(**load(value))
            except ValueError as error:  # From `__post_init__`.
                raise Misfit(str(error)) from None

        return Shape(schema, build)


def _key(name: str, hint: object, required: bool) -> Member:
    """A TypedDict's key. Its class does not see `NotRequired` in a hint that was written as a string."""
    while (mark := repr(get_origin(hint)).rpartition(".")[2]) in ("Required", "NotRequired", "ReadOnly"):
        hint, required = get_args(hint)[0], required if mark == "ReadOnly" else mark == "Required"
    return Member(name, hint, required)


def _passed(hint: object) -> object:
    return hint.type if isinstance(hint, dataclasses.InitVar) else hint


def _filled(hint: Any, owner: object) -> object:
    """`hint` with the type variables that `owner`, such as `Page[Book]`, gives values to."""
    values = dict(zip(getattr(get_origin(owner), "__parameters__", ()), get_args(owner), strict=False))
    if isinstance(hint, TypeVar):
        return values.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if values and get_origin(hint) else ()
    return hint[tuple(values.get(each, each) for each in variables)] if variables else hint


def _union(shapes: Sequence[Shape]) -> Shape:
    def load(value: object) -> object:
        misfits = []
        for shape in shapes:
            try:
                return shape.load(value)
            except Misfit as misfit:
                misfits.append(misfit)
        # The member that got furthest is most likely the one that was meant.
        raise max(misfits, key=lambda misfit: len(misfit.path))

    return Shape({"anyOf": [shape.schema for shape in shapes]}, load)


def _choice(choices: Sequence[object]) -> Shape:
    written = [dump(choice) for choice in choices]

    def load(value: object) -> object:
        for choice, each in zip(choices, written, strict=True):
            if each == value and isinstance(each, bool) == isinstance(value, bool):
                return choice
        raise Misfit(f"the value is not one of {json.dumps(written)}")

    kinds = {_JSON_TYPES.get(type(each)) for each in written}
    common = {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
    return Shape(common | {"enum": written}, load)


def _collection(kind: type, item: Shape) -> Shape:
    def load(value: object) -> object:
        items = [at(index, item.load, each) for index, each in enumerate(expect(value, list, "an array"))]
        return items if kind is list else kind(items)

    unique = {"uniqueItems": True} if kind in (set, frozenset) else {}
    return Shape({"type": "array", "items": item.schema, **unique}, load)


def _row(items: Sequence[Shape]) -> Shape:
    def load(value: Any) -> object:
        if len(expect(value, list, "an array")) != len(items):
            raise Misfit(f"the array does not have {len(items)} items")
        return tuple(at(index, item.load, value[index]) for index, item in enumerate(items))

    size = {"minItems": len(items), "maxItems": len(items)}
    return Shape({"type": "array", "prefixItems": [item.schema for item in items], **size}, load)


def _mapping(key: Shape, member: Shape) -> Shape:
    if key.schema.get("type") in ("object", "array"):
        raise Misfit("a JSON object's keys can only be strings or numbers")
    load_key = partial(from_text, key.load)

    def load(value: object) -> object:
        members = expect(value, dict, "an object").items()
        return {at(name, load_key, name): at(name, member.load, each) for name, each in members}

    is_narrow = key.schema.get("type") == "string" and len(key.schema) > 1
    names = {"propertyNames": key.schema} if is_narrow else {}
    return Shape({"type": "object", "additionalProperties": member.schema or True, **names}, load)
