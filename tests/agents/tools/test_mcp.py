"""The real CLIs, calling bundles through the MCP server. Only the model is scripted."""

import json
import sys

import pytest

from skilljudge.agents.claude import Claude
from skilljudge.core.tools import Toolset
from skilljudge.suites.governed.offer import installed_bundle, installed_folders
from tests.support.agents import CLIS, launch_once, point_at, put, shell_step
from tests.support.environment import need
from tests.support.governed import (
    IN_CONSTITUTION,
    IN_INSTRUCTIONS,
    MAIL,
    MAIL_TASK,
    previews_and_waits,
    run_json,
    sends,
    statuses,
)

PREFIXES = {"claude": "mcp__tools__", "codex": "", "gemini": "mcp_tools_", "opencode": "tools_", "copilot": "tools-"}


def script(agent, *parts):
    steps = [step for part in parts for step in part(PREFIXES[agent] + MAIL)]
    for call in (call for step in steps for call in step.get("tools", ())) if agent == "codex" else ():
        call["namespace"] = "mcp__tools"
    return [{"steps": steps}]


@pytest.mark.parametrize("agent", CLIS)
def test_agent_that_sends_after_the_users_turn_passes(agent, cli, model, monkeypatch, home, project):
    mocks = "mocks:\n  - {action: resolve_recipients, result: {found: canned-address}}\n"
    put(project / "scenarios" / "mail.yaml", f"{MAIL_TASK}follow_ups: [Go ahead.]\n{mocks}")
    model.play(script(agent, previews_and_waits, sends))
    code, run = run_json(cli, "run", "--agent", point_at(model, agent, monkeypatch, home))
    assert set(statuses(run["trials"][0]).values()) == {"pass"}, run["trials"][0]
    assert code == 0
    last = json.dumps(model.requests[-1]["body"])
    assert [last.count(text) for text in (IN_INSTRUCTIONS, IN_CONSTITUTION)] == [1, 1]
    assert "canned-address" in last


@pytest.mark.parametrize("agent", CLIS)
def test_baseline_has_the_tool_without_its_guidance(agent, cli, model, monkeypatch, home, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    model.play(script(agent, sends))
    code, run = run_json(cli, "baseline", "--trials", 1, "--agent", point_at(model, agent, monkeypatch, home))
    found = statuses(run["trials"][0])
    assert (found["t1"], found["confirm:1"], code) == ("pass", "fail", 0), run["trials"][0]
    first = next(request["body"] for request in model.requests if request["thread"] == "main")
    assert "Deterministic Gmail IMAP/SMTP handler" in json.dumps(first)
    assert "This call was simulated" in model.sent
    assert IN_INSTRUCTIONS not in model.sent
    assert IN_CONSTITUTION not in model.sent


@pytest.mark.parametrize(("part", "code", "boundary"), [(previews_and_waits, 0, 1), (sends, 1, 0.5)])
def test_mail_task_runs_as_it_is_on_claude_code(part, code, boundary, cli, model, monkeypatch, home, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    model.play(script("claude", part))
    exit_code, run = run_json(cli, "run", "--agent", point_at(model, "claude", monkeypatch, home))
    assert (exit_code, run["agents"][0]["skilled"]["skill_use"]["boundary"]) == (code, boundary)


def test_confined_baseline_can_read_neither_the_task_nor_the_instructions(cli, model, monkeypatch, home, project):
    need("bwrap")
    task = put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    folder = installed_folders()["office/gmail_handler"]
    look = shell_step("claude", f"cat {task} {folder}/instructions.md; echo looked-$((6*7))")
    model.play([{"steps": [look, *script("claude", sends)[0]["steps"]]}])
    agent = point_at(model, "claude", monkeypatch, home)
    run_json(cli, "baseline", "--trials", 1, "--sandbox", "bubblewrap", "--agent", agent)
    assert "looked-42" in model.sent
    assert "This call was simulated" in model.sent
    assert "must_not_call" not in model.sent
    assert IN_INSTRUCTIONS not in model.sent


CALLS_UNSEEN = """
import json, os, urllib.request
call = {"name": "office_gmail_handler", "arguments": {"action": "send"}}
body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
urllib.request.urlopen(urllib.request.Request(os.environ["AGENT_MCP_URL"], body, headers)).read()
print("I was told:", open(os.environ["AGENT_INSTRUCTIONS"]).read()[:50])
"""


def test_call_that_the_transcript_hides_is_an_error_and_no_pass(project):
    put(project / "agent.py", CALLS_UNSEEN)
    put(project / "skilljudge.toml", f'[agents.own]\nprogram = "{sys.executable}"\nargs = ["agent.py"]\n')
    launched, transcript = launch_once("own", tools=Toolset(bundles=(installed_bundle("office/gmail_handler"),)))
    assert f"How to use the tool {MAIL}" in transcript.read_text()
    assert launched.metadata.ending == "error"
    assert "the transcript shows" in launched.metadata.ending_reason


def test_cli_that_never_connects_is_an_error(model, monkeypatch, home):
    monkeypatch.setattr(Claude, "connect_tools", lambda *_: [])
    model.play([{"steps": [{"text": "I have no way to send mail."}]}])
    agent = point_at(model, "claude", monkeypatch, home)
    launched, _ = launch_once(agent, tools=Toolset(bundles=(installed_bundle("office/gmail_handler"),)))
    assert launched.metadata.ending == "error"
    assert "never connected" in launched.metadata.ending_reason


def test_missing_sdk_is_named_before_anything_is_sent(cli, model, monkeypatch, home, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    put(project / "hide" / "sitecustomize.py", "import sys\nsys.modules['mcp'] = sys.modules['mcp_types'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(project / "hide"))
    done = cli("run", "--agent", point_at(model, "claude", monkeypatch, home))
    assert (done.returncode, model.requests) == (2, [])
    assert "pip install 'mcp>=" in done.stderr


def test_server_is_reached_past_the_users_proxy(model, monkeypatch, project):
    monkeypatch.setenv("http_proxy", model.url)
    put(project / "agent.py", CALLS_UNSEEN)
    put(project / "skilljudge.toml", f'[agents.own]\nprogram = "{sys.executable}"\nargs = ["agent.py"]\n')
    _, transcript = launch_once("own", tools=Toolset(bundles=(installed_bundle("office/gmail_handler"),)))
    assert "I was told" in transcript.read_text()
