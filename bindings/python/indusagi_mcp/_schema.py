"""JSON Schemas in the form that agent frameworks take. The core converts them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from ._calls import compute

JsonSchema: TypeAlias = dict[str, Any]
"""A JSON Schema document, as a dict."""


def _convert(operation: str, schema: object) -> JsonSchema:
    converted: JsonSchema = compute(operation, {"schema": schema})
    return converted


def jsonSchemaToTypeBox(schema: Mapping[str, Any] | None) -> JsonSchema:
    """Reduces a schema to common keywords. The result accepts every value that `schema` accepts."""
    return _convert("jsonSchemaToTypeBox", schema)


def applyPassthrough(schema: JsonSchema) -> JsonSchema:
    """A copy of a schema whose objects also accept members that it does not list."""
    return _convert("applyPassthrough", schema) if isinstance(schema, Mapping) else schema


def convertMCPInputSchema(inputSchema: Mapping[str, Any]) -> JsonSchema:
    """`jsonSchemaToTypeBox`, then `applyPassthrough`."""
    return _convert("convertMCPInputSchema", inputSchema)


def convertMCPOutputSchema(outputSchema: Mapping[str, Any] | None) -> JsonSchema | None:
    """As `convertMCPInputSchema`, but `None` for a missing or empty schema."""
    return _convert("convertMCPOutputSchema", outputSchema)
