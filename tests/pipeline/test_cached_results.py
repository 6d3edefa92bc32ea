import shutil
from pathlib import Path

import pytest

import skilljudge
from skilljudge.pipeline import grade, store
from tests.support.agents import put, put_skill
from tests.support.streams import claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, GOOD, fair_judge, scenario, statuses

STREAM = "runs/money/round/1.jsonl"


@pytest.fixture(autouse=True)
def parsed(judge, monkeypatch):
    """The names of the files that have been parsed."""
    judge.answer = fair_judge
    scenario()
    claude_stream(STREAM, load("money"), say(GOOD))
    names, read_facts = [], grade.read_facts
    monkeypatch.setattr(grade, "read_facts", lambda path: names.append(path.name) or read_facts(path))
    return names


def graded(**settings):
    return skilljudge.grade("runs", **{"judge": "openai:judge", **settings}).trials


def test_an_unchanged_transcript_is_not_parsed_again_and_costs_nothing(parsed):
    (first,), (again,) = graded(), graded()
    assert parsed == ["1.jsonl"]
    assert first.judge_usage.input_tokens and not again.judge_usage.input_tokens
    assert again == first.model_copy(update={"judge_usage": again.judge_usage})


def test_a_new_transcript_renumbers_the_others(parsed):
    graded()
    claude_stream("runs/money/round/0.jsonl", say(BAD))
    assert [(trial.trial, trial.status) for trial in graded()] == [(1, "fail"), (2, "pass")]
    assert parsed == ["1.jsonl", "0.jsonl"]


def test_a_changed_transcript_is_graded_afresh():
    graded()
    claude_stream(STREAM, load("money"), say(BAD))
    assert statuses(graded()[0]) == {"t1": "pass", "b1": "fail"}


def test_changed_metadata_is_honoured():
    graded()
    put(Path(STREAM).with_suffix(".meta.json"), {"ending": "interrupted"})
    assert graded()[0].status == "error"


def test_a_changed_scenario_is_graded_afresh():
    graded()
    scenario(skills=["dates"])
    assert statuses(graded()[0]) == {"t1": "fail", "b1": "pass"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"judge": "none"}, {"t1": "pass", "b1": "skipped"}),
        ({"tiers": ["behavior"]}, {"t1": "skipped", "b1": "pass"}),
        ({"arm": "baseline"}, {"t1": "skipped", "b1": "error"}),
    ],
)
def test_other_settings_give_their_own_result(settings, expected):
    graded()
    assert statuses(graded(**settings)[0]) == expected


def test_a_new_companion_file_changes_how_an_assertion_is_settled():
    scenario(expected_behavior=[ASSERTION, "Reads the ties companion file"])
    put_skill(Path("skills"), "money")
    assert graded()[0].checks[2].tier == "behavior"
    put(Path("skills/money/ties.md"), "Ties go to even.")
    assert graded()[0].checks[2].tier == "trigger"


def test_an_upgrade_reads_the_transcript_again_and_buys_no_verdict(parsed, judge, monkeypatch):
    graded()
    monkeypatch.setattr(store, "_our_code", lambda: "a later release")
    assert graded()[0].status == "pass"
    assert (len(parsed), len(judge.requests)) == (2, 1)


def test_a_trial_with_a_machine_check_is_always_parsed(parsed):
    scenario(checks=[{"type": "contains", "value": "Decimal"}])
    claude_stream(STREAM, load("money"), say(GOOD))
    assert graded()[0].status == graded()[0].status == "pass"
    assert len(parsed) == 2


def test_a_log_that_subagents_files_may_join_is_always_parsed(parsed):
    shutil.rmtree("runs")
    steps = [{"step_id": 1, "source": "agent", "message": GOOD}]
    put(Path("runs/money/round.json"), {"schema_version": "ATIF-v1.4", "agent": {"name": "a"}, "steps": steps})
    assert statuses(graded()[0])["b1"] == statuses(graded()[0])["b1"] == "pass"
    assert len(parsed) == 2
