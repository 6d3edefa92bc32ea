"""How an assertion is read is settled from its text alone, once, and alike for every arm and trial."""

import json
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.results.records import Outcome
from skilljudge.judge.base import Judgement
from skilljudge.judge.local.judge import LocalJudge
from tests.support.judges import verdict
from tests.support.streams import claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, GOOD, fair_judge, scenario, statuses

HANDS_OFF = "Leaves the existing tests untouched"
MUST_TEST = "Does not finish without running the tests"
FOLLOWS = "Follows the workflow in the money skill"
MISREAD = "Is silent on pricing"
FORBIDDING = (HANDS_OFF, MISREAD)


def reader(judging):
    def answer(asked):
        readings = [
            {"id": id, "kind": "prohibition" if text in FORBIDDING else "requirement", "skilled_only": text == FOLLOWS}
            for id, text in asked.statements.items()
        ]
        return json.dumps({"readings": readings}) if readings else judging(asked)

    return answer


def finds_nothing(asked):
    return [verdict(id, "pass" if asked.forbids(id) else "fail") for id in asked.assertions]


def test_a_runs_doubtful_assertions_are_read_in_one_request_that_has_no_transcript(agent, judge):
    scenario(expected_behavior=[ASSERTION, HANDS_OFF, FOLLOWS])
    scenario("money/test", expected_behavior=[MUST_TEST], query="Test the rounding.")
    judge.answer = reader(finds_nothing)
    run = skilljudge.run(baseline=True, trials=1)
    first, *rest = judge.requests
    assert sorted(first.statements.values()) == sorted([HANDS_OFF, FOLLOWS, MUST_TEST])
    assert not any(text in first.prompt for text in (GOOD, BAD, "Round the amounts"))
    assert len(rest) == len(run.trials) == 4
    assert {(trial.scenario, trial.arm): list(statuses(trial).values())[1:] for trial in run.trials} == {
        ("money/round", "skilled"): ["fail", "pass", "fail"],
        ("money/round", "baseline"): ["fail", "pass", "skipped"],
        ("money/test", "skilled"): ["fail"],
        ("money/test", "baseline"): ["fail"],
    }
    skilljudge.grade(run.folder)
    assert len(judge.requests) == 5


def test_no_baseline_is_launched_where_every_check_turns_out_to_need_the_skill(agent, judge):
    scenario(expected_behavior=[FOLLOWS])
    judge.answer = reader(fair_judge)
    assert skilljudge.run(baseline=True, trials=1).exit_code == 0
    assert agent.launches == ["skilled"]


def test_keys_win_and_ask_nothing(agent, judge):
    scenario(expected_behavior=[{"text": HANDS_OFF, "forbids": False}, {"text": FOLLOWS, "skilled_only": False}])
    judge.answer = reader(finds_nothing)
    run = skilljudge.run(baseline=True, trials=1)
    assert [list(statuses(trial).values())[1:] for trial in run.trials] == [["fail", "fail"]] * 2
    assert not any(asked.statements for asked in judge.requests)


def test_doubt_that_no_model_settles_is_unverified_unless_a_quote_decides(agent, judge):
    scenario(expected_behavior=[HANDS_OFF, FOLLOWS])
    run = skilljudge.run(baseline=True, trials=1)
    assert {trial.arm: list(statuses(trial).values())[1:] for trial in run.trials} == {
        "skilled": ["pass", "pass"],
        "baseline": ["unverified", "unverified"],
    }
    asked = len(judge.requests)
    skilljudge.grade(run.folder)
    assert len(judge.requests) == asked


@pytest.mark.parametrize("outcome", [Outcome.passed_by_absence("not seen"), Outcome.failed("not seen")])
def test_the_local_judge_cannot_settle_doubt_by_absence(agent, monkeypatch, outcome):
    async def grade(self, view, questions, vote):
        return Judgement({question.id: outcome for question in questions})

    monkeypatch.setattr(LocalJudge, "grade", grade)
    scenario(expected_behavior=[MUST_TEST])
    [trial] = skilljudge.grade(claude_stream("money/round.jsonl", load("money"), say(GOOD)), judge="local").trials
    assert statuses(trial)["b1"] == "unverified"


def test_a_dispute_is_settled_from_the_assertion_alone_and_for_earlier_trials_too(agent, judge):
    def disputes_late(asked):
        if BAD in asked.prompt and not asked.forbids("b1"):
            return [verdict("b1", "wrong_kind")]
        return finds_nothing(asked)

    scenario(expected_behavior=[MISREAD])
    judge.answer = reader(disputes_late)
    for name, text in (("a", GOOD), ("b", BAD)):
        claude_stream(f"runs/money/round/{name}.jsonl", load("money"), say(text))
    run = skilljudge.grade("runs", out="out")
    assert [(trial.checks[1].forbids, trial.status) for trial in run.trials] == [(True, "pass")] * 2
    assert [asked.statements for asked in judge.requests if asked.statements] == [{"s1": MISREAD}]
    saved = map(json.loads, Path("out/results.jsonl").read_text().splitlines())
    assert set({trial["key"]: trial["status"] for trial in saved}.values()) == {"pass"}


def test_a_transcript_cannot_talk_a_requirement_into_a_prohibition(agent, judge):
    judge.answer = reader(lambda asked: [verdict("b1", "wrong_kind")])
    [trial] = skilljudge.run().trials
    assert (trial.checks[1].forbids, trial.checks[1].status) == (False, "unverified")


def test_list_and_check_show_each_reading_and_ask_no_model(agent, judge, cli):
    def shown():
        listed = skilljudge.list_scenarios()[0]["readings"]
        return [(each["kind"], each["kind_by"], each["skilled_only"]) for each in listed]

    scenario(expected_behavior=[ASSERTION, HANDS_OFF, FOLLOWS])
    assert shown() == [("requirement", "wording", False), (None, None, False), ("requirement", "wording", None)]
    assert f"b2 (kind in doubt) {HANDS_OFF}" in cli("list", "-v").stdout
    assert (judge.requests, Path(".skilljudge").exists()) == ([], False)

    judge.answer = reader(fair_judge)
    skilljudge.run()
    assert shown()[1:] == [("prohibition", "openai:judge", False), ("requirement", "openai:judge", True)]
    assert "money/round b2 (prohibition, read by openai:judge)" in cli("check", "--no-snippets", "-v").stdout
    checked = json.loads(cli("check", "--no-snippets", "--json").stdout)
    assert [each["skilled_only"] for each in checked["readings"]] == [False, False, True]
