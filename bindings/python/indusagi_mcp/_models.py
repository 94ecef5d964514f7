"""Reads objects that stand for protocol data: the official SDK's models, and test doubles of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._json import fields_of


def plain(model: Any) -> Any:
    """A model as JSON values."""
    if hasattr(model, "model_dump"):
        return model.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(model, list | tuple):
        return [plain(element) for element in model]
    if isinstance(model, Mapping) or not hasattr(model, "__dict__"):
        return model
    return {name: plain(member) for name, member in fields_of(model).items()}


def member(value: object, name: str) -> Any:
    """A mapping's key or an object's attribute, or `None`."""
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
