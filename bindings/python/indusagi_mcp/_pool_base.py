"""What the async and the blocking pool share: everything that does not wait."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ._calls import Handle
from ._client_base import ClientBase
from ._errors import MCPError, MCPErrorCode, error_from_json
from ._handlers import Callbacks, Handlers, split
from ._json import fields_of
from ._log import print_log
from ._options import (
    MCPClientOptions,
    MCPClientPoolOptions,
    MCPConnectionOptions,
    ServerEntry,
    _Path,
    as_options,
)
from ._protocol import read_all
from ._record import build
from ._reference import Event
from ._watch import MCPConfigWatch

if TYPE_CHECKING:
    from ._option_dicts import MCPClientPoolOptionsDict, Untyped

_Client = TypeVar("_Client", bound=ClientBase)
_Record = TypeVar("_Record")


class _Member:
    """One name's callbacks, its latest options, and the client that was last handed out for it."""

    options: MCPClientOptions | MCPConnectionOptions
    client: ClientBase | None = None
    client_id = 0

    def __init__(self, callbacks: Callbacks) -> None:
        self.handlers = Handlers(dict(callbacks))


class _Members(dict[str, _Member]):
    """By name. It listens to the pool's handle."""

    def __init__(self, defaults: Callbacks) -> None:
        self.defaults = Handlers(defaults)

    def enrol(self, servers: Sequence[ServerEntry]) -> list[dict[str, Any]]:
        """Takes note of the servers, and returns what the core needs of them."""
        entries = [(options := as_options(server), *split(options, server)) for server in servers]
        for name, (options, _, callbacks) in {entry[0].name: entry for entry in entries}.items():
            member = self.setdefault(name, _Member({}))
            member.options = options
            member.handlers.callbacks |= self.defaults.callbacks | callbacks
        return [data for _, data, _ in entries]

    def notify(self, event: Event) -> object:
        return self._handlers(event).notify(event)

    def answer(self, event: Event, request: object) -> object:
        return self._handlers(event).answer(event, request)

    def _handlers(self, event: Event) -> Handlers:
        return member.handlers if (member := self.get(event["serverName"])) else self.defaults


class PoolBase(Generic[_Client]):
    """The part of a pool that never waits, which the async and the blocking one share."""

    _client_class: type[_Client]

    def __init__(self, options: MCPClientPoolOptions | MCPClientPoolOptionsDict | Untyped) -> None:
        if isinstance(options, Sequence):
            raise _misshapen('expected {"servers": [...]}')
        self.options = (
            options
            if isinstance(options, MCPClientPoolOptions)
            else build(MCPClientPoolOptions, fields_of(options))
        )
        """The options that the pool was made with.

        Edits of its `servers` apply at the next `connectAll` or `reload`.
        """
        data, callbacks = split(self.options, options)
        self._members = _Members(callbacks)
        self._configured = self._seen = _listed(self.options.servers)
        self._lock, self._changes = RLock(), 0
        self._watches: set[Handle] = set()
        data["servers"] = self._members.enrol(self._configured)
        self._handle = self._client_class._handle_class.create("pool", data, self._members)

    @property
    def instructions(self) -> str:
        """The servers' advice to a model, each under its name, for a system prompt. It may be empty."""
        return str(self._handle.now("getInstructions"))

    def getClient(self, name: str) -> _Client | None:
        """The client of a server that connected, even if it has dropped since."""
        with self._lock:
            shared = self._handle.now("getClient", {"name": name})
            return None if shared is None else self._wrap(shared)

    def getAllClients(self) -> list[_Client]:
        """The clients of all servers that connected, in the config's order."""
        with self._lock:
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

    def watchConfig(
        self, paths: _Path | Sequence[_Path] | None = None, *, inputs: Mapping[str, str] | None = None
    ) -> MCPConfigWatch:
        """Adds the servers of these files that the pool lacks, and from then on applies each edit of them.

        Only servers whose entry changed restart. What cannot be read is logged, and stays as it last was.
        """
        started = self._handle.now("watchConfig", {"paths": paths, "inputs": inputs})
        for error in started["errors"]:
            print_log("error", error)
        return MCPConfigWatch(Handle(started["handle"]), self._watches)

    def _wrap(self, shared: dict[str, Any]) -> _Client:
        name, from_file = shared["name"], shared.get("options")
        if from_file and name not in self._members:
            self._forget_departed()
            self._members[name] = _Member(self._members.defaults.callbacks)
        member = self._members[name]
        handle = type(self._handle)(shared["handle"], member.handlers)
        if member.client_id != shared["id"]:
            options = as_options(from_file) if from_file else member.options
            member.client_id = shared["id"]
            member.client = object.__new__(self._client_class)._bind(options, handle, member.handlers)
        return cast(_Client, member.client)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self._changes += 1
        try:
            yield
        finally:
            with self._lock:
                self._changes -= 1
        self._forget_departed()

    def _forget_departed(self) -> None:
        """Forgets the servers that have left, unless another change may be about to bring them in."""
        with self._lock:
            for name in () if self._changes else self._members.keys() - self._handle.now("getNames"):
                del self._members[name]

    def _configure(self, servers: Sequence[ServerEntry]) -> list[dict[str, Any]]:
        self._configured, self._seen = _listed(servers), list(self.options.servers)
        return self._members.enrol(self._configured)

    def _edits(self) -> dict[str, Any]:
        """`options.servers`, if entries have come, gone or been replaced since it was last read."""
        servers = self.options.servers
        return (
            {"edited": self._configure(servers)}
            if isinstance(servers, list) and servers != self._seen
            else {}
        )

    def _reload_params(self, servers: Sequence[ServerEntry] | None) -> dict[str, Any]:
        if servers is not None:
            return {"servers": self._configure(servers)}
        # An added server may have had the name of a configured one.
        self._members.enrol(self._configured)
        return self._edits()

    def _add_params(self, server: ServerEntry) -> dict[str, Any] | None:
        """A server whose name is taken must not replace the callbacks of the one that has it."""
        name = as_options(server).name
        with self._lock:
            if self._handle.now("getNames").get(name):
                return None
            self._members.pop(name, None)
            return self._members.enrol([server])[0]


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
