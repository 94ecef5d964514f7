"""What a typed program expects: its own values as arguments, its logger, and types that catch mistakes."""

import dataclasses
import datetime
import decimal
import enum
import json
import logging
import re
import shutil
import sys
import uuid
from pathlib import Path

import harness
import indusagi_mcp as mcp
import pydantic
import pytest
from frameworks.project import install
from harness import NODE_MODULES, ROOT
from indusagi_mcp import _option_dicts, sync

HERE = Path(__file__).parent
ID = uuid.UUID(int=7)


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Order:
    meta: object
    parent: int | None
    note: str | None = None


class Booking(pydantic.BaseModel):
    day: datetime.date = pydantic.Field(alias="Day")
    guest: uuid.UUID


@pytest.fixture(scope="module")
def peer():
    with harness.serve_typescript_sdk("2025-11-25") as url:
        yield {"name": "peer", "config": {"url": url}}


def test_a_programs_own_values_are_arguments(peer):
    given = {
        "when": [
            datetime.date(2026, 1, 2),
            datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.UTC),
            datetime.time(4),
        ],
        "order": Order(meta=(ID, Colour.RED, decimal.Decimal("0.10")), parent=None),
        "booking": Booking(Day=datetime.date(2026, 1, 2), guest=ID),
        "keyed": {Colour.RED: 1, ID: 2},
    }
    with sync.MCPClient(peer) as client:
        for arguments in (given, {name: given[name] for name in ("when", "order", "booking")}):
            echoed = json.loads(client.callTool("echo", {"message": arguments}).content[0]["text"])
            assert echoed.pop("keyed", None) == ({"red": 1, str(ID): 2} if "keyed" in arguments else None)
            assert echoed == {
                "when": ["2026-01-02", "2026-01-02T03:00:00+00:00", "04:00:00"],
                "order": {"meta": [str(ID), "red", "0.10"], "parent": None},
                "booking": {"Day": "2026-01-02", "guest": str(ID)},
            }
        whole = pydantic.create_model("Echo", message=str)(message="hi")
        assert client.callTool("echo", whole).content[0]["text"] == "hi"


def test_durations_and_urls_are_arguments(peer):
    url, hosts = "http://a.example/b", "postgres://a.example:1,b.example:2/c"
    given = [datetime.timedelta(400, 0.5), pydantic.HttpUrl(url), pydantic.PostgresDsn(hosts)]
    with sync.MCPClient(peer) as client:
        echoed = json.loads(client.callTool("echo", {"message": {"all": given}}).content[0]["text"])
    assert echoed == {"all": ["P400DT0.5S", url, hosts]}


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, {"raw": b"x"}], "arguments.a[1].raw cannot be written as JSON: it holds a bytes"),
        (Order(float("nan"), 1), "arguments.a.meta cannot be written as JSON: it holds nan"),
        ({(1, 2): 3}, "arguments.a cannot be written as JSON: it has a tuple as a key"),
        (circular(), "arguments.a[0] cannot be written as JSON: it holds itself"),
        (Order, "arguments.a cannot be written as JSON: it holds a type"),
    ],
)
def test_a_value_that_json_cannot_hold_is_refused_by_its_field(value, message):
    with pytest.raises(mcp.MCPError) as refused:
        sync.MCPClientPool({"servers": []}).callTool("any", {"a": value})
    assert (refused.value.code, refused.value.message) == (mcp.MCPErrorCode.INVALID_PARAMETERS, message)


def test_a_standard_logger_gets_each_message_at_its_level(peer, caplog):
    caplog.set_level(logging.DEBUG, "mine")
    with sync.MCPClientPool({"servers": [peer], "logger": logging.getLogger("mine")}) as pool:
        pool.callTool("peer_log")
        harness.wait_for(lambda: sync.pump(10) or "peer error" in caplog.text)
    said = {record.levelname: record for record in caplog.records if "peer " in record.getMessage()}
    assert re.fullmatch(r"\[peer\] .*peer warning", said["WARNING"].getMessage())
    assert said["WARNING"].getMessage().count("[peer]") == 1
    assert (said["ERROR"].name, said["ERROR"].serverName) == ("mine", "peer")


def test_the_dicts_have_the_keys_of_the_dataclasses():
    def fields(*kinds):
        return {field.name for kind in kinds for field in dataclasses.fields(kind)}

    assert set(mcp.MCPClientOptionsDict.__annotations__) == fields(mcp.MCPClientOptions) | {"transport"}
    assert set(mcp.MCPClientPoolOptionsDict.__annotations__) == fields(mcp.MCPClientPoolOptions)
    configs = fields(mcp.StdioServerConfig, mcp.HttpServerConfig)
    assert set(_option_dicts._ConfigDict.__annotations__) == configs | {"kind"}


def test_importing_the_package_loads_no_framework_and_no_type_only_module():
    loaded = set(harness.run_python("import sys, indusagi_mcp; print(*sys.modules)").stdout.split())
    ours = {f"indusagi_mcp.{name}" for name in ("_bridge", "_option_dicts", "_provider_shapes")}
    assert "indusagi_mcp._pool" in loaded and not loaded & {*ours, "pydantic", "logging", "uuid", "decimal"}


def test_a_blocking_pool_loads_no_asyncio(peer):
    program = f"""
import sys
from indusagi_mcp import sync
with sync.MCPClientPool({{"servers": [{peer!r}]}}) as pool:
    print(pool.callTool("peer_echo", {{"message": "hi"}}).content[0]["text"], "asyncio" in sys.modules)
"""
    assert harness.run_python(program).stdout == "hi False\n"


def test_mypy_knows_the_types():
    harness.run(
        [sys.executable, "-m", "mypy", "--python-version=3.11", HERE / "program.py"],
        cwd=ROOT,
        env={"PYTHONPATH": None},
    )


def test_typescript_knows_the_types(tmp_path):
    install(tmp_path / "node_modules")
    options = "--noEmit --strict --exactOptionalPropertyTypes --skipLibCheck --module nodenext --types node"
    program = shutil.copy(HERE / "program.mts", tmp_path)
    harness.run([NODE_MODULES / ".bin/tsc", *options.split(), program], cwd=tmp_path)
