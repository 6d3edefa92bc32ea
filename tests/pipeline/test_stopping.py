"""A trial that is only there for its triggers ends as soon as they are decided."""

import json
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.errors import InputError
from tests.support.agents import CLIS, load_step, point_at, put, put_skill, shell_step
from tests.support.streams import load, say
from tests.support.suite import GOOD, scenario


@pytest.mark.parametrize("name", CLIS)
def test_a_real_cli_makes_at_most_one_request_after_the_load(name, model, monkeypatch, home):
    put_skill(Path("skills"), "money")
    put(Path("scenarios/a.json"), {"skills": ["money"], "query": "Round the amounts."})
    agent = point_at(model, name, monkeypatch, home)
    more_work = shell_step(name, "echo more") | {"delay": 2}  # a hosted model takes a moment too
    model.play([{"steps": [load_step(name, "money"), *[more_work] * 10, {"text": "Done."}]}])
    (trial,) = skilljudge.run(agent=agent, judge="none").trials
    after_the_load = [
        request for request in model.requests if "Ties go to the even cent" in json.dumps(request["body"])
    ]
    assert (trial.status, trial.stopped_early) == ("pass", True) and len(after_the_load) <= 1


@pytest.fixture
def lingering(agent):
    """It loads the skill, and would then work for ten minutes."""
    agent.stream("hang", load("money"), say("Let me think."), ending="interrupted")
    agent.plays(skilled="hang good")
    return agent


def test_a_negative_control_ends_at_its_first_load(lingering):
    put(Path("scenarios/money/round.json"), {"negative": True, "query": "What is the time?"})
    (trial,) = skilljudge.run().trials
    assert (trial.status, trial.stopped_early) == ("fail", True)


def test_a_skill_that_is_still_to_load_keeps_the_trial_going(lingering):
    put_skill(Path("skills"), "dates")
    scenario(skills=["money", "dates"], expected_behavior=[])
    (trial,) = skilljudge.run(timeout=1).trials
    assert (trial.ending, trial.stopped_early) == ("interrupted", False)


def test_with_other_checks_it_is_stopped_only_when_asked(lingering):
    assert not skilljudge.run(tiers="trigger", timeout=1).trials[0].stopped_early
    with pytest.raises(InputError, match="needs --tiers trigger"):
        skilljudge.run(stop_early=True)


def test_a_stopped_trial_serves_no_other_tier_and_a_whole_one_serves_the_triggers(lingering):
    scenario(checks=[{"type": "lacks", "value": "float"}, {"type": "contains", "value": GOOD}])
    assert skilljudge.run(tiers="trigger", stop_early=True, out="out").trials[0].stopped_early
    (graded,) = skilljudge.grade("out/transcripts").trials
    assert graded.partly_graded and [check.status for check in graded.checks] == ["pass", *["skipped"] * 3]

    (whole,) = skilljudge.run(out="out").trials
    assert (whole.status, whole.stopped_early, len(lingering.launches)) == ("pass", False, 2)
    assert skilljudge.run(tiers="trigger", stop_early=True, out="out").exit_code == 0 and len(lingering.launches) == 2


@pytest.mark.slow
def test_max_cost_is_kept_though_a_stopped_trial_states_no_cost(lingering):
    lingering.plays(skilled="hang good hang")
    run = skilljudge.run(tiers="trigger", stop_early=True, trials=6, max_cost=0.025)
    assert [(trial.stopped_early, trial.usage.cost_usd) for trial in run.trials] == [
        (True, None),
        (False, 0.01),
        (True, None),
    ]
    assert "$0.03 spent" in run.as_json()["incomplete"]
