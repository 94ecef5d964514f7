"""A folder offered as a skill, and read back by a client that checks every file."""

import base64
from pathlib import Path

import pytest
from indusagi_mcp import MCPClient, MCPError, MCPServer

MAIN = "---\r\nname: green-tea\r\ndescription: Brew it.\r\nmetadata: {cups: 2}\r\n---\r\nSee times/.\r\n"
URI = "skill://green-tea/SKILL.md"


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    files = {
        "SKILL.md": MAIN.encode(),
        "times/a é.md": b"One minute.",
        "pot.png": b"\x89\0",
        ".env": b"KEY=1",
    }
    for path, content in files.items():
        (file := tmp_path / "tea" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return tmp_path / "tea"


async def test_a_folder_is_served_as_it_was_when_added(folder: Path) -> None:
    async with MCPServer("kitchen") as server:
        assert server.addSkill(folder) == URI
        (folder / "times/a é.md").write_text("Two minutes.")
        async with MCPClient({"name": "kitchen", "config": {"url": await server.startHttp()}}) as client:
            (skill,) = await client.listSkills()
            assert skill.frontmatter["metadata"] == {"cups": 2}
            assert (await client.readSkill(skill))["text"] == MAIN
            assert (await client.readSkill(skill, "times/a é.md"))["text"] == "One minute."
            assert base64.b64decode((await client.readSkill(skill, "pot.png"))["blob"]) == b"\x89\0"
            listed = await client.request("resources/directory/read", {"uri": "skill://green-tea"})
            assert [child["name"] for child in listed["resources"]] == ["green-tea", "pot.png", "times"]

            server.addSkill(folder)
            assert (await client.readSkill(await client.getSkill(URI), "times/a é.md"))[
                "text"
            ] == "Two minutes."
            assert [server.removeSkill(URI), server.removeSkill(URI)] == [True, False]
            for gone in (client.getSkill, client.readResource):
                with pytest.raises(MCPError) as caught:
                    await gone(URI)
                assert caught.value.code == "RESOURCE_NOT_FOUND"


async def test_an_older_client_sees_resources(folder: Path) -> None:
    async with MCPServer("kitchen") as server:
        server.addSkill(folder)
        options = {"config": {"url": await server.startHttp()}, "protocolVersion": "2025-11-25"}
        async with MCPClient({"name": "kitchen", **options}) as client:
            assert await client.listSkills() == []
            assert len(await client.listResources()) == 3
            assert (await client.readResource(URI))["contents"][0]["text"] == MAIN


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda folder: (folder / "SKILL.md").unlink(), "has no SKILL.md"),
        (lambda folder: (folder / "SKILL.md").write_text("Brew it."), "must start with YAML"),
        (lambda folder: (folder / "SKILL.md").write_text(MAIN.replace("green-", "Green ")), "its name must"),
        (lambda folder: (folder / "SKILL.md").write_text("---\nname: tea\n---\n"), "needs a description"),
        (lambda folder: (folder / "out").symlink_to(folder.parent), "leaves the folder"),
        (lambda folder: (folder / "times/loop").symlink_to(folder / "times"), "folders deep"),
        (lambda folder: (folder / "big").write_bytes(bytes(16 << 20)), "16 MiB"),
        (lambda folder: [(folder / str(number)).touch() for number in range(510)], "512 files"),
    ],
)
def test_an_unfit_folder_is_refused_with_the_reason(folder: Path, spoil, said: str) -> None:
    spoil(folder)
    with pytest.raises(MCPError, match=said) as caught:
        MCPServer("kitchen").addSkill(folder)
    assert caught.value.code == "CONFIG_ERROR"
