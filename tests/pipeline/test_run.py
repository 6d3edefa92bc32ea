import json
import subprocess
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put, put_skill
from tests.support.judges import error, response_to
from tests.support.streams import load, say
from tests.support.suite import GOOD, Replaying, fair_judge, scenario


def test_a_run_launches_once_and_keeps_the_transcript(agent):
    run = skilljudge.run("money/round")
    (trial,) = run.trials
    assert (trial.status, trial.scripted, run.exit_code, agent.launches) == ("pass", True, 0, ["skilled"])
    assert Path(trial.transcript).read_text() == (agent.folder / "good.jsonl").read_text()
    assert Path(".skilljudge/.gitignore").read_text() == "*\n"


def test_a_runs_own_folder_grades_the_same_and_asks_nothing(agent, judge):
    run = skilljudge.run(baseline=True, trials=1)
    asked = len(judge.requests)
    again = skilljudge.grade(run.folder)
    assert [(t.scenario, t.arm, t.agent, t.checks) for t in again.trials] == [
        (t.scenario, t.arm, t.agent, t.checks) for t in run.trials
    ]
    assert len(judge.requests) == asked


def test_agents_make_a_matrix(agent):
    run = skilljudge.run(agent=["replay:a/b", "replay:a_b"], trials=2)
    assert [(t.agent, t.trial) for t in run.trials] == [(a, n) for a in ("replay:a/b", "replay:a_b") for n in (1, 2)]
    assert len({trial.transcript for trial in run.trials}) == 4


def test_a_dry_run_prints_the_plan_and_spends_nothing(agent, judge, cli):
    scenario("money/off-topic", skills=[], negative=True)
    plan = json.loads(cli("run", "--baseline", "--dry-run", "--json").stdout)
    assert (plan["launches"], plan["judge_calls"], plan["exempt"]) == (9, 9, ["money/off-topic"])
    assert "9 to launch" in cli("run", "--baseline", "--dry-run").stdout
    assert (agent.launches, judge.requests) == ([], [])


def test_nothing_is_launched_while_the_judge_has_no_key(agent, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(skilljudge.InputError, match="OPENAI_API_KEY"):
        skilljudge.run()
    assert agent.launches == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"skills": ["mony"]}, 'Did you mean "money"'), ({"files": ["gone.csv"]}, "does not exist")],
)
def test_a_scenario_that_cannot_work_is_an_error_and_the_rest_run(agent, keys, cause):
    scenario("money/unusable", **keys)
    run = skilljudge.run()
    assert ([trial.status for trial in run.trials], run.exit_code) == (["pass", "error"], 3)
    assert cause in run.trials[1].reason and agent.launches == ["skilled"]
    with pytest.raises(skilljudge.InputError, match=cause):
        skilljudge.run("money/unusable")


def test_a_refused_judge_key_launches_no_more_and_loses_no_transcript(agent, judge):
    answer, judge.answer = judge.answer, lambda asked: error(401)
    run = skilljudge.run(trials=40, jobs=1, out="out")
    assert run.exit_code == 3 and len(agent.launches) < 40
    judge.answer = answer
    assert skilljudge.run(trials=40, out="out").exit_code == 0
    assert len(agent.launches) == 40


@pytest.mark.parametrize(
    ("queue", "limit", "launched"),
    [("good", 15, 3), ("good bad good", 15, 5), ("good crash good", 15, 4), ("good bad " * 9, 6, 6), ("crash", 15, 3)],
)
def test_trials_go_on_until_one_side_leads_by_three(agent, queue, limit, launched):
    agent.plays(skilled=queue)
    assert len(skilljudge.run(until_settled=True, max_trials=limit, jobs=1).trials) == launched
    assert len(agent.launches) == launched


def test_no_trial_starts_once_the_money_is_spent(agent):
    run = skilljudge.run(trials=10, max_cost=0.025, tiers="trigger")
    assert (len(agent.launches), run.exit_code) == (3, 3)
    assert "--max-cost" in run.as_json()["incomplete"]


def test_an_unknown_cost_is_not_taken_for_zero(agent):
    path = agent.stream("good", load("money"), say(GOOD))
    path.write_text(path.read_text().replace('"total_cost_usd": 0.01, ', ""))
    run = skilljudge.run(trials=10, max_cost=5, tiers="trigger")
    assert len(agent.launches) == 1 and "unknown" in run.as_json()["incomplete"]


def test_a_judges_unknown_cost_is_not_taken_for_zero_but_its_saved_verdicts_are_free(agent):
    run = skilljudge.run(trials=4, max_cost=5)
    assert len(agent.launches) == 1 and "cost of the judge is unknown" in run.as_json()["incomplete"]
    assert skilljudge.run(trials=4, max_cost=5).exit_code == 0
    assert skilljudge.run(trials=4, max_cost=5, judge="openai:openai/gpt-5.5").exit_code == 0
    assert skilljudge.run(trials=4, max_cost=5, judge=["openai:gpt-5.5", "openai:other"]).exit_code == 3


@pytest.mark.parametrize(("model", "warns"), [("other", True), ("gpt-5.5", False)])
def test_a_plan_says_that_a_limit_cannot_be_kept_with_an_unpriced_judge(cli, agent, model, warns):
    planned = cli("run", "--dry-run", "--max-cost", "5", "--judge", f"openai:{model}")
    assert (f'[prices."{model}"]' in planned.stderr) == warns


def test_a_judge_that_states_no_use_is_not_free(agent, judge):
    def silent(asked):
        response = response_to(asked, fair_judge(asked))
        del response.body["usage"]
        return response

    judge.answer = silent
    run = skilljudge.run(trials=4, max_cost=5, judge="openai:gpt-5.5")
    assert len(agent.launches) == 1 and "cost of the judge is unknown" in run.as_json()["incomplete"]


def rate_limited_agent():
    scenario()
    agent = Replaying("rate_limit_waits = [0, 0]")
    path = agent.stream("limited", ending="error")
    path.write_text(path.read_text().replace("Failed to authenticate. API Error: 401", "API Error: 429 rate limit"))
    return agent


def test_a_rate_limited_trial_is_tried_again(judge):
    rate_limited_agent().plays(skilled="limited limited good")
    (trial,) = skilljudge.run().trials
    assert (trial.status, trial.retries) == ("pass", 2)


def test_a_lasting_rate_limit_stops_the_run_for_later(judge):
    agent = rate_limited_agent()
    agent.plays(skilled="limited")
    run = skilljudge.run(trials=3, jobs=1, out="out")
    assert ([trial.status for trial in run.trials], run.exit_code, len(agent.launches)) == (["error"], 3, 3)
    agent.plays(skilled="good")
    assert [trial.status for trial in skilljudge.run(trials=3, out="out").trials] == ["pass"] * 3


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True)


def test_changed_runs_only_what_a_change_touches(agent):
    put_skill(Path("skills"), "dates")
    put(Path("data.csv"), "1")
    scenario("dates/parse", skills=["dates"])
    scenario("dates/fixture", skills=["dates"], files=["data.csv"])
    scenario("off-topic", skills=[], negative=True)
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Start")

    def touched():
        found = [trial.scenario for trial in skilljudge.run(changed="HEAD", tiers="trigger").trials]
        git("add", "."), git("commit", "-qm", "More")
        return found

    with pytest.raises(skilljudge.InputError, match="nothing to do"):
        touched()
    put(Path("skills/money/new.md"), "More rules.")
    assert touched() == ["money/round", "off-topic"]
    put(Path("data.csv"), "2")
    assert touched() == ["dates/fixture"]
    scenario("dates/parse", skills=["dates"], query="Parse this.")
    assert touched() == ["dates/parse"]
    with pytest.raises(skilljudge.InputError, match='no "--output=x"'):
        skilljudge.run(changed="--output=x")
