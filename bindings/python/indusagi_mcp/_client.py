"""The asyncio client. The blocking one borrows its methods, which may therefore use only `ClientBase`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ._client_base import ClientBase
from ._compat import Self, Unpack
from ._json import finite
from ._options import MCPCallOptions
from ._protocol import (
    MCPPrompt,
    MCPResource,
    MCPResourceTemplate,
    MCPRoot,
    MCPSignOut,
    MCPSkill,
    MCPTask,
    MCPToolCallResult,
    MCPToolDefinition,
    read,
    read_all,
    read_result,
    read_task,
)


class MCPClient(ClientBase):
    """A client of one server. It belongs to no task or loop, and stops its server when it is collected.

    Every request takes the keywords of `MCPCallOptions`. Cancelling the task cancels the request.
    """

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disconnect()

    async def connect(self) -> None:
        """Connects, unless it is connected. Concurrent calls share one attempt."""
        await self._handle.call("connect")

    async def disconnect(self) -> None:
        """Stops the server or ends the session, and waits until that is done. Safe at any time."""
        await self._handle.call("disconnect")

    async def signOut(self) -> MCPSignOut:
        """Disconnects, removes the login from this client's store, and asks the issuer to revoke it."""
        return read(MCPSignOut, await self._handle.call("signOut"))

    async def listTools(self, **options: Unpack[MCPCallOptions]) -> list[MCPToolDefinition]:
        """Every tool that the options let through."""
        return read_all(MCPToolDefinition, await self._ask("listTools", {}, options))

    async def callTool(
        self, name: str, args: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> MCPToolCallResult:
        """Calls a tool. A failure that the tool reports is returned with `isError`, not raised."""
        return read_result(await self._ask("callTool", {"name": name, "arguments": args}, options))

    async def startTask(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        ttl: float | None = None,
        **options: Unpack[MCPCallOptions],
    ) -> MCPTask:
        """Starts a tool as a task, which the server is asked to keep for `ttl` milliseconds.

        If the server makes no task, this waits for the call, and gives its `result` with no `taskId`.
        """
        return read_task(
            await self._ask("startTask", {"name": name, "arguments": args, **finite({"ttl": ttl})}, options)
        )

    async def getTask(self, taskId: str, **options: Unpack[MCPCallOptions]) -> MCPTask:
        """How a task stands. Another process may have started it."""
        return read_task(await self._ask("getTask", {"taskId": taskId}, options))

    async def getTaskResult(
        self, taskId: str, *, toolName: str | None = None, **options: Unpack[MCPCallOptions]
    ) -> MCPToolCallResult:
        """Waits for a task's result, and answers its questions meanwhile. Giving up does not cancel the task.

        A client with an `afterCall` hook or `validateOutput` must be told the `toolName`.
        """
        return read_result(
            await self._ask("getTaskResult", {"taskId": taskId, "toolName": toolName}, options)
        )

    async def cancelTask(self, taskId: str, **options: Unpack[MCPCallOptions]) -> None:
        """Asks the server to stop a task. One that has ended stays as it is."""
        await self._ask("cancelTask", {"taskId": taskId}, options)

    async def listResources(self, **options: Unpack[MCPCallOptions]) -> list[MCPResource]:
        """Every resource; none if the server offers none."""
        return read_all(MCPResource, await self._ask("listResources", {}, options))

    async def listResourceTemplates(self, **options: Unpack[MCPCallOptions]) -> list[MCPResourceTemplate]:
        """Every resource template."""
        return read_all(MCPResourceTemplate, await self._ask("listResourceTemplates", {}, options))

    async def readResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> Any:
        """The server's result: `{"contents": [...]}`."""
        return await self._ask("readResource", {"uri": uri}, options)

    async def listSkills(self, **options: Unpack[MCPCallOptions]) -> list[MCPSkill]:
        """The entry of every skill that the server lists. No file is read."""
        return read_all(MCPSkill, await self._ask("listSkills", {}, options))

    async def getSkill(self, uri: str, **options: Unpack[MCPCallOptions]) -> MCPSkill:
        """The current entry of the skill whose `SKILL.md` is at `uri`, listed or not."""
        return read(MCPSkill, await self._ask("getSkill", {"uri": uri}, options))

    async def readSkill(
        self, skill: MCPSkill, path: str | None = None, **options: Unpack[MCPCallOptions]
    ) -> Any:
        """A skill's `SKILL.md`, or its file at `path`, checked against the entry. It has `text` or `blob`."""
        return await self._ask("readSkill", {"skill": skill, "path": path}, options)

    async def subscribeResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> None:
        """Asks for updates to a resource, also after a reconnect."""
        await self._ask("subscribeResource", {"uri": uri}, options)

    async def unsubscribeResource(self, uri: str, **options: Unpack[MCPCallOptions]) -> None:
        """Ends a subscription."""
        await self._ask("unsubscribeResource", {"uri": uri}, options)

    async def listPrompts(self, **options: Unpack[MCPCallOptions]) -> list[MCPPrompt]:
        """Every prompt; none if the server offers none."""
        return read_all(MCPPrompt, await self._ask("listPrompts", {}, options))

    async def getPrompt(
        self, name: str, args: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> Any:
        """The server's result: `{"messages": [...]}`. Argument values go through `str()`."""
        arguments = {key: str(value) for key, value in (args or {}).items()}
        return await self._ask("getPrompt", {"name": name, "arguments": arguments}, options)

    async def complete(
        self,
        ref: Mapping[str, Any],
        argument: Mapping[str, str],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[MCPCallOptions],
    ) -> Any:
        """Suggests values for `argument`, which is `{name, value}`: `{"completion": {"values": [...]}}`."""
        return await self._ask("complete", {"ref": ref, "argument": argument, "context": context}, options)

    async def request(
        self, method: str, params: Mapping[str, Any] | None = None, **options: Unpack[MCPCallOptions]
    ) -> Any:
        """Sends any request, as for an extension, and returns the server's result."""
        return await self._ask("request", {"method": method, "params": params}, options)

    async def setRoots(self, roots: Sequence[MCPRoot]) -> None:
        """Replaces the roots, and tells the server."""
        await self._handle.call("setRoots", {"roots": roots})
