"""What the async and the blocking pool share: everything that does not wait."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from ._calls import Event, Handle
from ._client_base import ClientBase
from ._errors import MCPError, MCPErrorCode, error_from_json
from ._handlers import Callbacks, Handlers, split
from ._json import fields_of
from ._options import (
    MCPClientOptions,
    MCPClientPoolOptions,
    MCPConnectionOptions,
    ServerEntry,
    as_options,
    build,
)
from ._protocol import read_all

_Client = TypeVar("_Client", bound=ClientBase)
_Record = TypeVar("_Record")


class _Members:
    """Each server's options and callbacks, by name. It listens to the pool's handle."""

    def __init__(self, defaults: Callbacks) -> None:
        self.defaults = Handlers(defaults)
        self.options: dict[str, MCPClientOptions | MCPConnectionOptions] = {}
        self.handlers: dict[str, Handlers] = {}

    def enrol(self, server: ServerEntry) -> dict[str, Any]:
        """Takes note of a server, and returns what the core needs of it."""
        options = as_options(server)
        data, callbacks = split(options, server)
        self.options[options.name] = options
        self.handlers.setdefault(options.name, Handlers({})).callbacks |= self.defaults.callbacks | callbacks
        return data

    def notify(self, event: Event) -> object:
        return self.handlers.get(event["serverName"], self.defaults).notify(event)

    def answer(self, event: Event, request: Handle) -> object:
        return self.handlers.get(event["serverName"], self.defaults).answer(event, request)


class PoolBase(Generic[_Client]):
    _client_class: type[_Client]

    def __init__(self, options: MCPClientPoolOptions | Mapping[str, Any]) -> None:
        if isinstance(options, Sequence):
            raise _misshapen('expected {"servers": [...]}')
        self.options = (
            options
            if isinstance(options, MCPClientPoolOptions)
            else build(MCPClientPoolOptions, fields_of(options))
        )
        data, callbacks = split(self.options, options)
        self._members = _Members(callbacks)
        self._configured = self._seen = _listed(self.options.servers)
        self._clients: dict[str, tuple[int, _Client]] = {}
        self._handle = Handle.create("pool", data | {"servers": self._enrol_all()}, self._members)

    def getClient(self, name: str) -> _Client | None:
        """The client of a server that connected, even if it has dropped since."""
        shared = self._handle.now("getClient", {"name": name})
        return None if shared is None else self._wrap(shared)

    def getAllClients(self) -> list[_Client]:
        """The clients of all servers that connected, in the config's order."""
        return [self._wrap(shared) for shared in self._handle.now("getAllClients")]

    def isConnected(self, name: str) -> bool:
        """Whether that server takes calls."""
        return self._handle.now("isConnected", {"name": name}) is True

    def getFailures(self) -> dict[str, MCPError]:
        """Why each server that could not be connected failed."""
        return {name: error_from_json(error) for name, error in self._handle.now("getFailures").items()}

    def restrictTools(self, tools: str | Sequence[str]) -> None:
        """Hides all other tools from `getTools` and `callTool`. Case, `_` and `-` are ignored."""
        self._handle.now("restrictTools", {"tools": tools})

    def _wrap(self, shared: dict[str, Any]) -> _Client:
        name = shared["name"]
        handlers = self._members.handlers[name]
        handle = Handle(shared["handle"], handlers)
        if name not in self._clients or self._clients[name][0] != shared["id"]:
            client = object.__new__(self._client_class)._bind(self._members.options[name], handle, handlers)
            self._clients[name] = shared["id"], client
        return self._clients[name][1]

    def _enrol_all(self) -> list[dict[str, Any]]:
        """Of servers with one name, the last counts."""
        names = [as_options(server).name for server in self._configured]
        return [
            {"name": names[at]} if names[at] in names[at + 1 :] else self._members.enrol(server)
            for at, server in enumerate(self._configured)
        ]

    def _edited(self) -> bool:
        """Whether entries of `options.servers` have come, gone or been replaced since it was last read."""
        return isinstance(self.options.servers, list) and self.options.servers != self._seen

    def _reload_params(self, servers: Sequence[ServerEntry] | None) -> dict[str, Any]:
        if servers is not None:
            self._configured, self._seen = _listed(servers), list(self.options.servers)
        enrolled = self._enrol_all()
        return {} if servers is None else {"servers": enrolled}

    def _add_params(self, server: ServerEntry) -> dict[str, Any]:
        """A server whose name is taken must not replace the callbacks of the one that has it."""
        options = as_options(server)
        if self.getClient(options.name) is not None:
            return split(options, server)[0]
        self._members.handlers.pop(options.name, None)
        return self._members.enrol(server)


def _misshapen(why: str) -> MCPError:
    return MCPError(f"invalid pool options: {why}", MCPErrorCode.CONFIG_ERROR)


def _listed(servers: Sequence[ServerEntry]) -> list[ServerEntry]:
    """A path, or a mapping by name, would be taken for a list of strings."""
    entries = list(servers)
    if any(isinstance(entry, str) for entry in entries):
        raise _misshapen("servers: expected a list of server options, as loadMCPConfig returns")
    return entries


def by_server(kind: type[_Record], lists: dict[str, Any]) -> dict[str, list[_Record]]:
    return {name: read_all(kind, items) for name, items in lists.items()}
