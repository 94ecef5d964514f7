"""Leaves pydantic's models, types and constraints to pydantic, which is imported only for them."""

from __future__ import annotations

import importlib
import itertools
import json
from typing import Any

from .values import Misfit, Schema, Shape

_PACKAGES = ("pydantic", "pydantic_core", "annotated_types")


def is_model(hint: object) -> bool:
    """Whether pydantic defines this type, or this piece of an `Annotated`."""
    return (
        hasattr(hint, "__get_pydantic_core_schema__")
        or hasattr(hint, "__pydantic_core_schema__")
        or str(getattr(hint, "__module__", "")).partition(".")[0] in _PACKAGES
    )


def is_field(default: object) -> bool:
    """Whether a parameter's default is `pydantic.Field(...)`."""
    return is_model(default) and type(default).__name__ == "FieldInfo"


def shape(hint: object, definitions: Schema, *, output: bool) -> Shape:
    """What its schema refers to is added to `definitions`."""
    try:
        pydantic = importlib.import_module("pydantic")
    except ImportError:
        raise Misfit(f"the constraints of {hint} need pydantic, which is not installed") from None
    try:
        adapter = pydantic.TypeAdapter(hint)
        mode = "serialization" if output else "validation"
        # Two parameters may use different models of one name.
        for suffix in itertools.chain([""], itertools.count(2)):
            schema = adapter.json_schema(mode=mode, ref_template=f"#/$defs/{{model}}{suffix}")
            own = {f"{name}{suffix}": each for name, each in schema.pop("$defs", {}).items()}
            if all(definitions.get(name, each) == each for name, each in own.items()):
                break
    except pydantic.PydanticUserError as error:
        raise Misfit(f"pydantic has no schema for {hint}: {error.message.splitlines()[0]}") from None
    definitions |= own

    def load(value: object) -> Any:
        try:
            # From JSON, even a strict model takes a string for a date.
            return adapter.validate_json(json.dumps(value))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise Misfit(first["msg"], *first["loc"]) from None

    return Shape(schema, load)
