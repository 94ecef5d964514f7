"""What happens only on a terminal: colour, spinners, questions and Ctrl-C."""

import json

import harness
import pytest
from cli.command import Command, after_dashes
from faults.faulty import Faulty, on

FORM = {
    "message": "Book a table",
    "requestedSchema": {
        "type": "object",
        "required": ["guests", "area"],
        "properties": {
            "guests": {"type": "integer", "title": "How many", "maximum": 8},
            "area": {"type": "string", "enum": ["inside", "garden"]},
            "extras": {"type": "array", "items": {"anyOf": [{"const": "cake"}, {"const": "wine"}]}},
            "remind": {"type": "boolean", "default": True},
            "note": {"type": "string"},
        },
    },
}
ASK = json.dumps({"steps": [["ask", "elicitation/create", FORM], ["tell"]]})


def answer_received(server: Faulty) -> object:
    return next(message["result"] for message in server.received() if "result" in message)


def test_a_starting_server_has_a_spinner_and_the_table_has_colour(mcp: Command) -> None:
    gate = mcp.home / "gate"
    mcp.configure(slow=Faulty(mcp.home, "stdio", on("initialize", ["gate", str(gate)], ["reply"])).config)
    with mcp.on_terminal("status") as terminal:
        terminal.expect("starting slow")
        gate.touch()
        assert terminal.status() == 0
    assert b"\x1b[32mready" in terminal.raw
    piped = mcp("status")
    assert "\x1b" not in piped.stdout and piped.stderr == ""


def test_a_form_is_asked_field_by_field_until_each_answer_fits(mcp: Command) -> None:
    server = Faulty(mcp.home)
    with mcp.on_terminal("call", "run", ASK, *after_dashes(server.config)) as terminal:
        terminal.expect("asks: Book a table")
        terminal.answer("[Y/n] ", "\n")
        for wrong, why in [("", "is needed"), ("two", "of type integer"), ("9", "The most is 8")]:
            terminal.answer("How many (integer): ", f"{wrong}\n")
            terminal.expect(why)
        terminal.answer("How many (integer): ", "2\n")
        terminal.answer("one of inside, garden): ", "roof\n")
        terminal.answer("one of inside, garden): ", "garden\n")
        terminal.answer("any of cake, wine; optional): ", "cake, wine\n")
        terminal.answer("default true): ", "\n")
        terminal.answer("note (string; optional): ", "\n")
        assert terminal.status() == 0
    content = {"guests": 2, "area": "garden", "extras": ["cake", "wine"], "remind": True}
    assert answer_received(server) == {"action": "accept", "content": content}


@pytest.mark.parametrize(("keys", "action"), [("n\n", "decline"), ("\x04", "cancel")])
def test_a_question_can_be_refused(mcp: Command, keys: str, action: str) -> None:
    with mcp.on_terminal("call", "elicit", *after_dashes(harness.typescript_sdk("2026-07-28"))) as terminal:
        terminal.answer("[Y/n] ", keys)
        terminal.expect(f'"{action}"')
        assert terminal.status() == 0


def test_ctrl_c_at_a_question_ends_the_command_and_its_server(mcp: Command) -> None:
    server = Faulty(mcp.home)
    with mcp.on_terminal("call", "run", ASK, *after_dashes(server.config)) as terminal:
        terminal.answer("[Y/n] ", "\x03")
        assert terminal.status() == 130
    assert not any(map(harness.alive, server.pids()))


def test_progress_is_drawn_as_it_comes(mcp: Command) -> None:
    steps = json.dumps({"steps": [["progress", 7], ["hang"]]})
    with mcp.on_terminal("call", "run", steps, *after_dashes(Faulty(mcp.home).config)) as terminal:
        terminal.answer("run 7", "\x03")
        assert terminal.status() == 130


@pytest.mark.parametrize(("argument", "separator"), [("a" * 9, "]"), ("a" * 50, "\r\n")])
def test_a_description_with_no_room_goes_under_its_row(mcp: Command, argument: str, separator: str) -> None:
    tool = {"name": "n" * 55, "description": "Finds things.", "inputSchema": {"properties": {argument: {}}}}
    with mcp.on_terminal("tools", *after_dashes(Faulty(mcp.home, tools=[tool]).config)) as terminal:
        assert terminal.status() == 0
    assert f"{separator}  Finds things." in terminal.text
