"""The launcher, with agents that are scripts."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import skilljudge
from skilljudge.agents.base import failure
from skilljudge.agents.launch import agent_readiness
from skilljudge.agents.table import find_agent
from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import read_metadata
from tests.agents.conftest import BODY, SKILL, shell_agent, stand_in
from tests.support.agents import KEY, launch_once, processes_with, put, put_skill
from tests.support.environment import need
from tests.support.streams import call, claude_stream, load, say

RESULT = "emit(type='result', subtype='success', is_error=False, result='Done.')\n"


def test_a_named_command_is_graded_on_the_transcript_that_it_prints(suite, cli):
    stream = claude_stream(suite / "canned.jsonl", load(SKILL), say("Use half-even."))
    done = cli("run", "--agent", shell_agent(suite, f"cat {stream}", "mine"), "--judge", "none", "--json")
    [trial] = json.loads(done.stdout)["trials"]
    assert (trial["agent"], trial["status"], done.returncode) == ("mine", "pass", 0)
    assert Path(trial["transcript"]).read_bytes() == stream.read_bytes()


def test_a_command_gets_each_turn_verbatim_with_its_model_and_settings(project, monkeypatch):
    monkeypatch.setenv("MY_SETTING", "passed")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    script = 'cat > turn-$AGENT_TURN; echo "$AGENT_MODEL $MY_SETTING $ADDED ${ANTHROPIC_API_KEY-unset}"'
    shell_agent(project, script, extra='env.ADDED = "added"\npass_env = ["MY_*"]\n')
    query = ' -x "é" $(id) `id`\r\n\u2028' * 20_000
    launched, transcript = launch_once("command:big", query=query, follow_ups=["And?"])
    assert launched.metadata.files == {"turn-1": query, "turn-2": "And?"}
    assert transcript.read_text() == "big passed added unset\n" * 2
    assert launched.metadata == read_metadata(transcript)
    assert launched.metadata.ending == skilljudge.show(transcript)["ending"] == "completed"


@pytest.mark.parametrize(("arm", "expected"), [("skilled", [f"{SKILL}/SKILL.md", "other/SKILL.md"]), ("baseline", [])])
def test_only_the_skilled_arm_gets_the_skills_and_never_their_evals(arm, expected, suite):
    put_skill(suite / "skills", "other")
    put(suite / "skills" / SKILL / "evals" / "evals.json", "{}")
    script = "echo Found; cd tools/skills 2>/dev/null && find * -type f | sort; true"
    launched, transcript = launch_once(shell_agent(suite, script, extra='skills_folder = "tools/skills"'), arm)
    assert transcript.read_text().split() == ["Found", *expected]
    assert (launched.metadata.files, launched.metadata.suite_skills) == ({}, [SKILL, "other"])


def test_fixtures_and_setup_output_are_not_the_agents(project, sandbox):
    need("git")
    put(project / "data" / "deep" / "rows.csv", "1\n")
    files = [{"target": "data", "source": project / "data"}, {"target": "notes.txt", "content": "old\n"}]
    setup = "cp data/deep/rows.csv made.txt\ngit add . && git commit -qm Start"
    agent = shell_agent(project, "echo new >> notes.txt; touch made.txt; cat made.txt; git log --format=%s")
    launched, transcript = launch_once(agent, settings={"sandbox": sandbox}, files=files, setup=setup)
    assert (launched.metadata.files, transcript.read_text()) == ({"notes.txt": "old\nnew\n"}, "1\nStart\n")
    assert launched.metadata.originals == {"notes.txt": "old\n"}
    assert not launched.workspace.exists()


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ({"setup": "echo no database >&2; false\necho on"}, "setup exited with code 1: no database"),
        ({"setup": "sleep 60", "timeout": 0.3}, "setup timed out after 0.3 s"),
        ({"files": [{"target": "../up.txt", "content": ""}]}, '"../up.txt" leads outside the workspace'),
    ],
)
def test_a_broken_set_up_is_an_error_and_no_agent_runs(scenario, reason, project):
    launched, transcript = launch_once(shell_agent(project, "echo ran"), **scenario)
    assert (launched.metadata.ending, launched.metadata.ending_reason) == ("error", reason)
    assert (launched.setup_failed, launched.fatal, transcript.read_text()) == (True, None, "")


@pytest.mark.parametrize(
    ("script", "limits", "ending", "reason"),
    [
        ("echo Half; echo broke >&2; exit 7", {}, "error", "exited with code 7: broke"),
        ("echo Half; kill -9 $$", {}, "interrupted", "killed by signal 9"),
        ("printf Half; sleep 60", {"idle_timeout": 2}, "interrupted", "no output for 2 s"),
        ("while echo Half; do sleep 0.1; done", {"timeout": 2}, "interrupted", "timed out after 2 s"),
    ],
)
def test_a_crash_or_a_limit_keeps_the_partial_transcript(script, limits, ending, reason, project, sandbox):
    launched, transcript = launch_once(shell_agent(project, script), settings={"sandbox": sandbox, **limits})
    assert (launched.metadata.ending, launched.metadata.ending_reason) == (ending, reason)
    assert transcript.read_text().startswith("Half\n")


@pytest.mark.parametrize("script", ["true", "test $AGENT_TURN = 2 || echo First"])
def test_a_silent_turn_is_an_error(script, project):
    launched, _ = launch_once(shell_agent(project, script), follow_ups=["And?"])
    assert (launched.metadata.ending, launched.metadata.ending_reason) == ("error", "exited without printing anything")


def test_endless_output_is_cut(project, monkeypatch):
    monkeypatch.setattr("skilljudge.agents.turn.MAX_TRANSCRIPT_BYTES", 2 * 1024 * 1024)
    launched, transcript = launch_once(shell_agent(project, "cat /dev/zero"))
    assert launched.metadata.ending_reason == "printed more than 1 MB"
    assert transcript.stat().st_size < 2 * 1024 * 1024


def test_a_cli_that_hangs_after_its_result_is_ended_and_has_completed(project, monkeypatch):
    monkeypatch.setattr("skilljudge.agents.turn.GRACE_SECONDS", 0.2)
    launched, _ = launch_once(stand_in(project, "claude", "print('[1]'); print('{}')\n" + RESULT + "time.sleep(900)"))
    assert launched.metadata.ending == "completed"
    assert not processes_with(str(launched.workspace))


def test_a_result_is_not_the_end_while_a_subagent_works(project, monkeypatch):
    monkeypatch.setattr("skilljudge.agents.turn.GRACE_SECONDS", 0.3)
    tasks = "emit(type='system', subtype='background_tasks_changed', tasks={})\n".format
    script = tasks([{"task_type": "local_agent"}]) + RESULT + "time.sleep(1)\n" + tasks([]) + RESULT
    _, transcript = launch_once(stand_in(project, "claude", script))
    assert transcript.read_text().count('"Done."') == 2


def test_endless_retries_are_no_sign_of_life(project):
    script = "while True: emit(type='error', message='Reconnecting...'); time.sleep(0.1)"
    launched, _ = launch_once(stand_in(project, "codex", script), settings={"idle_timeout": 3}, timeout=60)
    assert launched.metadata.ending_reason == "no output for 3 s: Reconnecting..."


def test_credentials_are_kept_nowhere(project, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:pr0xy-pass@127.0.0.1:9")
    in_two_parts = 'printf %s "${MY_TOKEN:0:9}"; sleep 0.1; echo "${MY_TOKEN:9}"'
    script = f"env | tee env.txt; {in_two_parts}; echo $MY_TOKEN >&2; false"
    launched, transcript = launch_once(shell_agent(project, script, extra=f'env.MY_TOKEN = "{KEY}"'))
    kept = "".join(file.read_text() for file in transcript.parent.iterdir())
    assert "MY_TOKEN=[redacted]" in launched.metadata.files["env.txt"]
    assert launched.metadata.ending_reason.endswith("[redacted]")
    assert KEY not in kept and "pr0xy-pass" not in kept


def test_a_passed_value_is_kept_nowhere_whatever_its_name(suite, cli, monkeypatch):
    monkeypatch.setenv("DB_LOGIN", "dummy9x7Q2mValue")
    extra = 'pass_env = ["DB_*"]\nenv.DOOR = "open-sesame"\nenv.STYLE = "half-even"\n'
    agent = shell_agent(suite, "echo $DB_LOGIN $DOOR $STYLE | tee said.txt", extra=extra)
    cli("baseline", "--agent", agent, "--judge", "none", "--trials", "1", "--out", "out")
    saved = b"".join(file.read_bytes() for file in suite.rglob("*") if file.is_file() and file.suffix != ".toml")
    assert b"[redacted] [redacted] half-even" in saved  # the scenario itself spells the last one out
    assert b"dummy9x7Q2mValue" not in saved and b"open-sesame" not in saved


@pytest.mark.parametrize(("below", "step"), [(".", "d"), (".", "a-long-name"), (f".agents/skills/{SKILL}", "d")])
def test_a_workspace_of_any_depth_is_recorded_and_removed(below, step, suite):
    nest = f"import os; os.chdir('{below}')\nfor _ in range(1500): os.mkdir('{step}'); os.chdir('{step}')\n"
    put(suite / "nest.py", nest + "open('end', 'w').close(); os.chmod('.', 0o500)")
    agent = shell_agent(suite, f"{sys.executable} {suite}/nest.py && echo Done | tee top.txt")
    launched, _ = launch_once(agent, settings={"sandbox": "none"})
    assert (launched.metadata.ending, launched.metadata.files["top.txt"]) == ("completed", "Done\n")
    assert not launched.workspace.parent.exists()


@pytest.mark.parametrize(
    ("name", "script", "reason"),
    [
        ("claude", "emit(type='result', subtype='success', terminal_reason='hook_stopped')", "is hook_stopped"),
        ("claude", "emit(type='result', subtype='newly_invented')", "is newly_invented"),
        ("copilot", "emit(type='session.error', data={'message': 'Gone'}); emit(type='result', exitCode=0)", "Gone"),
        ("gemini", "print('Some words.')", "no transcript"),
    ],
)
def test_an_ending_that_is_not_known_as_a_success_is_an_error(name, script, reason, project):
    metadata = launch_once(stand_in(project, name, script))[0].metadata
    assert metadata.ending == "error" and reason in metadata.ending_reason


@pytest.mark.parametrize("follow_ups", [[], ["And?"]])
def test_a_success_does_not_override_an_error_that_the_transcript_shows(follow_ups, project):
    refusal = "message={'model': '<synthetic>', 'content': [{'type': 'text', 'text': 'API Error: 500'}]}"
    script = f"if '--continue' not in sys.argv: emit(type='assistant', {refusal})\n{RESULT}"
    launched, transcript = launch_once(stand_in(project, "claude", script), follow_ups=follow_ups)
    assert (launched.metadata.ending, transcript.read_text().count('"Done."')) == ("error", 1)


@pytest.mark.parametrize(
    ("name", "switch"), [("claude", "CLAUDE_CODE_USE_MANTLE"), ("codex", "amazon-bedrock"), ("codex", "openai")]
)
def test_aws_credentials_reach_only_a_cli_that_uses_bedrock(name, switch, project, home, monkeypatch):
    put(home / ".aws" / "config", "[default]")
    put(home / ".codex" / "config.toml", f'model_provider = "{switch}"')
    monkeypatch.setenv("CLAUDE_CODE_USE_MANTLE", "1")
    monkeypatch.setenv("AWS_PROFILE", "work")
    script = "print(os.environ.get('AWS_PROFILE'), (home / '.aws/config').exists())"
    _, transcript = launch_once(stand_in(project, name, script))
    assert transcript.read_text() == ("None False\n" if switch == "openai" else "work True\n")


def test_a_telling_folder_on_the_path_still_works_under_another_name(project, monkeypatch, sandbox):
    put(project / "my-evals" / "bin" / "greet", "#!/bin/sh\necho Hello").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/my-evals/bin:{os.environ['PATH']}")
    _, transcript = launch_once(shell_agent(project, "bash -lc greet; echo $PATH"), settings={"sandbox": sandbox})
    assert transcript.read_text().startswith("Hello\n") and "eval" not in transcript.read_text()


def test_a_change_to_a_staged_skill_is_recorded(suite):
    script = f"cd .agents/skills/{SKILL}; cp SKILL.md ../../../copy.md; echo more >> SKILL.md; echo Done"
    launched, _ = launch_once(shell_agent(suite, script))
    assert launched.metadata.settings["skills_changed"] == f".agents/skills/{SKILL}/SKILL.md"
    assert launched.metadata.files == {"copy.md": None}
    assert "more" not in (suite / "skills" / SKILL / "SKILL.md").read_text()


def test_the_metadata_names_what_was_deleted_and_what_was_not_kept(project):
    files = [{"target": name, "content": "old"} for name in ("gone.txt", "kept.txt")]
    script = r"rm gone.txt; echo 1 > uv.lock; printf '\0' > a.bin; yes | head -c 3000000 > big; echo Done"
    metadata = launch_once(shell_agent(project, script), files=files)[0].metadata
    assert metadata.files == {"a.bin": None, "big": None}
    assert (metadata.other_files.deleted, list(metadata.other_files.made)) == (["gone.txt"], ["uv.lock"])


def test_a_download_is_not_the_agents(project):
    fetch = "cd lib && curl -sSLo d3.js https://example.invalid/d3.js && wget https://example.invalid/x.css"
    stream = claude_stream(project / "canned.jsonl", call("Bash", {"command": fetch}), say("Done."))
    launched, _ = launch_once(shell_agent(project, f"mkdir lib; touch lib/d3.js lib/x.css lib/own.js; cat {stream}"))
    assert list(launched.metadata.files) == ["lib/own.js"]


@pytest.mark.parametrize("confined", [True, False])
def test_a_confined_agent_reads_no_answers_and_writes_nothing_outside(confined, suite, home, tmp_path, bubblewrap):
    mark = uuid.uuid4().hex
    places = [
        *(suite / name for name in ("scenarios/x.txt", "baselines/x.md", "skills/x.md", ".skilljudge/cache", "out/x")),
        *(suite / ".git" / "objects", home / ".claude" / "skills" / "x.md", home / ".ssh" / "config"),
        tmp_path / "other-trial" / "x",
    ]
    for place in places:
        put(place, f"{mark}\n")
    targets = [suite / "escaped", home / "escaped", tmp_path / "escaped"]
    script = (
        f"cat {' '.join(map(str, places))}; touch {' '.join(map(str, targets))}; touch own ~/own /tmp/ && echo Done"
    )
    _, transcript = launch_once(shell_agent(suite, script), settings={"sandbox": bubblewrap if confined else "none"})
    assert transcript.read_text().split() == [mark] * (0 if confined else len(places)) + ["Done"]
    assert [target.exists() for target in targets] == [not confined] * 3


def test_the_history_of_a_linked_work_tree_is_hidden(suite, tmp_path, monkeypatch, bubblewrap):
    git = [need("git"), "-c", "user.name=A", "-c", "user.email=a@localhost"]
    for command in ("init -q", "add .", "commit -qm Start", f"worktree add -q {suite}/tree"):
        subprocess.run([*git, *command.split()], check=True)
    monkeypatch.chdir(suite / "tree")
    monkeypatch.setenv("PATH", f"{suite}:{os.environ['PATH']}")  # which opens the main tree to the agent
    agent = shell_agent(suite / "tree", f"ls -A {suite}; git -C {suite} show HEAD:scenarios/round.json; true")
    _, transcript = launch_once(agent, settings={"sandbox": bubblewrap})
    assert "tree" in transcript.read_text() and "half-even" not in transcript.read_text()


def test_a_project_that_is_one_skill_can_hold_its_agent(project, bubblewrap):
    put_skill(project.parent, project.name, body=BODY)
    agent = shell_agent(project, f"cat {project}/SKILL.md; echo Done")
    assert launch_once(agent, "baseline", {"sandbox": bubblewrap})[1].read_text() == "Done\n"


def test_without_bubblewrap_auto_says_so_once(suite, cli, monkeypatch):
    put(suite / "skilljudge.toml", f'agent = "command"\n[agents.command]\nprogram = "{need("echo")}"\nargs = ["Hello"]')
    monkeypatch.setenv("PATH", str(suite / "nothing"))
    assert cli("run", "--judge", "none", "--trials", "3").stderr.count("runs with your rights") == 1
    insisting = cli("run", "--judge", "none", "--sandbox", "bubblewrap")
    assert (insisting.returncode, "bubblewrap" in insisting.stderr) == (2, True)


def test_an_unknown_agent_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "codex"'):
        agent_readiness(find_agent("codx:gpt-5.5", load_config()))


@pytest.mark.parametrize(
    ("table", "detail"),
    [
        ("", "no program is named"),
        ('program = "./agent.sh"', "./agent.sh is not executable"),
        ('program = "bash agent.sh"', "its arguments go in args"),
    ],
)
def test_a_command_that_cannot_start_says_why(table, detail, project):
    put(project / "agent.sh")
    put(project / "skilljudge.toml", f"[agents.command]\n{table}")
    state = agent_readiness(find_agent("command", load_config()))
    assert not state.ready and detail in state.detail and state.mend


@pytest.mark.parametrize(
    ("message", "rate_limited", "fatal"),
    [
        ("Not logged in · Please run /login", False, True),
        ("Credit balance is too low", False, True),
        ("status 429: insufficient_quota", False, True),
        ("You've hit your usage limit.", True, False),
        ("You've hit your 5-hour limit", True, False),
        ("Selected model is at capacity. Please try a different model.", True, False),
        ("Your workspace is out of credits. Add credits to continue.", False, True),
        ("You hit your spend cap set in your workspace.", False, True),
        ("[API Error: got status: 503]", True, False),
        ("ProviderModelNotFoundError: x", False, True),
        ("API Error: 400 prompt is too long: 401234 tokens", False, False),
        ("Segmentation fault in line 404", False, False),
    ],
)
def test_failures_are_told_apart(message, rate_limited, fatal):
    assert (failure(message).rate_limited, failure(message).fatal) == (rate_limited, fatal)
