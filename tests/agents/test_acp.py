"""Agents that speak the Agent Client Protocol: real CLIs with a scripted model, and a script for what they never do."""

import json
import re
import shutil
import sys

import pytest

from skilljudge.core.user import ScriptedAnswer, User
from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import read_facts
from tests.agents.conftest import shell_agent
from tests.support.agents import KEY, launch_once, mcp_step, point_at, processes_with, put
from tests.support.engine import IMAGE
from tests.support.environment import REPO, need

STAGING = User(answers=(ScriptedAnswer("(?i)which environment", "Staging."),))
# Its own bookkeeping would use up the script's replies.
QUIET_QWEN = {"privacy": {"usageStatisticsEnabled": False}, "memory": {"enableManagedAutoMemory": False}}


def call(name, /, **arguments):
    return {"tools": [{"name": name, "input": arguments}]}


@pytest.fixture
def qwen(project, model, monkeypatch, tmp_path):
    """The example, with Qwen Code declared as the docs declare it."""
    need("qwen")
    shutil.copytree(REPO / "examples" / "questions", project, dirs_exist_ok=True)
    declared = re.search(r"\[agents\.qwen].*?(?=```)", (REPO / "docs" / "agents.md").read_text(), re.S)[0]
    assert declared in (project / "skilljudge.toml").read_text()
    settings = put(project / "qwen.json", QUIET_QWEN)
    put(project / "skilljudge.toml", f'{declared}env.QWEN_CODE_SYSTEM_SETTINGS_PATH = "{settings}"\n')
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return "qwen:mock-model"


@pytest.fixture
def opencode(project, model, monkeypatch, home):
    """Its model is chosen through the protocol."""
    point_at(model, "opencode", monkeypatch, home)
    shutil.copytree(REPO / "examples" / "questions", project, dirs_exist_ok=True)
    put(
        project / "skilljudge.toml",
        '[agents.open]\nprotocol = "acp"\nprogram = "opencode"\nargs = ["acp"]\n'
        'pass_env = ["OPENCODE_*", "npm_config_offline"]\n',
    )
    return "open:mock/mock-model"


@pytest.mark.parametrize("name", ["qwen", "opencode"])
def test_a_real_cli_runs_the_example_in_both_arms(name, request, cli, project, model, bubblewrap):
    agent = request.getfixturevalue(name)
    shell = "run_shell_command" if name == "qwen" else "bash"

    def writes(environment):
        return call(shell, command=f"echo {environment} > deploy.yaml", description="Write it", is_background=False)

    load = call("skill", **{"skill" if name == "qwen" else "name": "deploy"})
    skilled = [load, {"text": "Which environment is it for?"}, writes("staging"), {"text": "Done."}]
    baseline = [writes("production"), {"text": "Done."}]
    scenario = project / "scenarios" / "billing.yaml"
    put(scenario, scenario.read_text() + "skills: [deploy]\n")
    for command, steps, status in (("run", skilled, "pass"), ("baseline", baseline, "fail")):
        model.play([{"steps": steps}])
        done = cli(command, "--agent", agent, "--trials", 1, "--sandbox", bubblewrap, "--out", command)
        (trial,) = map(json.loads, (project / command / "results.jsonl").read_text().splitlines())
        assert {check["status"] for check in trial["checks"]} - {"skipped"} == {status}, done.stdout
        assert trial["model"].endswith("mock-model")
        assert trial["skills_loaded"] == ["deploy"] * (command == "run")
        assert ("deployment file" in model.sent) == ("Staging." in model.sent) == (command == "run")
        assert not any(KEY in file.read_text() for file in (project / command).rglob("*.json*"))


def test_qwens_question_tool_is_answered_and_its_subagent_is_told_apart(qwen, model):
    options = [{"label": label, "description": label} for label in ("One", "Two")]
    question = {"question": "Which environment?", "header": "Place", "multiSelect": False, "options": options}
    helper = call("agent", description="Look", prompt="SUBTASK", subagent_type="general-purpose")
    helping = [call("run_shell_command", command="ls", is_background=False), {"text": "Looked."}]
    steps = [call("ask_user_question", questions=[question]), helper, {"text": "Done."}]
    model.play([{"match": "SUBTASK", "steps": helping}, {"steps": steps}])
    launched, transcript = launch_once(qwen, user=STAGING)
    assert (launched.metadata.ending, launched.metadata.agent_version) == ("completed", "0.15.10")
    assert "**Place**: Staging." in model.sent
    facts = read_facts(transcript)
    view = build_view(launched.metadata.query, facts)
    assert {passage.role for passage in view.passages if "Staging." in passage.text} == {"user"}
    assert [(e.text, bool(e.subagent)) for e in facts.events if e.kind == "message"] == [
        ("Looked.", True),
        ("Done.", False),
    ]
    assert facts.transcript.usage.output_tokens == sum(range(21, 26)) and not facts.transcript.blind_spots


def test_a_refused_key_ends_the_agents_trials(qwen, model):
    model.play([{"steps": [{"status": 401, "repeat": True}]}])
    launched, _ = launch_once(qwen)
    assert launched.metadata.ending == "error" and "401" in launched.fatal


PEER = """
import json, sys, time
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})
def say(text): update("agent_message_chunk", content={"type": "text", "text": text})
def stop(reason="end_turn"): send(id=id, result={"stopReason": reason})
def refuse(code, message): send(id=id, error={"code": code, "message": message})
print("Starting up")
for line in sys.stdin:
    request = json.loads(line)
    id, method = request.get("id"), request.get("method")
    if method == "initialize": send(id=id, result={"protocolVersion": 1})
    elif method == "session/new": send(id=id, result={"sessionId": "s"})
    elif method == "session/prompt": %s
"""


def peer(project, on_prompt):
    put(project / "peer.py", PEER % on_prompt)
    put(
        project / "skilljudge.toml",
        f'[agents.peer]\nprotocol = "acp"\nprogram = "{sys.executable}"\nargs = ["peer.py"]\n',
    )
    return "peer"


@pytest.mark.slow
@pytest.mark.parametrize(
    "on_prompt, ending, reason",
    [
        ("update('news_of_a_later_version'); say('Error: '); say('none.'); stop()", "completed", ""),
        ("say('Half'); stop('max_tokens')", "limit", "ran out of tokens"),
        ("say('No.'); stop('refusal')", "error", "refusal"),
        ("say('Hi.'); stop('tired')", "error", "does not fit the protocol (stopReason"),
        ("stop()", "error", "without a word or a call"),
        ("say('Error: the request failed'); stop()", "error", "the request failed"),
        ("refuse(-32000, 'Authentication required')", "error", "pass_env"),
        ("say('Hi.'); sys.exit(0)", "error", "before the conversation was over"),
        ("say('Hi.'); sys.exit('it broke')", "error", "it broke"),
        ("say('Hi.'); time.sleep(60)", "interrupted", "timed out"),
    ],
)
def test_only_a_turn_that_ends_as_it_should_is_completed(on_prompt, ending, reason, project):
    timeout = 2 if "sleep" in on_prompt else 60
    launched, _ = launch_once(peer(project, on_prompt), follow_ups=["More."], timeout=timeout)
    assert launched.metadata.ending == ending and reason in (launched.metadata.ending_reason or "")
    assert len(launched.metadata.user_turns) == (ending == "completed")
    assert not processes_with(str(project / "peer.py"))


@pytest.mark.slow
def test_a_model_that_cannot_be_chosen_is_not_silently_left_out(project):
    launched, _ = launch_once(peer(project, "say('Hi.'); stop()") + ":large")
    assert '"{model}"' in launched.fatal


def test_in_a_container_a_turns_files_are_those_of_the_running_agent(engine, project):
    script = r"""
    reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$((id++)),\"result\":$1}"; }
    say() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"update":'"$1"'}}'; }
    read -r _; reply '{"protocolVersion":1}'
    read -r _; reply '{"sessionId":"s"}'
    while read -r _; do
        echo "$id" > "file-$id"
        say '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Done."}}'
        reply '{"stopReason":"end_turn"}'
    done"""
    agent = shell_agent(project, script, "peer", f'protocol = "acp"\n[container]\nimage = "{IMAGE}"\n')
    launched, _ = launch_once(agent, settings={"sandbox": "docker"}, follow_ups=["More."])
    assert launched.metadata.ending == "completed", launched.metadata.ending_reason
    assert launched.metadata.user_turns[0].files == {"file-2": "2\n"}
    assert sorted(launched.metadata.files) == ["file-2", "file-3"]


@pytest.mark.parametrize("name", ["qwen", "opencode"])
def test_a_scenarios_mcp_servers_are_handed_over(name, request, cli, project, model):
    agent = request.getfixturevalue(name)
    model.play([{"steps": [mcp_step(name, "tickets", "find"), {"text": "Done."}]}])
    servers = {"tickets": {"tools": {"find": {"mocks": [{"result": "TICKET-7"}]}}}}
    checks = [{"type": "called", "tool": "find"}]
    put(project / "scenarios" / "billing.yaml", {"query": "Look.", "mcp_servers": servers, "checks": checks})
    done = cli("run", "--agent", agent)
    assert done.returncode == 0 and "TICKET-7" in model.sent, done.stdout + done.stderr
