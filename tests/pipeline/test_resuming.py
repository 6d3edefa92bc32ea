import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.judges import verdict
from tests.support.suite import ASSERTION, scenario


def start(*arguments):
    command = [sys.executable, "-m", "skilljudge", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def hanging():
    return any("Let me think" in path.read_text() for path in Path("out").rglob("skilled-*.jsonl"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_after_a_stop_the_same_command_launches_only_what_did_not_finish(agent, how):
    agent.plays(skilled="good good hang good")
    process = start("run", "--trials", 4, "--jobs", 1, "--out", "out", "--json")
    wait_until(hanging)
    process.send_signal(how)
    output, _ = process.communicate(timeout=60)
    if how != signal.SIGKILL:
        last = json.loads(output)["trials"][-1]
        assert (process.returncode, last["status"], last["ending"]) == (3, "error", "interrupted")
    assert json.loads(Path("out/run.json").read_text())["incomplete"]

    run = skilljudge.run(trials=4, out="out")
    assert ([trial.status for trial in run.trials], len(agent.launches)) == (["pass"] * 4, 5)
    assert run.as_json()["incomplete"] is None


@pytest.mark.slow
def test_a_second_command_cannot_write_to_the_same_run(agent):
    agent.plays(skilled="hang")
    process = start("run", "--out", "out")
    try:
        wait_until(hanging)
        with pytest.raises(skilljudge.InputError, match="another command"):
            skilljudge.run(out="out")
    finally:
        process.terminate()
        process.communicate(timeout=60)


def test_retry_errors_redoes_only_what_broke(agent, judge):
    agent.plays(skilled="good crash bad")
    first = skilljudge.run(trials=3, jobs=1, out="out")
    agent.plays(skilled="good")
    assert skilljudge.run(trials=3, out="out").trials == first.trials and agent.launches == []
    again = skilljudge.run(trials=3, out="out", retry_errors=True)
    assert ([trial.status for trial in again.trials], len(agent.launches)) == (["pass", "pass", "fail"], 1)


@pytest.mark.parametrize("reply", ["I would say that it passes.", [verdict("b1", "pass", "an invented quote")]])
def test_a_judges_error_is_retried_without_a_new_launch(agent, judge, reply):
    answer, judge.answer = judge.answer, lambda asked: reply
    assert skilljudge.run(out="out").exit_code == 3
    assert skilljudge.run(out="out", retry_errors=True).exit_code == 3
    judge.answer = answer
    assert (skilljudge.run(out="out", retry_errors=True).exit_code, len(agent.launches)) == (0, 1)


def test_a_new_assertion_regrades_and_a_changed_skill_launches_again(agent):
    skilljudge.run(out="out")
    scenario(expected_behavior=[ASSERTION, "Names Decimal"])
    assert (len(skilljudge.run(out="out").trials[0].checks), len(agent.launches)) == (3, 1)
    put(Path("skills/money/more.md"), "More rules.")
    skilljudge.run(out="out")
    assert len(agent.launches) == 2
    assert len(list(Path("out/.replaced").rglob("*.jsonl"))) == 1


def test_a_line_cut_short_by_a_crash_costs_no_launch(agent):
    skilljudge.run(trials=2, out="out")
    results = Path("out/results.jsonl")
    results.write_bytes(results.read_bytes()[:-40])
    assert [trial.status for trial in skilljudge.run(trials=2, out="out").trials] == ["pass", "pass"]
    assert len(agent.launches) == 2


def test_a_run_folder_of_a_newer_format_is_refused_by_name(agent, cli):
    put(Path("out/run.json"), {"format_version": 99})
    done = cli("run", "--out", "out")
    assert (done.returncode, agent.launches) == (2, [])
    assert done.stderr.startswith("out: this run has format version 99")


def test_report_finds_the_latest_run_wherever_it_was_put(agent, cli):
    for out in (None, "my run", None):
        folder = skilljudge.run(out=out).folder
        assert json.loads(cli("report", "--json").stdout)["run"] == str(folder)


@pytest.mark.parametrize("out", ["scenarios", "theirs"])
def test_a_run_is_not_written_among_other_files_of_the_same_names(agent, out):
    put(Path("theirs/results.jsonl"), "{}")
    with pytest.raises(skilljudge.InputError, match="--out"):
        skilljudge.run(out=out)
    assert agent.launches == []


def test_grading_again_keeps_what_a_person_decided(agent, cli):
    skilljudge.run(out="out")
    cli("review", "out", input="f\n")
    scenario(expected_behavior=["Names Decimal", ASSERTION])
    checks = skilljudge.run(out="out").trials[0].checks
    assert [(check.id, check.status) for check in checks[1:]] == [("b1", "pass"), ("b2", "fail")]


def test_a_later_signal_ends_a_cleanup_that_hangs():
    script = """
import asyncio
from skilljudge.core.concurrency import until_signalled
async def work():
    try:
        print(flush=True)
        await asyncio.sleep(600)
    finally:
        print(flush=True)
        await asyncio.sleep(600)
asyncio.run(until_signalled(work()))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        for _ in range(2):
            assert process.stdout.readline()  # the second signal comes at once, and must not cut the cleanup short
            process.send_signal(signal.SIGINT)
        wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert process.returncode == -signal.SIGINT
