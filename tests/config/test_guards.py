"""What an entry turns off or marks as secret, in every language."""

import json
from pathlib import Path

import pytest
from faults.faulty import Faulty, on
from harness.drivers import LANGUAGES, Driver
from indusagi_mcp.sync import MCPClientPool


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_entry_stays_off_and_its_secrets_stay_masked_on_the_way_to_a_client(
    language: str, tmp_path: Path
) -> None:
    resting = Faulty(tmp_path)
    said = "cannot use lowercaseword or sk-live-4eC39HqLyj\n"
    crash = Faulty(tmp_path, "stdio", on("start", ["stderr", said], ["exit", 3])).config
    args = ["-c", 'shift 2; exec "$@"', "sh", "${DB_PASSWORD}", "sk-live-4eC39HqLyj", crash["command"]]
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"servers": {"crash": {"command": "sh", "args": args + crash["args"]}}}))
    with Driver(language, env={"DB_PASSWORD": "lowercaseword"}) as driver:
        pool = driver.pool(servers=[{"name": "resting", "config": resting.config, "enabled": False}])
        pool.call("connectAll")
        assert (pool.call("getStatus"), resting.pids()) == ([], [])
        [loaded] = driver.call("loadMCPConfig", path=str(file))
        assert "cannot use *** or ***" in str(driver.client(**loaded).fail("connect"))


def test_python_passes_on_whether_disabled_is_true(tmp_path: Path) -> None:
    config = Faulty(tmp_path).config
    servers = [{"name": str(flag), "config": config, "disabled": flag} for flag in (True, False)]
    with MCPClientPool({"servers": servers}) as pool:
        assert [client.serverName for client in pool.getAllClients()] == ["False"]
