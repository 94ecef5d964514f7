"""Turns JSON values into the Python values that hints name, and results back."""

from __future__ import annotations

import base64
import dataclasses
import enum
import re
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID

from .._json import as_text

Schema = dict[str, Any]
Load = Callable[[Any], Any]


class Shape(NamedTuple):
    """A hint's JSON Schema, and what makes its value from JSON."""

    schema: Schema
    load: Load


class Misfit(Exception):
    """A value or a hint that cannot be used. `path` leads to it, as the core's errors write one."""

    def __init__(self, problem: str, *path: object) -> None:
        super().__init__(f"{'/'.join(map(str, path))}: {problem}" if path else problem)
        self.problem, self.path = problem, path


def at(key: object, step: Load, value: object) -> Any:
    """Runs `step` on the member `key` of something."""
    try:
        return step(value)
    except Misfit as misfit:
        raise Misfit(misfit.problem, key, *misfit.path) from None


def expect(value: Any, kinds: type | tuple[type, ...], what: str) -> Any:
    """The core has checked the schema, but a union still has to find the member that fits."""
    if not isinstance(value, kinds) or (isinstance(value, bool) and kinds is not bool):
        raise Misfit(f"the value is not {what}")
    return value


def _scalar(schema: Schema, kinds: type | tuple[type, ...], what: str, convert: Load) -> Shape:
    def load(value: object) -> object:
        try:
            return convert(expect(value, kinds, what))
        except (ValueError, ArithmeticError):
            raise Misfit(f"the value is not {what}") from None

    return Shape(schema, load)


def _text(format: str, what: str, parse: Load) -> Shape:
    return _scalar({"type": "string", "format": format}, str, what, parse)


def _whole(number: float) -> int:
    if number != int(number):
        raise ValueError
    return int(number)


def _moment(parse: Load) -> Load:
    # Python 3.10 does not read "Z".
    return lambda text: parse(text.upper().replace("Z", "+00:00"))


def _duration(text: str) -> timedelta:
    """Reads ISO 8601, but for years and months, which have no fixed length."""
    weeks, days, hours, minutes, seconds = (rf"(?:(\d+(?:\.\d+)?){unit})?" for unit in "WDHMS")
    pattern = rf"([-+]?)P(?=.){weeks}{days}(?:T(?=.){hours}{minutes}{seconds})?"
    if not (found := re.fullmatch(pattern, text.upper().replace(",", "."))):
        raise ValueError
    sign, *amounts = found.groups("0")
    units = zip(("weeks", "days", "hours", "minutes", "seconds"), amounts, strict=True)
    span = timedelta(**{unit: float(amount) for unit, amount in units})
    return -span if sign == "-" else span


SCALARS: dict[object, Shape] = {
    type(None): _scalar({"type": "null"}, type(None), "null", lambda _: None),
    bool: _scalar({"type": "boolean"}, bool, "a boolean", bool),
    int: _scalar({"type": "integer"}, (int, float), "an integer", _whole),
    float: _scalar({"type": "number"}, (int, float), "a number", float),
    str: _scalar({"type": "string"}, str, "a string", str),
    Decimal: _scalar(
        {"anyOf": [{"type": "number"}, {"type": "string"}]},
        (int, float, str),
        "a decimal number",
        lambda number: Decimal(str(number)),
    ),
    bytes: _scalar(
        {"type": "string", "contentEncoding": "base64"},
        str,
        "base64",
        lambda text: base64.b64decode(text, validate=True),
    ),
    date: _text("date", "a date such as 2030-01-31", date.fromisoformat),
    time: _text("time", "a time such as 09:30:00", _moment(time.fromisoformat)),
    datetime: _text("date-time", "a time such as 2030-01-31T09:30:00Z", _moment(datetime.fromisoformat)),
    timedelta: _text("duration", "a duration such as P1DT2H30M, without years or months", _duration),
    UUID: _text("uuid", "a UUID", UUID),
    Path: _scalar({"type": "string"}, str, "a path", Path),
    PurePath: _scalar({"type": "string"}, str, "a path", PurePath),
}


def dump(value: Any, declared: Sequence[object] = ()) -> Any:
    """A result as the schema of its type describes it: a field that is `None` stays.

    An instance of a subclass of a `declared` dataclass or model gives only that class's fields.
    """
    if isinstance(value, enum.Enum):
        return dump(value.value)
    if value is None or isinstance(value, str | int | float):
        return value
    kind: Any = next((each for each in type(value).__mro__[:-1] if each in declared), type(value))
    inner = partial(dump, declared=declared)
    if not hasattr(value, "__pydantic_serializer__"):
        if dataclasses.is_dataclass(value):
            fields = dataclasses.fields(kind if dataclasses.is_dataclass(kind) else value)
            value = {field.name: getattr(value, field.name) for field in fields}
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, Mapping):
            return {dump(key): at(key, inner, member) for key, member in value.items()}
        if isinstance(value, bytes | bytearray | memoryview):
            return base64.b64encode(value).decode()
        if isinstance(value, Sequence | Set):
            return [at(index, inner, element) for index, element in enumerate(value)]
        if (text := as_text(value)) is not None:
            return text
    # Only a program that has imported pydantic can have one of its values.
    if (pydantic := sys.modules.get("pydantic_core")) is None:
        raise Misfit(f"JSON cannot hold a {type(value).__name__}")
    try:
        if kind is not type(value) and hasattr(kind, "__pydantic_serializer__"):
            return kind.__pydantic_serializer__.to_python(value, mode="json", by_alias=True)
        return pydantic.to_jsonable_python(value, by_alias=True)
    except pydantic.PydanticSerializationError as error:
        raise Misfit(f"JSON cannot hold this {type(value).__name__}: {error}") from None
