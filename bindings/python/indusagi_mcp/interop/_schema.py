"""Schemas as a tool box describes them."""

from __future__ import annotations

from collections.abc import Mapping

from .._calls import compute
from .._schema import JsonSchema


def normalize_schema(value: object) -> JsonSchema:
    """A copy without annotations and with local `$ref`s inlined. It accepts all that `value` accepts."""
    schema = value if isinstance(value, Mapping | bool) else None
    normalized: JsonSchema = compute("normalizeSchema", {"schema": schema})
    return normalized
