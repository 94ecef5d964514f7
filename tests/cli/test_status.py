"""`status` and the lists, against the reference servers and failing ones."""

import re

import harness
from cli.command import Command, after_dashes
from faults.faulty import Faulty, on


def test_status_describes_real_servers_on_every_transport(mcp: Command) -> None:
    with harness.serve_everything("http") as http, harness.serve_everything("sse") as sse:
        files = harness.filesystem(mcp.project)
        mcp.configure(
            files=files,
            web={"url": http},
            old={"url": sse},
            new=harness.python_sdk(),
            idle={"enabled": False},
        )
        rows = mcp.json("status")
        table = mcp("status", "web").stdout
    assert [(row["name"], row["state"], row["transport"]) for row in rows] == [
        ("files", "ready", "stdio"),
        ("web", "ready", "http"),
        ("old", "ready", "sse"),
        ("new", "ready", "stdio"),
        ("idle", "off", None),
    ]
    assert rows[3]["protocolVersion"] == "2026-07-28"
    assert rows[0]["toolCount"] > 10 and rows[0]["promptCount"] == 0 and rows[0]["startupMs"] > 0
    assert re.fullmatch(r"SERVER +STATE.*\nweb +ready +http +2025-\S+ +\d+ ms +\d+ +\d+ +\d+\n", table)


def test_status_gives_each_failures_cause_its_stderr_and_what_to_try(mcp: Command) -> None:
    crash = Faulty(
        mcp.home, "stdio", on("start", ["stderr", "loading\nno such key: hunter2-secret\n"], ["exit", 3])
    )
    with Faulty(mcp.home, "http", on("POST", ["http", 404]), on("GET", ["http", 404])) as lost:
        mcp.configure(
            good=Faulty(mcp.home).config,
            missing={"command": "no-such-program"},
            homeless={"command": "sleep", "cwd": str(mcp.home / "gone")},
            misplaced={"command": "sleep", "cwd": __file__},
            crash={**crash.config, "env": {"KEY": "hunter2-secret"}},
            refused={"url": f"http://127.0.0.1:{harness.free_port()}/mcp"},
            lost=lost.config,
            silent={"command": "sleep", "args": ["600"], "connectTimeout": 300},
            unset={"command": "${NOT_SET_ANYWHERE}"},
            listless=Faulty(mcp.home, "stdio", on("tools/list", ["error", -32603, "index is down"])).config,
        )
        finished = mcp("status", status=1)
    table, *paragraphs = finished.stdout.split("\n\n")
    assert [line.split()[1] for line in table.splitlines()[1:]] == ["ready"] + ["failed"] * 9
    expected = [
        r"missing: .*no-such-program.*try: check that the command is installed",
        r"homeless: .*gone\" does not exist\n  try: set the entry's cwd",
        r"misplaced: .*is not a folder\n  try: set the entry's cwd",
        r"crash: [^\n]*exited with status 3\n  stderr\| loading\n  stderr\| no such key: \*\*\*\n  try: run",
        r"refused: .*refused.*try: check that the server is running",
        r"lost: .*404.*try: check the URL's path",
        r"silent: .*300 ms.*try: a longer --timeout",
        r"unset: .*NOT_SET_ANYWHERE is not set.*try: correct the entry",
        r"listless: listing its tools failed: index is down",
    ]
    for pattern, paragraph in zip(expected, paragraphs, strict=True):
        assert re.match(pattern, paragraph, re.DOTALL), paragraph
    assert finished.stderr == ""


def test_tools_are_listed_for_people_and_for_each_provider(mcp: Command) -> None:
    mcp.configure(files=harness.filesystem(mcp.project))
    assert re.search(
        r"^files_read_text_file +path \[tail\] \[head\] +Read", mcp("tools").stdout, re.MULTILINE
    )
    chosen = ["--tools", "FILES-read-text-file", "tools", "--tools", "filesWriteFile,unknown"]
    expected = ["files_read_text_file", "files_write_file"]
    assert [tool["name"] for tool in mcp.json(*chosen)] == expected
    assert [tool["function"]["name"] for tool in mcp.json(*chosen, "--format", "openai")] == expected
    assert "path" in mcp.json(*chosen, "--format", "anthropic")[0]["input_schema"]["properties"]
    assert mcp.json("status", "--tools", "files_write_file")[0]["toolCount"] == 1


def test_resources_templates_and_prompts_are_listed_with_their_server(mcp: Command) -> None:
    mcp.configure(notes=harness.typescript_sdk("2025-11-25"))
    uris = [line.split()[:2] for line in mcp("resources").stdout.splitlines()[1:]]
    assert uris == [[uri, "notes"] for uri in ("note://greeting", "note://bytes", "note://users/{name}")]
    assert [(prompt["server"], prompt["name"]) for prompt in mcp.json("prompts")] == [("notes", "greet")]


def test_a_failed_server_fails_a_list_but_does_not_hide_the_rest(mcp: Command) -> None:
    mcp.configure(missing={"command": "no-such-program"}, good=Faulty(mcp.home).config)
    finished = mcp("prompts", status=1)
    assert "greet" in finished.stdout
    assert finished.stderr.count("error:") == 1 and '"missing"' in finished.stderr


def test_a_servers_control_characters_are_escaped_everywhere(mcp: Command) -> None:
    attack = "a\x1b[2J\x9b\x07\u202eb"
    tool = {
        "name": "run",
        "description": attack,
        "inputSchema": {"type": "object", "properties": {attack: {}}},
    }
    steps = [["notify", "notifications/message", {"level": "error", "data": attack}], ["text", attack]]
    server = Faulty(
        mcp.home,
        "stdio",
        on("tools/call", *steps),
        on("prompts/list", ["error", -32603, attack]),
        tools=[tool],
    )
    runs = [
        (["tools"], 0),
        (["tools", "--json"], 0),
        (["call", "run", "-v"], 0),
        (["status"], 1),
        (["prompts"], 1),
    ]
    for words, status in runs:
        finished = mcp(*words, *after_dashes(server.config), status=status)
        printed = finished.stdout + finished.stderr
        assert "[2J" in printed and not set(printed) & set("\x1b\x9b\x07\u202e"), words


def test_status_and_config_show_a_misnamed_guard_and_it_holds(mcp: Command) -> None:
    mcp.configure(s={**Faulty(mcp.home).config, "excludedTools": ["run"], "timeuot": 5})
    for subcommand in ("status", "config"):
        shown = mcp(subcommand).stdout
        assert "warning: excludedTools: " in shown and 'did you mean "timeout"?' in shown
    [row] = mcp.json("status")
    assert (row["toolCount"], len(row["warnings"])) == (1, 2)


def test_a_name_in_tools_that_matches_nothing_is_told(mcp: Command) -> None:
    mcp.configure(s=Faulty(mcp.home).config)
    told = 'warning: --tools names "echo", which matches no tool. Did you mean s_echo?\n'
    for subcommand in ("status", "tools"):
        assert mcp(subcommand, "--tools", "S-RUN,echo").stderr == told
    assert told in mcp("call", "s_echo", "--tools", "echo", status=2).stderr


def test_describe_shows_one_tool_with_each_argument(mcp: Command) -> None:
    mcp.configure(files=harness.filesystem(mcp.project))
    shown = mcp("describe", "edit_file").stdout
    assert shown.startswith("files_edit_file  from files, destructive\n  Make line-based edits")
    for expected in (
        "\n  path  string, required\n",
        "\n  edits  array of object, required\n    oldText  string, required\n        Text to search for",
        "\n  dryRun  boolean, optional, default false\n",
    ):
        assert expected in shown
    described = mcp.json("describe", "files_edit_file")
    assert (described["server"], described["inputSchema"]["required"]) == ("files", ["path", "edits"])
    assert "Did you mean files_edit_file" in mcp("describe", "edit_fiel", status=2).stderr
