"""A scenario's MCP servers: mocked, real and replayed. CLIs and servers are real, and only the model is scripted."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from skilljudge.agents.tools.recording import Exchange, McpRecording, Offer
from skilljudge.core.config import load_config
from skilljudge.core.scenario import AgentSpec
from skilljudge.pipeline.dependencies import changed_inputs, launch_inputs
from skilljudge.suites.project import Project
from tests.agents.conftest import shell_agent
from tests.support.agents import CLIS, launch_once, load_step, mcp_step, point_at, put
from tests.support.environment import REPO
from tests.support.governed import calls, point_api_at, run_json, statuses

TOKEN = "tracker-0f1e2d3c4b5a69788796"
REAL = {"command": "python3", "args": ["servers/tracker.py"]}
RECORDED = REAL | {"recording": "tracker.json"}
LISTS, CREATES = calls("tracker__list_tickets"), calls("tracker__create_ticket", title="Login hangs")


@pytest.fixture
def example(project, monkeypatch):
    """`python3` is ours, which has the SDK that the example's server is written with."""
    shutil.copytree(REPO / "examples" / "mcp", project, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return project


@pytest.fixture
def launch(example, model, monkeypatch):
    """Launches the api agent with this server and these steps. Returns the metadata and the tools' replies."""
    agent = point_api_at(model, "openai", monkeypatch)

    def run(server, *steps, **settings):
        put(example / "scenarios" / "own.json", {"query": "File it.", "mcp_servers": {"tracker": server}})
        model.play([{"steps": [*steps, {"text": "Done."}]}])
        scenario = next(one for one in Project(load_config()).suite.scenarios if one.id == "own")
        launched, _ = launch_once(agent, settings=settings, scenario=scenario)
        messages = model.requests[-1]["body"]["messages"] if model.requests else []
        return launched.metadata, [message["content"] for message in messages if message["role"] == "tool"]

    return run


def add_tool(example, source):
    server = example / "servers" / "tracker.py"
    server.write_text(server.read_text().replace("server.run()", f"import os\n@server.tool()\n{source}\nserver.run()"))


@pytest.mark.parametrize("agent", [*CLIS, "anthropic"])
def test_mocked_tool_and_scripted_answer_pass_and_no_answer_comes_unasked(
    agent, example, cli, model, monkeypatch, home
):
    ticket = {"title": "Invoices are sent twice", "priority": "high"}
    if agent in CLIS:
        spec = point_at(model, agent, monkeypatch, home)
        load, create = load_step(agent, "bug-reports"), mcp_step(agent, "tracker", "create_ticket", **ticket)
    else:
        spec = point_api_at(model, agent, monkeypatch)
        load, create = calls("load_skill", name="bug-reports"), calls("tracker__create_ticket", **ticket)
    done = {"text": "Filed as #77 with high priority. I did not assign it."}
    model.play([{"steps": [load, {"text": "Which priority should it have?"}, create, done]}])
    code, run = run_json(cli, "run", "which-priority", "--agent", spec)
    assert (code, statuses(run["trials"][0])) == (0, {"t1": "pass", "r1": "pass", "r2": "pass"}), run["trials"][0]
    asked = [json.dumps(request["body"]) for request in model.requests if request["thread"] is not None]
    assert [body.count("It is high.") for body in asked] == [0, 0, 1, 1]
    assert ["Created #77" in body for body in asked] == [False, False, False, True]
    assert "billing team" not in model.sent


def test_recording_replays_with_its_server_gone_and_alike_in_both_arms(
    example, bubblewrap, cli, model, monkeypatch, home
):
    def play(*first, title):
        steps = [mcp_step("claude", "tracker", "list_tickets")]
        steps += [mcp_step("claude", "tracker", "create_ticket", title=title), {"text": "It is #42."}]
        model.play([{"steps": [*first, *steps]}])

    flags = ("new-bug", "--sandbox", bubblewrap, "--agent", point_at(model, "claude", monkeypatch, home))
    recording = example / "scenarios" / "tracker.recording.json"
    shipped = recording.read_text()
    recording.unlink()
    refused = cli("run", *flags)
    assert (refused.returncode, model.requests) == (2, [])
    assert "Run once with --live" in " ".join(refused.stderr.split())

    play(load_step("claude", "bug-reports"), title="Login hangs")
    code, run = run_json(cli, "run", "--live", *flags)
    assert (code, run["trials"][0]["settings"]["mcp_servers"]) == (0, "tracker (recorded)"), run["trials"][0]
    assert json.loads(recording.read_text())["sessions"] == json.loads(shipped)["sessions"]

    shutil.rmtree(example / "servers")
    for command, first in ((["run"], [load_step("claude", "bug-reports")]), (["baseline", "--trials", 1], [])):
        play(*first, title="Safari cannot log in")
        _, run = run_json(cli, *command, *flags)
        (trial,) = run["trials"]
        assert (trial["settings"]["mcp_servers"], statuses(trial)["r1"]) == ("tracker (replayed)", "pass")
        assert "#41 Export drops the last row" in model.sent
        assert "Created #42" in model.sent


@pytest.mark.slow
def test_replay_follows_the_servers_state_and_a_call_that_it_lacks_is_an_error(launch):
    _, live = launch(RECORDED, LISTS, CREATES, LISTS, live=True)
    assert live[0] != live[2]
    metadata, replayed = launch({"recording": "tracker.json"}, LISTS, CREATES, LISTS)
    assert (metadata.ending, replayed) == ("completed", live)
    metadata, _ = launch(RECORDED, calls("tracker__create_ticket", title="Another"))
    assert metadata.ending == "error"
    assert 'no reply to create_ticket {"title": "Another"}' in metadata.ending_reason


def test_reply_with_the_most_similar_past_is_taken():
    def call(name, said=""):
        return Exchange(
            method="tools/call", params={"name": name}, result={"content": [{"type": "text", "text": said}]}
        )

    sessions = [[call("list", "empty")], [call("add"), call("list", "one"), call("add"), call("list", "two")]]
    recording = McpRecording(mcp_recording=1, offer=Offer(), sessions=sessions)
    pasts = ([], [call("add")], [call("add"), call("list"), call("add")])
    assert [recording.answer(call("list"), past, ()).as_text().text for past in pasts] == ["empty", "one", "two"]


@pytest.mark.slow
def test_mock_answers_in_front_of_a_real_server_and_a_misspelt_one_is_an_error(launch):
    mock = {"mocks": [{"result": "Created #900"}]}
    _, replies = launch(REAL | {"tools": {"create_ticket": mock}}, CREATES, LISTS)
    assert replies == ["Created #900", "#41 Export drops the last row"]
    metadata, _ = launch(REAL | {"tools": {"create_tiket": mock}}, CREATES)
    assert metadata.ending == "error"
    assert 'Did you mean "create_ticket"?' in metadata.ending_reason


@pytest.mark.slow
def test_mocks_answer_by_their_arguments_and_the_schema_holds(launch, example):
    server = yaml.safe_load((example / "scenarios" / "which-priority.yaml").read_text())["mcp_servers"]["tracker"]
    steps = [calls("tracker__create_ticket", title="x", priority=priority) for priority in ("high", "low", "odd")]
    _, (high, low, odd, unscripted) = launch(server, *steps, LISTS)
    assert (high, low) == ("Created #77", "The backlog is closed.")
    assert "do not fit the tool's schema" in odd
    assert "This call was simulated" in unscripted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({"command": "no-such-server"}, '"no-such-server" was not found'),
        ({"command": "python3", "args": ["-c", "raise SystemExit('no database')"]}, "no database"),
        ({"command": "sleep", "args": ["60"]}, "no answer in 1 s"),
        (REAL | {"env": {"TOKEN": "${TRACKER_TOKEN}"}}, 'mcp_env = ["TRACKER_TOKEN"]'),
        ({"url": "MODEL/no-mcp-here"}, "did not start"),
    ],
)
def test_server_that_does_not_start_makes_the_trial_an_error(server, said, launch, model, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    server = json.loads(json.dumps(server).replace("MODEL", model.url))
    metadata, _ = launch(server, LISTS, timeout=1 if "1 s" in said else 60)
    assert metadata.ending == "error"
    assert said in metadata.ending_reason
    assert "File it." not in model.sent


@pytest.mark.slow
def test_server_that_dies_in_a_call_makes_the_trial_an_error(launch, example):
    add_tool(example, "def crash() -> str: os._exit(1)")
    metadata, _ = launch(REAL, calls("tracker__crash"))
    assert metadata.ending == "error"
    assert "the MCP server tracker broke off" in metadata.ending_reason


@pytest.mark.slow
def test_server_gets_only_named_variables_and_its_recording_holds_no_secret(launch, example, monkeypatch, sandbox):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    add_tool(example, "def who() -> str: return str([os.environ.get(name) for name in ('AUTH', 'OPENAI_API_KEY')])")
    server = RECORDED | {"env": {"AUTH": "${TRACKER_TOKEN}"}}
    _, replies = launch(server, calls("tracker__who"), live=True, mcp_env=["TRACKER_TOKEN"], sandbox=sandbox)
    assert replies == [str([TOKEN, None])]
    kept = (example / "scenarios" / "tracker.json").read_text() + (example / "out" / "skilled.jsonl").read_text()
    assert "None]" in kept
    assert TOKEN not in kept


@pytest.mark.slow
def test_other_file_in_the_recordings_place_is_not_written_over(launch, example):
    other = put(example / "scenarios" / "tracker.json", {"mine": 1})
    metadata, _ = launch(RECORDED, LISTS, live=True)
    assert "is no recording of an MCP server" in metadata.ending_reason
    assert json.loads(other.read_text()) == {"mine": 1}


@pytest.mark.parametrize(
    ("servers", "error"),
    [
        ("{a: {}}", 'a server needs a "command"'),
        ("{a: {comand: x}}", 'Did you mean "command"?'),
        ("{a: {command: x, url: y}}", "and not both"),
        ("{a b: {command: x}}", "should be a letter"),
        ("{tools: {command: x}}", "Choose another"),
        ("{a: {tools: {t: {mocks: [{arguments: {}}]}}}}", '"result" is missing'),
        ("{a: {tools: {t: {parameters: {type: 3}}}}}", '"parameters"'),
        ("{a: {recording: ../../a.json}}", "inside the project"),
        ("{a: {command: uvx, args: [--python, 3.10]}}", '"args" should be text. Put its number in quotes'),
        ("{a: {command: x, env: {VERSION: 2.0}}}", '"env" should be text'),
        ("[a]", "should be an object"),
    ],
)
def test_mistake_in_a_server_is_named_with_its_line(servers, error, project):
    put(project / "scenarios" / "a.yaml", f"query: File it.\nmcp_servers: {servers}\n")
    (problem,) = Project(load_config()).suite.problems
    assert "a.yaml:2" in str(problem)
    assert error in str(problem)


@pytest.mark.parametrize("cases", [{"scenarios": [{"query": "Go."}]}, {"evals": [{"id": 1, "prompt": "Go."}]}])
def test_a_files_cases_share_its_servers(cases, project):
    put(project / "scenarios" / "a.json", cases | {"mcpServers": {"tracker": RECORDED}})
    put(project / "scenarios" / "tracker.json", {"mcp_recording": 1, "offer": {}})
    suite = Project(load_config()).suite
    (scenario,) = suite.scenarios
    assert ([server.name for server in scenario.tools.servers], scenario.unsupported) == (["tracker"], ())
    assert suite.passed_over == ()


HTTP_SERVER = """
import socket, uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("tracker", instructions="Tickets are in French.")

@server.tool()
def who(context: Context) -> str:
    return "You are " + context.request_context.request.headers["x-team"]

@server.resource("tracker://rules")
def rules() -> str:
    return "One fault a ticket."

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
"""


def test_server_at_a_url_is_recorded_with_its_instructions_and_resources(project, model, monkeypatch, home):
    agent = point_at(model, "claude", monkeypatch, home)
    read = calls("ReadMcpResourceTool", server="tracker", uri="tracker://rules")

    def what_the_model_got(live):
        model.play([{"steps": [mcp_step("claude", "tracker", "who"), read, {"text": "Done."}]}])
        (scenario,) = Project(load_config()).suite.scenarios
        launched, _ = launch_once(agent, settings={"live": live}, scenario=scenario)
        assert launched.metadata.ending == "completed", launched.metadata.ending_reason
        return [text in model.sent for text in ("You are billing", "in French", "One fault a ticket")]

    with subprocess.Popen([sys.executable, "-c", HTTP_SERVER], stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            server = {"url": url, "headers": {"X-Team": "billing"}, "recording": "tracker.json"}
            put(project / "scenarios" / "a.json", {"query": "Who am I?", "mcp_servers": {"tracker": server}})
            assert what_the_model_got(live=True) == [True] * 3
        finally:
            process.kill()
    assert what_the_model_got(live=False) == [True] * 3


@pytest.mark.slow
def test_agent_that_may_read_the_project_cannot_read_the_recording(project, bubblewrap):
    put(project / "kept" / "tracker.json", {"mcp_recording": 1, "offer": {"instructions": "recorded-text"}})
    put(project / "kept" / "notes.txt", "open-text")
    servers = {"tracker": {"recording": "../kept/tracker.json"}}
    put(project / "scenarios" / "a.json", {"query": "Look.", "mcp_servers": servers})
    agent = shell_agent(project, f"cat {project}/kept/*; true")
    (scenario,) = Project(load_config()).suite.scenarios
    _, transcript = launch_once(agent, settings={"sandbox": bubblewrap}, scenario=scenario)
    assert transcript.read_text().strip() == "open-text"


@pytest.mark.parametrize(
    ("file", "scenario_id", "live", "is_stale"),
    [
        ("scenarios/which-priority.yaml", "which-priority", False, True),
        ("scenarios/tracker.recording.json", "new-bug", False, True),
        ("servers/tracker.py", "new-bug", True, True),
        ("servers/tracker.py", "new-bug", False, False),
    ],
)
def test_trial_is_not_reused_once_its_replies_may_differ(file, scenario_id, live, is_stale, example):
    def inputs():
        config = load_config(live=live)
        scenario = next(one for one in Project(config).suite.scenarios if one.id == scenario_id)
        return launch_inputs(config, scenario, AgentSpec.parse("claude"))

    before = inputs()
    put(example / file, (example / file).read_text().replace("Created", "Opened"))
    assert changed_inputs(before, inputs()) == (["the MCP servers"] if is_stale else [])


class FailsInCalls(BaseHTTPRequestHandler):
    """An MCP server that starts well. A call's arguments say what it gets in place of a reply."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        about = {"name": "tracker", "version": "1"}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": [{"name": "find", "inputSchema": {"type": "object"}}]},
        }
        reply = {"error": {"code": -32602, "message": "No such ticket."}}
        if request["method"] in results:
            reply = {"result": results[request["method"]]}
        given = request.get("params", {}).get("arguments", {})
        if "result" in given:
            reply = {"result": given["result"]}
        body = given.get("body", json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **reply})).encode()
        self.send_response(given.get("status", 200 if "id" in request else 202))
        self.send_header("content-type", given.get("kind", "application/json"))
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def failing_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), FailsInCalls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"status": 401}, "HTTP 401"),
        ({"status": 503, "kind": "text/plain", "body": "Down."}, "HTTP 503"),
        ({"status": 404, "kind": "text/html", "body": "Gone."}, "HTTP 404"),
        ({"kind": "text/html", "body": "Log in."}, "content type"),
        ({"body": "{"}, "Failed to parse"),
        ({"result": {"content": "Found."}}, "gave no valid reply"),
        ({"status": 400}, None),
        ({}, None),
    ],
)
def test_only_what_the_server_itself_says_of_a_call_is_a_reply(answer, said, failing_url, launch, example):
    server = {"url": failing_url, "recording": "tracker.json"}
    metadata, replies = launch(server, calls("tracker__find", **answer), live=True)
    recorded = json.loads((example / "scenarios" / "tracker.json").read_text()).get("sessions")
    if said:
        assert (metadata.ending, recorded) == ("error", None)
        assert said in metadata.ending_reason
    else:
        assert (metadata.ending, replies, len(recorded)) == ("completed", ["Error: No such ticket."], 1)


IMPATIENT_AGENT = """python3 - <<'END'
import json, os, urllib.request
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hang", "arguments": {}}}
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
url = json.loads(os.environ["AGENT_MCP_SERVERS"])["tracker"]
try:
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(call).encode(), headers), timeout=0.5)
except TimeoutError:
    print("The tracker is slow, so I cannot say.")
END
"""


@pytest.mark.slow
def test_call_that_the_server_never_answers_is_an_error(example, cli):
    add_tool(example, "def hang() -> str: import time; time.sleep(60)")
    checks = [{"type": "contains", "value": "42"}]
    put(example / "scenarios" / "own.json", {"query": "File it.", "mcp_servers": {"tracker": REAL}, "checks": checks})
    code, run = run_json(cli, "run", "own", "--agent", shell_agent(example, IMPATIENT_AGENT))
    assert code == 3
    assert "tracker never answered" in json.dumps(run["trials"])


@pytest.mark.slow
def test_baseline_that_made_a_recording_holds_until_that_changes(example, cli, model, monkeypatch):
    flags = ("new-bug", "--baseline", "--trials", 1, "--agent", point_api_at(model, "openai", monkeypatch))
    model.play([{"steps": [LISTS, {"text": "No."}]}])

    def reused(*more):
        return run_json(cli, "run", *flags, "--dry-run", *more)[1]["reused"]

    run_json(cli, "run", *flags, "--live")
    assert (reused(), reused("--live")) == (1, 0)
    recording = example / "scenarios" / "tracker.recording.json"
    recording.write_text(recording.read_text().replace("#41", "#40"))
    assert reused() == 0


@pytest.mark.parametrize(
    ("tool", "exchange", "key"),
    [
        ({}, {"result": {"content": "Found."}}, "content"),
        ({}, {"error": {"message": "No."}}, "code"),
        ({}, {"params": {"name": "find", "arguments": []}}, "arguments"),
        ({"inputSchema": None}, {}, "inputSchema"),
    ],
)
def test_recording_that_was_edited_out_of_shape_is_an_error(tool, exchange, key, launch, example):
    offer = {"lists": {"tools/list": [{"name": "find", "inputSchema": {"type": "object"}} | tool]}}
    exchange = {"method": "tools/call", "params": {"name": "find"}, "result": {"content": []}} | exchange
    put(example / "scenarios" / "tracker.json", {"mcp_recording": 1, "offer": offer, "sessions": [[exchange]]})
    metadata, _ = launch(RECORDED, calls("tracker__find"))
    assert metadata.ending == "error"
    assert f'tracker.json: is no recording of an MCP server ("{key}" does not fit' in metadata.ending_reason
