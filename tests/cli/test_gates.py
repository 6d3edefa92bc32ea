"""No gate passes on results that are partly graded, too few, outdated or damaged."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.graded import arms, save_run
from tests.support.judges import LoopbackJudge, verdict
from tests.support.suite import Replaying, fair_judge, scenario

RESULTS = Path("out/results.jsonl")


def unproven(asked):
    return [verdict(id, "pass", "words that the agent never wrote") for id in asked.assertions]


@pytest.fixture
def judge(monkeypatch):
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        yield judge


@pytest.fixture
def agent(judge):
    scenario()
    return Replaying()


def wants(word, id="money/round"):
    scenario(id, expected_behavior=[], checks=[{"type": "contains", "value": word}])


def gate(cli, *flags):
    done = cli("report", "out", "--fail-under", "0.6", "--json", *flags)
    return done.returncode, json.loads(done.stdout)


def test_a_partly_graded_trial_is_neither_a_pass_nor_an_error_in_any_format(cli, agent, judge):
    judge.answer = unproven
    done = cli("run", "--out", "out", "--verbose")
    assert done.returncode == 3
    assert "PARTLY GRADED" in done.stdout
    assert "0 passed, 0 failed, 1 partly graded, 0 errors\n" in done.stdout
    assert "skilled: 50-100% passed (1/2, 1 open)" in done.stdout
    assert "0 of 1 trial passed, with 1 partly graded." in cli("report", "--format", "markdown").stdout
    assert '<skipped message="partly graded: Rounds' in cli("report", "--format", "junit").stdout
    rows = csv.DictReader(cli("report", "--format", "csv").stdout.splitlines(keepends=True))
    assert {row["partly_graded"] for row in rows} == {"true"}
    assert gate(cli)[0] == 3


def test_a_partly_graded_baseline_is_recorded_and_another_judge_settles_it_with_no_launch(cli, agent, judge):
    judge.answer = unproven
    assert cli("baseline").returncode == 3
    assert "3 partly graded" in Path("baselines/money/round.md").read_text()
    judge.answer = fair_judge
    assert cli("baseline", "--reuse", "--judge", "openai:stronger").returncode == 0
    assert "replay: discriminates" in Path("baselines/money/round.md").read_text()
    assert agent.launches == ["baseline"] * 3


def test_a_collapse_on_few_trials_is_undecided_and_the_command_that_is_given_settles_it(cli, agent):
    wants("Decimal")
    wants("cent", "money/other")
    cli("run", "--trials", "3", "--out", "old")
    cli("run", "money/other", "--trials", "3", "--out", "new")
    agent.plays(skilled="bad")
    cli("run", "money/round", "--trials", "3", "--out", "new")
    done = cli("report", "new", "--against", "old")
    assert done.returncode == 3
    assert "undecided: replay fell in money/round" in done.stdout
    (command,) = (line for line in done.stdout.splitlines() if line.startswith("  skilljudge "))
    cli(*shlex.split(command)[1:])
    assert len(agent.launches) == 6
    assert cli("report", "new", "--against", "old").returncode == 1


@pytest.mark.parametrize("recorded_criteria", [True, False])
def test_results_of_an_older_check_are_counted_apart(cli, agent, recorded_criteria):
    wants("Decimal")
    cli("run", "--trials", "3", "--out", "out")
    wants("Fraction")
    cli("run", "--out", "out")
    if not recorded_criteria:
        for file in (RESULTS, Path("out/run.json")):
            file.write_text(file.read_text().replace("criteria_digest", "unknown_key"))
    code, report = gate(cli)
    assert (code, report["outdated_trials"], report["totals"]["skilled"]["passed"]) == (1, 2, 0)
    assert "2 trials of money/round" in report["caveats"][0]["text"]


def test_a_scenario_with_only_outdated_results_passes_no_gate(cli, agent):
    wants("Decimal")
    wants("cent", "money/other")
    cli("run", "--out", "out")
    wants("Fraction")
    cli("grade", "out/transcripts/money/other", "--out", "out")
    code, report = gate(cli)
    assert code == 3
    assert "money/round" in report["gates"][0]["reason"]


@pytest.mark.parametrize("damage", [lambda line: line[:90], lambda line: b"\xff\x00", lambda line: b"[]"])
def test_a_damaged_line_in_the_middle_is_reported_and_passes_no_gate(cli, damage):
    save_run(Path("out"), arms("a", "PFP"))
    save_run(Path("whole"), arms("a", "PFP"))
    first, second, third = RESULTS.read_bytes().splitlines()
    RESULTS.write_bytes(b"\n".join([first, damage(second), third, b""]))
    code, report = gate(cli)
    assert (code, report["damaged_lines"], report["caveats"][0]["code"]) == (3, [2], "damaged")
    assert cli("report", "whole", "--against", "out").returncode == 3


def test_carrying_on_mends_a_damaged_line_and_one_that_a_crash_cut_short(cli, agent):
    wants("Decimal")
    cli("run", "--trials", "3", "--out", "out")
    first, second, _ = RESULTS.read_bytes().splitlines()
    RESULTS.write_bytes(b"\n".join([first[:200], second, b'{"format_ver']))
    assert gate(cli)[1]["damaged_lines"] == [1]
    cli("run", "--trials", "3", "--out", "out")
    code, report = gate(cli)
    assert (code, report["totals"]["skilled"]["passed"], len(agent.launches)) == (0, 3, 3)


def test_a_harbor_trial_that_loaded_no_skill_credits_none(cli):
    stream = [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"id": "0", "type": "agent_message", "text": "Done."}},
        {"type": "turn.completed", "usage": {"input_tokens": 10, "output_tokens": 5}},
    ]
    for job, skills, reward in (("with-skills", ["tea"], 1), ("without-skills", [], 0)):
        folder = Path("jobs", job, "brew__a1")
        config = {"task": {"path": "tasks/brew"}, "agent": {"name": "codex", "skills": skills}}
        result = {"task_name": "brew", "trial_name": folder.name, "config": config}
        put(folder / "config.json", config)
        put(folder / "result.json", {**result, "verifier_result": {"rewards": {"reward": reward}}})
        put(folder / "agent/codex.txt", "".join(json.dumps(row) + "\n" for row in stream))
    document = json.loads(cli("grade", "jobs", "--judge", "none", "--json").stdout)
    assert [trial["status"] for trial in document["trials"]] == ["pass", "fail"]
    diagnosis = document["scenarios"][0]["agents"][0]["diagnosis"]
    assert (diagnosis["kind"], diagnosis["advice"][:15]) == ("never_loaded", "No skill loaded")
