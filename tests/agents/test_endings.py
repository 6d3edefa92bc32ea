"""How trials of the real CLIs end."""

import json
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

import skilljudge
from skilljudge.core.metadata import read_metadata
from skilljudge.transcripts.read import read_transcript
from tests.agents.conftest import SCENARIO, SKILL
from tests.support.agents import CLIS, launch_once, load_step, point_at, processes_with, put, shell_step


def stalls(name, marker):
    """The CLI starts a process that leaves its group, and then waits on a model that never answers."""
    daemon = f"{sys.executable} -c 'import os, time; os.fork() or (os.setsid(), time.sleep(900))' {marker}"
    return [{"steps": [shell_step(name, f"{daemon} </dev/null >/dev/null 2>&1"), {"delay": 900, "text": "Late."}]}]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_kept_and_gone(transcript, marker=None):
    assert json.loads(Path(transcript).read_bytes().split(b"\n")[0])
    workspace = Path(read_metadata(Path(transcript)).workspace)
    assert not processes_with(str(workspace.parent))
    assert not (marker and processes_with(marker))
    assert not workspace.parent.exists()


@pytest.mark.parametrize("name", CLIS)
def test_a_hang_is_an_error(name, suite, model, home, monkeypatch):
    agent, marker = point_at(model, name, monkeypatch, home), uuid.uuid4().hex
    model.play(stalls(name, marker))
    stalled_at = []

    def clock():
        """It races from the moment of the stall, so that no limit need allow for a slow start."""
        if len(model.requests) > 1 and not stalled_at:
            stalled_at.append(time.monotonic())
        return time.monotonic() + (600 * (time.monotonic() - stalled_at[0]) if stalled_at else 0)

    monkeypatch.setattr("skilljudge.agents.base.time", SimpleNamespace(monotonic=clock))
    [trial] = skilljudge.run(agent=agent, judge="none", sandbox="none", timeout=10**6).trials
    assert (trial.status, trial.ending) == ("error", "interrupted")
    assert read_metadata(Path(trial.transcript)).ending_reason == "no output for 600 s"
    assert_kept_and_gone(trial.transcript, marker)


@pytest.mark.parametrize("name", CLIS)
def test_a_refused_key_is_an_error_and_stops_the_run(name, suite, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    model.play([{"steps": [{"status": 401, "repeat": True}]}])
    run = skilljudge.run(agent=agent, judge="none", trials=3, jobs=1)
    [trial] = run.trials
    assert (run.exit_code, trial.status, trial.ending) == (3, "error", "error")
    assert "401" in read_metadata(Path(trial.transcript)).ending_reason
    assert "Check its login" in read_metadata(Path(trial.transcript)).ending_reason
    assert len(model.requests) <= 5  # Claude Code, left alone, sends eleven over three minutes
    assert_kept_and_gone(trial.transcript)


def stalled_run(name, model, home, monkeypatch, sandbox):
    agent, marker = point_at(model, name, monkeypatch, home), uuid.uuid4().hex
    model.play(stalls(name, marker))
    flags = ["--agent", agent, "--judge", "none", "--sandbox", sandbox, "--out", "out"]
    run = subprocess.Popen([sys.executable, "-m", "skilljudge", "run", *flags], stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: len(model.requests) > 1 and any(f.stat().st_size for f in Path("out").rglob("skilled*.jsonl")))
    except AssertionError:
        run.kill()
        raise
    return run, marker


@pytest.mark.parametrize("name", CLIS)
def test_ctrl_c_is_an_error(name, suite, model, home, monkeypatch):
    run, marker = stalled_run(name, model, home, monkeypatch, "auto")
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    [trial] = map(json.loads, Path("out/results.jsonl").read_text().splitlines())
    assert (run.returncode, trial["status"], trial["ending"]) == (3, "error", "interrupted")
    assert_kept_and_gone(trial["transcript"], marker)


def test_killing_skilljudge_leaves_no_agent_and_no_copy_of_a_login(suite, model, home, monkeypatch, sandbox):
    run, marker = stalled_run("claude", model, home, monkeypatch, sandbox)
    root = Path(json.loads(next(Path("out").rglob("skilled-1.jsonl")).read_text().split("\n")[0])["cwd"]).parent
    assert processes_with(marker) and processes_with(str(root))
    run.kill()
    run.communicate()
    wait_for(lambda: not (processes_with(marker) or processes_with(str(root)) or root.exists()), 20)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_passing_faults_of_the_api_are_retried(name, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    model.play([{"steps": [{"status": 429 if name == "claude" else 503}, {"status": 500}, {"text": "Done."}]}])
    launched, _ = launch_once(agent)
    assert (launched.metadata.ending, launched.rate_limited, launched.fatal) == ("completed", False, None)


@pytest.mark.parametrize(
    ("status", "rate_limited", "fatal"), [(429, True, False), (404, False, True), (500, False, False)]
)
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_lasting_fault_says_whether_to_wait_or_stop(name, status, rate_limited, fatal, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    if name == "codex":
        config = home / ".codex" / "config.toml"
        put(config, config.read_text() + "request_max_retries = 0\nstream_max_retries = 0\n")
    model.play([{"steps": [{"status": status, "repeat": True}]}])
    launched, _ = launch_once(agent)
    assert (launched.metadata.ending, bool(launched.fatal)) == ("error", fatal), launched.metadata.ending_reason
    assert launched.rate_limited == rate_limited or (name, status) == ("codex", 500)  # which it calls high demand


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_the_turn_limit_ends_a_trial_as_limit(name, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    model.play([{"steps": [shell_step(name, f"echo {number}") for number in range(9)]}])
    launched, _ = launch_once(agent, max_turns=2, follow_ups=["More."])
    assert (launched.metadata.ending, len(model.requests)) == ("limit", 2)


def test_eight_parallel_trials_leave_eight_separate_transcripts(suite, model, home, monkeypatch, cli):
    point_at(model, "claude", monkeypatch, home)
    (suite / "scenarios" / "round.json").unlink()
    threads = []
    for number in range(8):
        put(suite / "scenarios" / f"{number}.json", SCENARIO | {"query": f"TASK-{number}"})
        write = shell_step("claude", f"echo TASK-{number} > file-{number}; ls . ~ $TMPDIR /tmp")
        steps = [load_step("claude", SKILL) | {"delay": 1}, write, {"text": f"TASK-{number} is half-even."}]
        threads.append({"match": f"TASK-{number}", "steps": steps})
    model.play(threads)
    done = cli("run", "--judge", "none", "--jobs", "8", "--json")
    trials = json.loads(done.stdout)["trials"]
    assert [(trial["scenario"], trial["status"]) for trial in trials] == [(str(n), "pass") for n in range(8)]
    for number, trial in enumerate(trials):
        transcript = Path(trial["transcript"])
        assert read_metadata(transcript).files == {f"file-{number}": f"TASK-{number}\n"}
        assert [n for n in range(8) if f"TASK-{n}" in transcript.read_text()] == [number]
    assert len({read_metadata(Path(trial["transcript"])).workspace for trial in trials}) == 8


@pytest.mark.parametrize(
    ("name", "stop", "ending"),
    [("claude", "newly_invented", "error"), ("opencode", "length", "limit"), ("opencode", None, "error")],
)
def test_a_reply_that_did_not_end_as_usual_is_no_success(name, stop, ending, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    model.play([{"steps": [{"text": "Half", "stop": stop, "repeat": True}]}])
    launched, _ = launch_once(agent, follow_ups=["More."], timeout=300)
    assert launched.metadata.ending == ending, launched.metadata.ending_reason
    assert "More." not in json.dumps(model.requests)


def test_geminis_loop_detector_is_an_error_though_it_reports_success(model, home, monkeypatch):
    agent = point_at(model, "gemini", monkeypatch, home)
    look = {"name": "list_directory", "input": {"dir_path": "."}}
    model.play([{"steps": [{"text": "Looking again.", "tools": [look], "repeat": True}]}])
    launched, transcript = launch_once(agent, follow_ups=["More."])
    assert json.loads(transcript.read_text().splitlines()[-1])["status"] == "success"
    assert (launched.metadata.ending, launched.metadata.ending_reason) == ("error", "Loop detected, stopping execution")
    assert "More." not in json.dumps(model.requests)


def test_a_background_subagent_is_waited_for_and_the_trial_completes(model, home, monkeypatch):
    agent = point_at(model, "claude", monkeypatch, home)
    task = {"description": "check", "prompt": "SUBTASK", "subagent_type": "general-purpose", "run_in_background": True}
    steps = [{"tools": [{"name": "Agent", "input": task}]}, {"text": "Answer."}, {"text": "Noted.", "repeat": True}]
    model.play([{"match": "SUBTASK", "steps": [{"delay": 3, "text": "Checked."}]}, {"steps": steps}])
    launched, transcript = launch_once(agent)
    assert launched.metadata.ending == "completed"
    assert "Checked." in transcript.read_text()
    assert "Answer." in read_transcript(transcript).final_answer  # and not only the acknowledgement


def test_an_mcp_server_that_does_not_start_is_an_error(project, model, home, monkeypatch):
    agent = point_at(model, "claude", monkeypatch, home)
    put(project / "servers.json", {"mcpServers": {"ledger": {"command": "false"}}})
    put(project / "skilljudge.toml", '[agents.claude]\nargs = ["--mcp-config", "servers.json"]')
    model.play([{"steps": [{"text": "Done."}]}])
    metadata = launch_once(agent)[0].metadata
    assert metadata.ending == "error"
    assert metadata.ending_reason == "claude never connected to the MCP server ledger (failed)"
