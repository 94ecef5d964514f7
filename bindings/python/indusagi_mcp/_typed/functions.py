"""A user's function as a server calls it: with typed arguments, and off the loop if it may block."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, get_args, get_origin

from .._request_context import MCPRequestContext
from .._system import after_fork
from . import docstrings
from .hints import Member, Reader, alternatives, hints_of
from .values import Misfit

# asyncio's own executor has a few threads per core, which a handful of slow calls would fill.
_THREADS = 256


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "indusagi-mcp")


class Function:
    """Reads the signature, hints and docstring once. With `text`, every argument arrives as a string."""

    def __init__(self, function: Callable[..., object], *, text: bool = False) -> None:
        written, bound = _written(function)
        if inspect.isgeneratorfunction(written) or inspect.isasyncgenfunction(written):
            raise Misfit("it is a generator; return one result, and report steps with context.progress")
        self._function = function
        self._is_async = inspect.iscoroutinefunction(written)
        self.description, described = docstrings.read(written.__doc__)
        hints = hints_of(written, {"MCPRequestContext": MCPRequestContext})
        self.returns: Any = hints.get("return", Any)

        self._contexts: list[str] = []
        self._positional: list[str] = []
        members = []
        for name, parameter in inspect.signature(function).parameters.items():
            if name in bound:
                continue
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise Misfit(f"{parameter} has no JSON Schema; name each parameter")
            if name in ("self", "cls") and name not in hints:
                raise Misfit("it is a method with no object; pass a bound one, as in server.tool(shop.order)")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                self._positional.append(name)
            hint = hints.get(name, Any)
            bare = get_args(hint)[0] if get_origin(hint) is Annotated else hint
            if MCPRequestContext in alternatives(bare) or (name == "context" and name not in hints):
                self._contexts.append(name)
            else:
                members.append(Member.of(parameter, hint, described.get(name)))
        reader = Reader()
        schema, self.load = reader.members(members, text=text)
        self.schema = reader.document(schema)

    async def run(self, arguments: dict[str, Any], context: MCPRequestContext | None) -> Any:
        """Calls it with what `load` gave."""
        arguments |= dict.fromkeys(self._contexts, context)
        call = functools.partial(self._function, *map(arguments.pop, self._positional), **arguments)
        if self._is_async:
            result = call()
        else:
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(_threads(), contextvars.copy_context().run, _in_thread, call)
        return await result if inspect.isawaitable(result) else result


def _written(function: Any) -> tuple[Any, set[str]]:
    """The `def` behind a partial or a callable object, and the keywords that a partial has bound."""
    bound: set[str] = set()
    while isinstance(function, functools.partial):
        bound |= function.keywords.keys()
        function = function.func
    if inspect.isclass(function) or not callable(function):
        raise Misfit("it is not a function")
    is_plain = inspect.isroutine(function) or hasattr(function, "__wrapped__")
    return function if is_plain else type(function).__call__, bound


def _in_thread(call: Callable[[], object]) -> object:
    try:
        return call()
    except StopIteration as error:  # A future cannot carry this one, and would never end.
        raise RuntimeError("the function raised StopIteration") from error


after_fork(_threads.cache_clear)
