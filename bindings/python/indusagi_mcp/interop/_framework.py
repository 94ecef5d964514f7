"""The framework's tool types where it is installed, and look-alikes where it is not."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple


@dataclass(frozen=True, slots=True)
class ToolDescriptor:
    """What a model is told about a tool."""

    name: str
    """The name by which the tool is called."""
    description: str
    """Tells a model what the tool does and when to use it."""
    parameters: Mapping[str, Any]
    """The JSON Schema that the arguments must fit."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's call of a tool. `input` is a mapping, its JSON text, or `None`."""

    id: str
    """The id that the model gave the call, which ties the result to it."""
    name: str
    """The name by which the model called the tool."""
    input: Any
    """The arguments, as a mapping or as JSON text."""


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """How a call ended. `output` is a string for one text block, the block for one other, else a list."""

    id: str
    output: Any
    is_error: bool


@dataclass(frozen=True, slots=True)
class TextContentBlock:
    """Text in a `ToolOutcome`."""

    kind: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True, slots=True)
class JsonContentBlock:
    """Any other block in a `ToolOutcome`."""

    kind: ClassVar[str] = "json"
    value: Any


class Framework(NamedTuple):
    ToolDescriptor: type[ToolDescriptor]
    ToolCall: type[ToolCall]
    ToolOutcome: type[ToolOutcome]
    TextContentBlock: type[TextContentBlock]
    JsonContentBlock: type[JsonContentBlock]


def _prefer(module: str, look_alike: type) -> Any:
    try:
        return getattr(importlib.import_module(module), look_alike.__name__, look_alike)
    except ImportError:
        return look_alike


@functools.cache
def framework() -> Framework:
    """Looked up on first use, because the framework imports this package while it loads."""
    return Framework(
        _prefer("indusagi.llmgateway.contract", ToolDescriptor),
        _prefer("indusagi.runtime", ToolCall),
        _prefer("indusagi.runtime", ToolOutcome),
        _prefer("indusagi.capabilities", TextContentBlock),
        _prefer("indusagi.capabilities", JsonContentBlock),
    )
