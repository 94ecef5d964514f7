"""Skills that are what they claim, from each language. The conformance suite has those that are not."""

import sys
from pathlib import Path

import pytest
from harness.drivers import Driver
from indusagi_mcp import MCPClientOptions, MCPError, StdioServerConfig, sync

SERVER = str(Path(__file__).with_name("skills_server.py"))


def client(*args: str) -> sync.MCPClient:
    return sync.MCPClient(MCPClientOptions("skills", StdioServerConfig(sys.executable, [SERVER, *args])))


def test_skills_are_listed_got_and_read() -> None:
    with client() as skills:
        tea, today = skills.listSkills()
        assert skills.getSkill(tea.uri) == tea
        assert skills.readSkill(tea)["text"].endswith("See times.md.\n")
        assert skills.readSkill(today)["text"].endswith("Rain.\n")
        for missing in (lambda: skills.getSkill("skill://x/SKILL.md"), lambda: skills.readSkill(tea, "x.md")):
            with pytest.raises(MCPError) as caught:
                missing()
            assert caught.value.code == "RESOURCE_NOT_FOUND"


def test_a_server_that_does_not_declare_skills_is_not_asked_for_them() -> None:
    with client("plain") as skills:
        assert skills.listSkills() == []
        with pytest.raises(MCPError, match="offers no skills"):
            skills.getSkill("skill://tea/SKILL.md")


@pytest.mark.parametrize("language", ["c", "node"])
def test_a_supporting_file_is_read(language: str) -> None:
    with Driver(language) as driver:
        skills = driver.client(name="skills", config={"command": sys.executable, "args": [SERVER]})
        skills.call("connect")
        tea = skills.call("getSkill", uri=skills.call("listSkills")[0]["uri"])
        read = skills.call("readSkill", skill=tea, path="./times.md")
    assert read == {"uri": "skill://tea/times.md", "text": "Three minutes.\n"}
