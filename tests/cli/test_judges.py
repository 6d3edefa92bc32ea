"""Choosing a judge through a real terminal, and the command that settles what the local judge leaves open."""

import json
import os
import pty
import select
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from skilljudge.core.config import load_config, save_judge
from skilljudge.core.errors import InputError
from skilljudge.core.results.run_folder import RunFolder
from tests.support.agents import put
from tests.support.environment import need
from tests.support.judges import LoopbackJudge
from tests.support.streams import claude_stream, load, say
from tests.support.suite import GOOD, Replaying, fair_judge, scenario

CONFIG = Path("skilljudge.toml")
PROMPT = "Judge [1]: "
CTRL_C, CTRL_D = "\x03", "\x04"
_TAKE_THE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


def at_a_terminal(*arguments, answers=()):
    """The exit code and the screen. Each answer is typed once its question is shown."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", _TAKE_THE_TERMINAL, "-m", "skilljudge", *arguments]
    screen, typed = b"", 0
    with subprocess.Popen(command, stdin=theirs) as process:
        os.close(theirs)
        try:
            while select.select([ours], [], [], 200)[0] and (chunk := os.read(ours, 65536)):
                screen += chunk
                if screen.count(PROMPT.encode()) > typed:
                    assert typed < len(answers), screen.decode()
                    os.write(ours, answers[typed].encode())
                    typed += 1
        except OSError:  # the program has closed the terminal
            process.wait(60)
        finally:
            process.kill()
            os.close(ours)
    assert typed == len(answers) and b"Traceback" not in screen, screen.decode()
    return process.returncode, screen.decode().replace("\r\n", "\n")


@pytest.fixture
def judge(monkeypatch):
    with LoopbackJudge(fair_judge) as server:
        yield server.point_at(monkeypatch)


@pytest.fixture
def agent(judge, monkeypatch):
    """A suite that names no judge. Both providers are ready, on loopback, and no CLI is installed."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    scenario()
    replaying = Replaying()
    put(CONFIG, CONFIG.read_text().replace('judge = "openai:judge"\n', ""))
    return replaying


@pytest.mark.parametrize("command", ["run", "baseline", "grade"])
def test_a_terminal_is_asked_once_and_the_answer_is_used_and_saved(command, agent, judge):
    before = CONFIG.read_text()
    claude_stream("money/round.jsonl", load("money"), say(GOOD))
    arguments = [command, *["money/round.jsonl", "--scenario", "money/round"] * (command == "grade")]
    code, screen = at_a_terminal(*arguments, answers=["2\n"])
    assert screen.index("1  anthropic:") < screen.index("2  openai:") < screen.index("3  local")
    assert (code, {asked.protocol for asked in judge.requests}) == (0, {"openai"})
    assert CONFIG.read_text() == f'judge = "openai:gpt-5.6-terra"\n{before}'
    assert at_a_terminal(*arguments)[0] == 0


@pytest.mark.parametrize(("key", "code"), [(CTRL_C, 3), (CTRL_D, 2)])
def test_wrong_answers_and_leaving_save_launch_and_send_nothing(key, code, agent, judge):
    before = CONFIG.read_text()
    ended, screen = at_a_terminal("run", answers=["9\n", "opnai:m\n", "codex\n", "\x1b[A\n", key])
    for said in ("from 1 to 3", 'Did you mean "openai"', "codex: not installed", "no judge was chosen"):
        assert said in screen
    assert (ended, CONFIG.read_text(), agent.launches, judge.requests) == (code, before, [], [])


def test_a_logged_in_cli_comes_first_and_is_sent_nothing(model, monkeypatch):
    need("claude")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    code, screen = at_a_terminal("init", answers=["\n"])
    assert screen.index("1  claude") < screen.index("2  anthropic:") < screen.index("3  local")
    assert (code, load_config().judge, model.requests) == (0, ("claude",), [])


def test_init_adds_the_answer_to_a_config_and_saves_no_judge_that_nobody_chose(cli, judge, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert at_a_terminal("init", answers=[CTRL_C])[0] == 3
    assert not CONFIG.exists()
    cli("init")
    before = tomllib.loads(CONFIG.read_text())
    assert at_a_terminal("init", answers=["openai:my-model\n"])[0] == 0
    assert "judge" not in before
    assert tomllib.loads(CONFIG.read_text()) == before | {"judge": "openai:my-model"}


@pytest.mark.parametrize("flags", [["--dry-run"], ["--tiers", "trigger"], ["--judge", "none"]])
def test_nobody_is_asked_where_no_judge_is_needed_or_one_is_named(flags, agent):
    assert at_a_terminal("run", *flags)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("where", ["json", "ci", "pipe"])
def test_the_local_judge_grades_where_nobody_can_be_asked(where, agent, judge, cli, monkeypatch):
    if where == "ci":
        monkeypatch.setenv("CI", "true")
    if where == "pipe":
        assert PROMPT not in cli("run", "--out", "out", input="1\n").stderr
    else:
        at_a_terminal("run", "--out", "out", *["--json"] * (where == "json"))
    assert (json.loads(Path("out/run.json").read_text())["judges"], judge.requests) == (["local"], [])
    assert "judge" not in tomllib.loads(CONFIG.read_text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_saving_keeps_every_byte_of_the_file_in_force_and_its_root(encoding, project, monkeypatch):
    heading, rest = "# Café settings\r\n\r\n", 'root = "sub"\r\n[judging]  # judge = "x"\r\ntimeout = 5'
    kept = put(project / "elsewhere.toml")
    kept.write_bytes((heading + rest).encode(encoding))
    kept.chmod(0o600)
    CONFIG.symlink_to(kept)
    monkeypatch.chdir(put(project / "sub" / "file").parent)
    assert save_judge("claude") == project / CONFIG
    assert kept.read_bytes() == f'{heading}judge = "claude"\r\n{rest}'.encode(encoding)
    assert (load_config().judge, load_config().root, kept.stat().st_mode & 0o777) == (
        ("claude",),
        project / "sub",
        0o600,
    )


def test_a_new_file_moves_no_projects_root(project, home, monkeypatch):
    (project / ".git").mkdir()
    monkeypatch.chdir(put(project / "sub" / "file").parent)
    save_judge("codex")
    assert (load_config().judge, load_config().root) == (("codex",), project / "sub")
    monkeypatch.chdir(home)
    with pytest.raises(InputError, match="every project"):
        save_judge("codex")


def leave_open():
    """The local judge reads only English."""
    scenario("it's $HOME/round", expected_behavior=["Округляет половины до чётного цента"])


def settle(printed):
    command = printed.splitlines()[-1]
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=300)


def recorded():
    (file,) = Path("baselines").rglob("record.json")
    record = json.loads(file.read_text())
    return record["judges"], {trial["status"] for trial in record["trials"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [["run", "--baseline", "--until-settled", "--max-trials", "5"], ["run", "--baseline"], ["baseline"]]
)
def test_the_printed_command_settles_both_arms_and_the_baseline_and_launches_nothing(command, agent, judge, cli):
    leave_open()
    first = cli(*command, "it's $HOME/*", "--no-cache", "--retry-errors", "--out", "my runs/first")
    launches = agent.launches
    assert judge.requests == []
    settled = settle(first.stdout)
    assert (settled.returncode, agent.launches) == (0, launches), settled.stdout + settled.stderr
    assert "--regrade" not in settled.stdout
    assert recorded() == (["anthropic:claude-sonnet-5-5"], {"fail"})
    trials = {trial.key: trial for trial in RunFolder.open(Path("my runs/first")).records()}.values()
    assert sorted((trial.arm, trial.status) for trial in trials) == sorted(
        (arm, "pass" if arm == "skilled" else "fail") for arm in launches
    )


@pytest.mark.slow
def test_grade_prints_a_command_that_works_once_a_judge_is_ready(agent, judge, cli, monkeypatch):
    leave_open()
    claude_stream("-odd name.jsonl", load("money"), say(GOOD))
    for name in judge.environment:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", "/nowhere")
    first = cli("grade", "--json", "--scenario", "it's $HOME/round", "--", "-odd name.jsonl")
    assert "export ANTHROPIC_API_KEY=" in first.stderr
    assert first.stderr.splitlines()[-1].strip() == json.loads(first.stdout)["settle_command"]
    judge.point_at(monkeypatch)
    assert [trial["status"] for trial in json.loads(settle(first.stderr).stdout)["trials"]] == ["pass"]


def test_regrading_launches_nothing_even_for_trials_that_are_missing_or_stale(agent, cli):
    assert cli("run", "--regrade", "--judge", "openai:m").returncode == 2
    cli("run", "--judge", "none", "--out", "out")
    again = ["run", "--regrade", "--judge", "openai:m", "--out", "out", "--json"]
    short = cli(*again, "--trials", 2)
    assert (short.returncode, [trial["status"] for trial in json.loads(short.stdout)["trials"]]) == (3, ["pass"])
    scenario(query="Another query.")
    assert "Leave out --regrade" in cli(*again).stderr
    assert agent.launches == ["skilled"]
