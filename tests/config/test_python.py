"""The config functions as Python has them."""

import json
from pathlib import Path

import harness
import indusagi_mcp as mcp
import pytest


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", "")
    monkeypatch.delenv("INDUSAGI_DEBUG", raising=False)


def test_the_paths_follow_the_environment(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert mcp.getUserConfigPath() == f"{tmp_path}/.config/indusvx/mcp.json"
    assert mcp.getProjectConfigPath() == f"{tmp_path}/app/.indusvx/mcp.json"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    made = [mcp.ensureUserConfigDir(), mcp.ensureProjectConfigDir(tmp_path / "other")]
    assert made == [f"{tmp_path}/xdg/indusvx", f"{tmp_path}/other/.indusvx"]
    assert all(Path(folder).is_dir() for folder in made)


def test_what_is_saved_is_found_again_the_projects_first() -> None:
    mcp.saveUserConfig(mcp.EXAMPLE_CONFIG)
    mcp.saveProjectConfig(
        mcp.MCPConfigFile({"café": mcp.MCPServerConfigValue(url="http://127.0.0.1:1/", timeout=5.0)})
    )
    project, filesystem, github = mcp.loadMCPConfig()
    assert project == mcp.MCPConnectionOptions("café", mcp.HttpServerConfig("http://127.0.0.1:1/"), 5)
    assert (filesystem.name, github.config.env) == ("filesystem", {"GITHUB_TOKEN": "your-github-token"})
    written = {"servers": {"café": {"url": "http://127.0.0.1:1/", "timeout": 5.0}}}
    assert Path(mcp.getProjectConfigPath()).read_text() == json.dumps(written, indent=2)
    assert mcp.createDefaultConfig() == mcp.MCPConfigFile([])


def test_an_expanded_secret_is_never_saved(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TOKEN", "hunter2")
    mcp.saveProjectConfig({"servers": [{"name": "s", "command": "x", "env": {"KEY": "${TOKEN}"}}]})
    loaded = mcp.loadMCPConfig()
    assert loaded[0].config.env == {"KEY": "hunter2"}
    with pytest.raises(mcp.MCPError, match="expanded secrets") as refused:
        mcp.saveProjectConfig({"servers": loaded})
    assert refused.value.code == "CONFIG_ERROR"
    assert "${TOKEN}" in Path(mcp.getProjectConfigPath()).read_text()


def test_errors_go_to_stderr_and_warnings_only_when_debugging(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    mcp.saveConfig("mcp.json", {"mcpServers": {"bad": {}, "odd": {"command": "x", "timeout": 5}}})
    assert [server.name for server in mcp.loadMCPConfig("mcp.json")] == ["odd"]
    out, err = capsys.readouterr()
    assert out == "" and 'server "bad"' in err and "5 seconds" not in err
    monkeypatch.setenv("INDUSAGI_DEBUG", "1")
    mcp.loadMCPConfig("mcp.json")
    assert "5 seconds" in capsys.readouterr().err


async def test_loaded_entries_run_a_real_server_with_their_filters(tmp_path: Path) -> None:
    entry = {**harness.filesystem(Path(".")), "cwd": "app", "includeTools": ["list_allowed_directories"]}
    mcp.saveConfig(tmp_path / "mcp.json", {"mcpServers": {"files": entry}})
    (options,) = mcp.loadMCPConfig(tmp_path / "mcp.json")
    async with mcp.MCPClient(options) as client:
        (tool,) = await client.listTools()
        assert f"{tmp_path}/app" in (await client.callTool(tool.name, {})).content[0]["text"]
