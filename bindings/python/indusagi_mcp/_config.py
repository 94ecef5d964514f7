"""Config files: loading ours and other hosts', and saving ours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Literal, cast

from ._calls import compute
from ._log import print_log
from ._options import MCPConnectionOptions, _Path, as_options
from ._record import build, record


@record
class MCPServerConfigEntry:
    """One server in a file's list. For keys beyond these, use a mapping. Its `repr` shows no secret."""

    name: str
    """The server's name in errors, logs and tool names."""
    command: str | None = None
    """The program that runs the server. No shell reads it, and it is not split at spaces."""
    args: Sequence[str] | None = field(default=None, repr=False)
    """The arguments to start the program with, one word in each item."""
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Environment variables for the program, set over those that it inherits."""
    url: str | None = field(default=None, repr=False)
    """The `http://` or `https://` address of the server's endpoint."""
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """HTTP headers to send with every request, such as `Authorization`."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""
    enabled: bool | None = None
    """With `False`, the entry stays in the file but is not loaded. It is on by default."""
    cwd: _Path | None = None
    """The program's working directory. By default it is the caller's."""


@record
class MCPServerConfigValue:
    """One server in a file's mapping, where the key is its name."""

    command: str | None = None
    """The program that runs the server. No shell reads it, and it is not split at spaces."""
    args: Sequence[str] | None = field(default=None, repr=False)
    """The arguments to start the program with, one word in each item."""
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Environment variables for the program, set over those that it inherits."""
    url: str | None = field(default=None, repr=False)
    """The `http://` or `https://` address of the server's endpoint."""
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """HTTP headers to send with every request, such as `Authorization`."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""
    enabled: bool | None = None
    """With `False`, the entry stays in the file but is not loaded. It is on by default."""
    cwd: _Path | None = None
    """The program's working directory. By default it is the caller's."""


@record
class MCPConfigFile:
    """A whole config file, as it is saved."""

    servers: (
        Sequence[MCPServerConfigEntry | Mapping[str, Any]]
        | Mapping[str, MCPServerConfigValue | Mapping[str, Any]]
    )
    """The entries, as a list in which each has a `name`, or keyed by name."""
    toolOutput: Literal["preview", "full"] | None = None
    """How much of a result an agent tool shows the model, for entries that do not say.

    The default is `preview`.
    """
    gateway: Mapping[str, Any] | None = field(default=None, repr=False)
    """The settings of a shared gateway. Without it, saving keeps those that the file has."""


@record
class MCPConfigReportEntry:
    """What became of one server in a file. `masked` is its `options` with secrets hidden, for display."""

    name: str
    """The server's name in its file."""
    file: str
    """The path of the file that has this entry."""
    state: Literal["loaded", "disabled", "failed"]
    """Whether the entry can be used, is turned off, or has an error."""
    options: MCPConnectionOptions | None = field(default=None, repr=False)
    """A loaded entry's options for a client or a pool. Variables are expanded, so this may hold secrets."""
    masked: dict[str, Any] | None = None
    """The same options with secrets hidden, for display."""
    missingInputs: list[dict[str, Any]] = field(default_factory=list)
    """The `inputs` to ask the user for, so that a failed entry can load."""


@record
class MCPConfigProblem:
    """Something wrong or doubtful in a file. An error cost an entry, or without `server` the file."""

    severity: Literal["error", "warning"]
    """An error cost an entry or a whole file, and a warning did not."""
    message: str
    """Says what is wrong. It never quotes an `env` or header value."""
    file: str
    """The path of the file that has the problem."""
    server: str | None = None
    """The entry that has the problem, unless it concerns the whole file."""
    field: str | None = None
    """The key at fault, if there is one."""
    line: int | None = None
    """The line of the file at which the problem is, if that is known."""
    column: int | None = None
    """The position in that line, if it is known."""


@record
class MCPConfigReport:
    """Everything that was read, in the order of the files."""

    files: list[str]
    """The paths of the files that were read."""
    entries: list[MCPConfigReportEntry]
    """Every server that was found, whether or not it loaded."""
    problems: list[MCPConfigProblem]
    """The errors and warnings about those files."""


def _inspect(path: _Path | None, inputs: Mapping[str, str] | None) -> Any:
    report = compute("inspectMCPConfig", {"path": path, "inputs": inputs})
    for entry in report["entries"]:
        if "options" in entry:
            entry["options"] = as_options(entry["options"])
    return report


def inspectMCPConfig(
    configPathOrCwd: _Path | None = None, *, inputs: Mapping[str, str] | None = None
) -> MCPConfigReport:
    """Reads what `loadMCPConfig` does, and returns every entry and problem instead of printing."""
    report = _inspect(configPathOrCwd, inputs)
    return MCPConfigReport(
        report["files"],
        [build(MCPConfigReportEntry, entry) for entry in report["entries"]],
        [build(MCPConfigProblem, problem) for problem in report["problems"]],
    )


def loadMCPConfig(
    configPathOrCwd: _Path | None = None, *, inputs: Mapping[str, str] | None = None
) -> list[MCPConnectionOptions]:
    """The servers of a file, or of a directory's `.indusvx/mcp.json` and the user's files.

    Bad content never raises: it is left out and named on stderr. `inputs` has values for `${input:id}`.
    """
    report = _inspect(configPathOrCwd, inputs)
    for problem in report["problems"]:
        print_log(problem["severity"], problem["message"])
    return [entry["options"] for entry in report["entries"] if "options" in entry]


def getUserConfigPath() -> str:
    """`$XDG_CONFIG_HOME/indusvx/mcp.json`, under `~/.config` if that is unset or empty."""
    return cast(str, compute("getUserConfigPath"))


def getProjectConfigPath(cwd: _Path | None = None) -> str:
    """`.indusvx/mcp.json` in `cwd`, or in the working directory."""
    return cast(str, compute("getProjectConfigPath", {"cwd": cwd}))


def ensureUserConfigDir() -> str:
    """Creates the directory of `getUserConfigPath()`, and returns it."""
    return cast(str, compute("ensureUserConfigDir"))


def ensureProjectConfigDir(cwd: _Path | None = None) -> str:
    """Creates the directory of `getProjectConfigPath(cwd)`, and returns it."""
    return cast(str, compute("ensureProjectConfigDir", {"cwd": cwd}))


def saveConfig(path: _Path, config: MCPConfigFile | Mapping[str, Any]) -> None:
    """Replaces the file atomically, readable by its owner alone. `${NAME}` is written as given."""
    compute("saveConfig", {"path": path, "config": config})


def saveUserConfig(config: MCPConfigFile | Mapping[str, Any]) -> None:
    """`saveConfig` to `getUserConfigPath()`."""
    compute("saveUserConfig", {"config": config})


def saveProjectConfig(config: MCPConfigFile | Mapping[str, Any], cwd: _Path | None = None) -> None:
    """`saveConfig` to `getProjectConfigPath(cwd)`."""
    compute("saveProjectConfig", {"config": config, "cwd": cwd})


def _config_from(operation: str) -> MCPConfigFile:
    return build(
        MCPConfigFile,
        {"servers": [build(MCPServerConfigEntry, each) for each in compute(operation)["servers"]]},
    )


def createDefaultConfig() -> MCPConfigFile:
    """A config with no servers."""
    return _config_from("createDefaultConfig")


EXAMPLE_CONFIG = _config_from("exampleConfig")
"""A config to start from."""
