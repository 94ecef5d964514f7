"""Splits a docstring in Google's, NumPy's or Sphinx's style into a description and its parameters."""

from __future__ import annotations

import inspect
import re

_HEADING = r"(?:Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Attributes)"
# The lines that follow and are indented further than `indent`, with any blank ones between them.
_DEEPER = r"(?P<more>(?:\n+(?P=indent)[ \t]+\S.*)*)"

# Each style's section, and one parameter within it.
_STYLES = [
    (
        rf"^(?P<indent> *){_HEADING}:[ \t]*{_DEEPER}$",
        rf"^(?P<indent> +)(?P<name>\w+)(?: *\(.*?\))? *:(?P<text>.*){_DEEPER}",
    ),
    (
        rf"^{_HEADING}\n-{{3,}}(?:\n+(?!.+\n-{{3,}}).+)*",
        rf"^(?P<indent>)(?P<name>\w+)(?P<text>)(?: *:.*)?${_DEEPER}",
    ),
    (
        rf"^(?P<indent> *):(?:param|type) .*{_DEEPER}",
        rf"^(?P<indent> *):param (?:[^:\n]* )?(?P<name>\w+):(?P<text>.*){_DEEPER}",
    ),
]


def read(docstring: str | None) -> tuple[str | None, dict[str, str]]:
    """The text without its list of parameters, and what that list says of each."""
    text, parameters = inspect.cleandoc(docstring or ""), {}
    for section, entry in _STYLES:
        for found in re.finditer(section, text, re.MULTILINE):
            for each in re.finditer(entry, found[0], re.MULTILINE):
                parameters[each["name"]] = " ".join(f"{each['text']} {each['more']}".split())
        text = re.sub(section, "", text, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip() or None, parameters
