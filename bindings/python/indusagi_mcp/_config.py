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
    command: str | None = None
    args: Sequence[str] | None = field(default=None, repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    timeout: float | None = None
    enabled: bool | None = None
    cwd: _Path | None = None


@record
class MCPServerConfigValue:
    """One server in a file's mapping, where the key is its name."""

    command: str | None = None
    args: Sequence[str] | None = field(default=None, repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    timeout: float | None = None
    enabled: bool | None = None
    cwd: _Path | None = None


@record
class MCPConfigFile:
    """A whole config file, as it is saved."""

    servers: (
        Sequence[MCPServerConfigEntry | Mapping[str, Any]]
        | Mapping[str, MCPServerConfigValue | Mapping[str, Any]]
    )
    toolOutput: Literal["preview", "full"] | None = None
    gateway: Mapping[str, Any] | None = field(default=None, repr=False)


@record
class MCPConfigReportEntry:
    """What became of one server in a file. `masked` is its `options` with secrets hidden, for display."""

    name: str
    file: str
    state: Literal["loaded", "disabled", "failed"]
    options: MCPConnectionOptions | None = field(default=None, repr=False)
    masked: dict[str, Any] | None = None
    missingInputs: list[dict[str, Any]] = field(default_factory=list)


@record
class MCPConfigProblem:
    """Something wrong or doubtful in a file. An error cost an entry, or without `server` the file."""

    severity: Literal["error", "warning"]
    message: str
    file: str
    server: str | None = None
    field: str | None = None
    line: int | None = None
    column: int | None = None


@record
class MCPConfigReport:
    """Everything that was read, in the order of the files."""

    files: list[str]
    entries: list[MCPConfigReportEntry]
    problems: list[MCPConfigProblem]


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
