"""Each adapter in its framework's own agent loop, between real servers and a scripted model on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from frameworks.model import serve_model
from frameworks.project import install
from harness import ROOT
from models.provider_rules import complaints

HERE = Path(__file__).parent
PYTHON = ["python langchain", "python openai_agents", "python pydantic_ai"]
ALL = [*PYTHON, "node ai", "node langchain", "node openai_agents"]
WITH_APPROVAL = ALL[:-1]
BROKEN = {"name": "broken", "config": {"command": "no-such-server"}}


def each(frameworks):
    return pytest.mark.parametrize("framework", frameworks)


@pytest.fixture(scope="module")
def model():
    with serve_model() as model:
        yield model


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return install(tmp_path_factory.mktemp("project") / "node_modules").parent


@pytest.fixture(scope="module")
def servers():
    with (
        harness.serve_everything() as everything,
        harness.serve_typescript_sdk("2025-11-25") as peer,
        harness.listening([sys.executable, HERE / "odd_server.py"]) as odd,
    ):
        urls = {"everything": everything, "peer": peer, "odd": odd}
        yield {name: {"name": name, "config": {"url": url}} for name, url in urls.items()}


@pytest.fixture(scope="module")
def loops(model, project):
    """One process for each language, since importing the frameworks takes longer than all the rest."""
    streams = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "env": os.environ | model.env,
    }
    with (
        harness.running([sys.executable, HERE / "loops.py"], **streams) as python,
        harness.running(["node", shutil.copy(HERE / "loops.mjs", project)], **streams) as node,
    ):
        yield {"python": python, "node": node}


@pytest.fixture
def run(framework, loops, model, servers):
    def run(*turns, using=("peer",), pool=None, options=None, **job):
        language, name = framework.split()
        model.script(*turns)
        entries = [servers[entry] if isinstance(entry, str) else entry for entry in using]
        job |= {"framework": name, "options": options or {}, "pool": {"servers": entries, **(pool or {})}}
        print(json.dumps(job), file=loops[language].stdin, flush=True)
        report = json.loads(loops[language].stdout.readline())
        assert "error" not in report, report["error"]
        return report

    return run


@each(ALL)
def test_text_images_and_structured_results_reach_the_model_as_such(run, model):
    calls = [
        ("everything_echo", {"message": "hi"}),
        ("everything_get_tiny_image", {}),
        ("peer_add", {"a": 1, "b": 2}),
    ]
    report = run(calls, using=["everything", BROKEN, "peer"])

    assert report == {"output": "done", "asked": 0, "failed": 0, "structured": [{"sum": 3}]}
    echo, image, added = model.outputs
    assert (echo, json.loads(added)) == ("Echo: hi", {"sum": 3})
    [url] = [part["image_url"] for part in image if part["type"] == "input_image"]
    assert url.startswith("data:image/png;base64,iVBOR")
    assert json.dumps(model.requests[-1]).count(url[-200:]) == 1


@each(ALL)
def test_failures_are_the_frameworks_errors_and_never_end_the_run(run, model, servers):
    fail, slow = [("peer_fail", {})], [("peer_sleep", {"seconds": 60})]
    report = run(fail, fail, fail, slow, using=[servers["peer"] | {"timeout": 500, "connectTimeout": 60000}])

    assert (report["output"], report["failed"]) == ("done", 4)
    *broke, timed_out = model.outputs
    assert all("Error: it broke" in output for output in broke)
    assert re.search("Error: Request timeout", timed_out)


@each(ALL)
def test_awkward_schemas_arguments_and_results_get_through(run, model, framework):
    reserved = {"config": "a", "self": "b", "run_manager": "c"}
    calls = [
        ("odd_union", {"a_url": "x"}),
        ("odd_reserved", reserved),
        ("odd_files", {}),
        ("odd_nothing", {}),
    ]
    assert run(calls, using=["odd"])["failed"] == 0

    listed = [tool | {"strict": False} for tool in model.requests[0]["tools"]]
    assert len(listed) == 7 and complaints("openai-responses", listed) == []
    union, echoed, files, nothing = model.outputs
    assert (json.loads(union), json.loads(echoed)) == ({"a url": "x"}, reserved)
    assert nothing == "The tool returned nothing."
    files = [{"type": "input_text", "text": files}] if isinstance(files, str) else files
    texts = str([part.get("text") for part in files])
    assert "22 bytes of application/zip" in texts and "JVBER" not in texts and "UEsF" not in texts
    [url] = [part["image_url"] for part in files if part["type"] == "input_image"]
    assert url.startswith("data:image/png;") and "8 by 9000 pixels" in texts
    pdfs = [part["file_data"] for part in files if part["type"] == "input_file"]
    if framework in ("python openai_agents", "node langchain"):
        assert pdfs == [] and "application/pdf data" in texts
    else:
        assert pdfs == ["data:application/pdf;base64,JVBERi0xLjQKJSVFT0YK"]


@each(["node openai_agents"])
def test_names_that_the_framework_would_merge_stay_apart(run, model):
    run([("odd_a_b", {}), ("odd_a_b_", {})], using=["odd"])
    assert model.outputs == ["hyphen", "underscore"]


@each(["node ai"])
def test_schemas_choose_the_tools_and_parse_their_results(run, model):
    report = run([("peer_add", {"a": 1, "b": 2}), ("peer_echo", {"message": '{"sum": "x"}'})], typed=True)

    assert set(model.tools()) == {"peer_add", "peer_echo"} and report["failed"] == 1
    assert json.loads(model.outputs[0]) == {"sum": 3, "unit": "none"}
    assert "the result of peer_echo does not fit its outputSchema" in model.outputs[1]


@each(ALL)
def test_cancelling_the_run_cancels_the_call_on_the_server(run, framework):
    report = run([("peer_sleep", {"seconds": 20, "label": framework})], cancel=framework)
    assert report == {"aborted": True, "sleep": "cancelled"}


@each(WITH_APPROVAL)
@pytest.mark.parametrize("approve", [True, False])
def test_a_call_that_may_write_waits_for_approval(run, model, approve):
    turns = [("peer_add", {"a": 1, "b": 2})], [("peer_echo", {"message": "it ran"})]
    report = run(*turns, options={"needsApproval": "writes"}, approve=approve)

    assert (report["output"], report["asked"]) == ("done", 1)
    assert (model.outputs[1] == "it ran") == approve


@each(WITH_APPROVAL)
def test_search_is_no_way_around_approval(run, model):
    def through_search(name, arguments):
        return [("call_tool", {"name": name, "arguments": arguments})]

    turns = through_search("peer_add", {"a": 1, "b": 2}), through_search("peer_echo", {"message": "it ran"})
    report = run(*turns, options={"search": True, "needsApproval": ["peer_echo"]}, approve=False)

    assert report["asked"] == 1
    assert json.loads(model.outputs[0]) == {"sum": 3} and "it ran" not in model.outputs[1]


@each(ALL)
def test_search_and_the_budget_keep_the_context_small(run, model):
    def read_on():
        [id] = re.findall(r"id\W+(\w+)", model.outputs[-1])
        return [("read_result", {"id": id, "offset": 2500})]

    turns = (
        [("search_tools", {"query": "long"})],
        [("call_tool", {"name": "odd_long", "arguments": {}})],
        read_on,
    )
    run(*turns, using=["odd"], pool={"resultBudget": 1000}, options={"search": True})

    assert set(model.tools()) == {"search_tools", "call_tool", "read_result"}
    found, start, rest = model.outputs
    assert "odd_long" in found and len(start) < 1500 and "the end" not in start and "the end" in rest


@each(["python openai_agents", "python pydantic_ai", "node openai_agents"])
def test_a_tool_that_appears_is_offered_in_the_same_run(run, model, framework):
    name = framework.replace(" ", "_")
    stdio = {"name": "peer", "config": harness.typescript_sdk("2025-11-25")}
    run([("peer_change", {"name": name})], [(f"peer_{name}", {})], using=[stdio])
    assert f"peer_{name}" not in model.tools(0) and model.outputs == ["changed", name]


@each(["python langchain", "python pydantic_ai", "node openai_agents"])
def test_listing_a_lazy_servers_tools_does_not_start_it(run, model, tmp_path):
    peer, starts = harness.typescript_sdk("2025-11-25"), tmp_path / "starts"
    noting = ["-c", 'echo started >> "$0"; exec "$@"', str(starts), peer["command"], *peer["args"]]
    entry = {"name": "peer", "config": {"command": "sh", "args": noting}}
    lazy = {"lazy": True, "catalogCache": str(tmp_path / "catalogs")}
    run(using=[entry], pool=lazy)
    starts.unlink()

    run(using=[entry], pool=lazy)

    assert "peer_echo" in model.tools() and not starts.exists()


@each(PYTHON)
def test_a_blocking_pool_serves_a_blocking_run(run, model):
    assert run([("peer_echo", {"message": "hi"}), ("peer_fail", {})], blocking=True)["failed"] == 1
    assert model.outputs[0] == "hi"


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples/frameworks").iterdir()), ids=lambda path: path.name
)
def test_the_example_reads_a_file_and_passes_on_the_instructions(example, model, project, servers, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Buy milk.")
    entries = {"fs": harness.filesystem(tmp_path), "peer": servers["peer"]["config"]}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    model.script([("fs_read_text_file", {"path": str(notes)})])
    program = (
        [sys.executable, example] if example.suffix == ".py" else ["node", shutil.copy(example, project)]
    )

    finished = harness.run([*program, config, "scripted", "What do my notes say?"], env=model.env)

    assert finished.stdout == "done\n"
    assert "Buy milk." in model.outputs[0] and "Call echo first." in json.dumps(model.requests[0])


@pytest.mark.parametrize(
    ("module", "missing"),
    [("langchain", "langchain_core"), ("openai_agents", "agents"), ("pydantic_ai", "pydantic_ai")],
)
def test_a_missing_python_framework_is_named(module, missing):
    program = f"import sys; sys.modules['{missing}'] = None; import indusagi_mcp.{module}"
    extra = module.replace("_", "-")
    assert f"pip install 'indusagi-mcp[{extra}]'" in harness.run_python(program, check=False).stderr
    assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()


def test_a_missing_node_framework_and_an_unknown_option_are_named(tmp_path):
    install(tmp_path / "node_modules", alone=True)
    (program := tmp_path / "alone.cjs").write_text("""
        const pool = new (require("indusagi-mcp").MCPClientPool)({ servers: [] });
        const show = (error) => console.log(error.message);
        (async () => {
          await require("indusagi-mcp/ai").tools(pool).catch(show);
          await (await import("indusagi-mcp/langchain")).tools(pool).catch(show);
          require("indusagi-mcp/openai-agents").server(pool, { needsApproval: true });
        })().catch(show);
    """)
    assert harness.run(["node", program]).stdout.splitlines() == [
        "this adapter needs its framework: npm install ai",
        "this adapter needs its framework: npm install @langchain/core",
        "this adapter has no option needsApproval",
    ]


def test_a_malformed_rule_is_refused_when_a_node_adapter_is_made(tmp_path):
    install(tmp_path / "node_modules", alone=True)
    (program := tmp_path / "rules.mjs").write_text("""
        import { MCPClientPool } from "indusagi-mcp";
        for (const adapter of ["ai", "langchain"]) {
          const { tools } = await import(`indusagi-mcp/${adapter}`);
          for (const needsApproval of ["write", () => true, "writes"])
            await tools(new MCPClientPool({ servers: [] }), { needsApproval }).catch((error) => {
              console.log(error.message.includes('needsApproval must be true, "writes" or a list'));
            });
        }
    """)
    # A sound rule gets as far as the missing framework.
    assert harness.run(["node", program]).stdout.split() == ["true", "true", "false"] * 2
