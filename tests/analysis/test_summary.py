import json
import subprocess
import sys

from pytest import approx

from skilljudge.analysis.scores import Mixup
from skilljudge.analysis.summary import leaderboard, summarize
from skilljudge.core.events import Usage
from skilljudge.core.results.records import ScenarioInfo
from tests.support.graded import arms, check, info_for, trial, trigger

CONTROL = ScenarioInfo(id="z-control", query="Hello", negative=True, exempt=True)


def summary_of(trials, *scenarios, **fields):
    return summarize(info_for(trials, *scenarios, **fields), trials)


def verdicts(summary):
    return {each["id"]: each["baseline"] for each in summary.as_json()["scenarios"]}


def codes(summary):
    return [caveat.code for caveat in summary.caveats]


def test_errors_stand_beside_every_rate_and_in_none():
    (agent,) = summary_of(arms("a", "PPEE", "FPEE") + arms("b", "EE", "FF")).agents
    assert (agent.skilled.trials.rate, agent.skilled.trials.errors) == (1, 4)
    assert (agent.arms["baseline"].trials.rate, agent.arms["baseline"].trials.errors) == (0.25, 2)
    assert (agent.lift.scenarios, agent.lift.lift, agent.lift.errors) == (1, 0.5, 6)
    assert (agent.triggers.recall.rate, agent.triggers.recall.errors) == (1, 4)


def test_skilled_only_checks_gate_the_arm_but_stay_out_of_the_lift():
    (agent,) = summary_of(arms("a", "PP", "PP", loaded=False)).agents
    assert (agent.skilled.trials.rate, agent.lift.skilled.rate, agent.lift.lift) == (0, 1, 0)


def test_an_exempt_scenario_has_no_lift_even_with_baseline_trials():
    summary = summary_of(arms(CONTROL.id, "PPP", "FFF"), CONTROL)
    assert summary.agents[0].lift is None
    assert verdicts(summary) == {CONTROL.id: "exempt"}


def test_exempt_is_said_only_of_a_run_with_a_baseline_arm():
    skilled = arms("a", "P") + arms(CONTROL.id, "P")
    assert verdicts(summary_of(skilled, CONTROL)) == {"a": None, CONTROL.id: None}
    assert verdicts(summary_of(skilled, CONTROL, baseline_trials=3)) == {"a": None, CONTROL.id: "exempt"}
    assert verdicts(summary_of([], CONTROL, command="baseline")) == {CONTROL.id: "exempt"}


def test_agents_are_never_pooled():
    trials = arms("a", "", "FFF") + arms("a", "", "PPP", agent="codex")
    trials += arms("b", "", "FFF") + arms("b", "", "FFF", agent="codex")
    summary = summary_of(trials)
    assert verdicts(summary) == {"a": "undecided", "b": "discriminates"}
    beside = {each["agent"]: each["baseline"] for each in summary.as_json()["scenarios"][0]["agents"]}
    assert beside == {"claude": "discriminates", "codex": "saturated"}


def test_arms_of_different_agents_give_no_lift_and_say_why():
    summary = summary_of(arms("a", "P") + arms("a", "", "F", agent="unknown"))
    assert [agent.lift for agent in summary.agents] == [None, None]
    assert codes(summary) == ["arms_differ"]


def test_an_unpaired_transcript_is_an_error_in_the_totals():
    summary = summary_of([*arms("a", "P"), trial(None, "skilled", reason="pairs with no scenario")])
    assert (summary.totals["skilled"].passed, summary.totals["skilled"].errors) == (1, 1)
    assert list(verdicts(summary)) == ["a"]


def test_triggers_say_which_skill_loaded_in_place_of_which():
    def loading(scenario, status, *names, number=1):
        return trial(scenario, "skilled", trigger(status), skills_loaded=names, number=number)

    trials = [
        loading("a", "P", "plugin:pay", "built-in"),
        loading("a", "P", "pay-folder", number=2),
        loading("b", "F", "swap"),
        loading("c", "F"),
        loading("d", "S"),
        loading(CONTROL.id, "F", "pay"),
    ]
    found = summary_of(trials, CONTROL, suite_skills=("pay", "pay-folder", "swap")).agents[0].triggers
    assert (found.recall.passed, found.recall.failed) == (2, 2)
    assert (found.precision.passed, found.precision.failed) == (2, 2)
    assert found.mixups == (Mixup("pay", "swap", 1), Mixup(None, "pay", 1))


def test_no_trigger_in_a_whole_run_is_suspect():
    unloaded = arms("a", "FF", loaded=False)
    assert codes(summary_of(unloaded)) == ["no_trigger_seen"]
    assert codes(summary_of(unloaded + arms("b", "P"))) == []
    assert codes(summary_of(arms("a", "EE"))) == []


def test_a_suite_too_small_to_show_a_difference_says_so():
    def suite(size, baseline):
        return summary_of([each for n in range(size) for each in arms(f"s{n}", "PPP", baseline)])

    assert "at least 5 scenarios" in suite(4, "FFF").caveats[0].text
    assert "less than about" in suite(8, "PPP").caveats[0].text
    assert not suite(5, "FFF").caveats


def test_unknown_cost_is_not_zero():
    priced = arms("a", "PF", usage=Usage(100, 10, 20, 0.5), seconds=4, retries=1)
    (row,) = summary_of(priced).agents[0].economics
    assert (row.cost.usd, row.usd_per_pass, row.mean_input_tokens, row.retries) == (1, 1, 100, 2)
    (row,) = summary_of(priced + arms("b", "P")).agents[0].economics
    assert (row.cost.usd, row.cost.known_usd, row.cost.unpriced, row.usd_per_pass) == (None, 1, 1, None)
    assert (row.mean_seconds, row.mean_seconds_to_first_call) == (4, None)


def test_a_broken_trial_costs_money_but_does_not_shorten_the_mean():
    whole = arms("a", "P", usage=Usage(1000, 0, 0, 0.3), seconds=60, model="big")
    broken = arms("b", "E", usage=Usage(10, 0, 0, 0.1), seconds=1, ending="error")
    (row,) = summary_of(whole + broken).agents[0].economics
    assert (row.model, row.mean_seconds, row.usd_per_pass) == ("big", 60, approx(0.4))


def test_leaderboard_ranks_agent_model_and_version_apart():
    trials = arms("x/a", "", "FF", model="big") + arms("y/b", "", "FF", model="big")
    trials += arms("x/a", "PP", model="big", skills_version="new") + arms(
        "y/b", "PF", model="big", skills_version="new"
    )
    trials += arms("x/a", "FF", model="big", skills_version="old") + arms("x/a", "EE", agent="codex")
    entries = leaderboard(info_for(trials), trials)
    assert [(e.summary.agent, e.skills_version, e.score and e.score.rate) for e in entries] == [
        ("claude", "new", 0.75),
        ("claude", "old", 0),
        ("codex", None, None),
    ]
    assert {name: rate.rate for name, rate in entries[0].categories.items()} == {"x": 1, "y": 0.5}
    assert entries[0].summary.lift.lift == 0.75
    assert "mixed" in codes(summary_of(trials))


def test_json_is_plain_and_says_what_is_scripted_or_provisional():
    trials = [trial("a", "skilled", check("P", screening=True), scripted=True)]
    document = json.loads(json.dumps(summary_of(trials, incomplete="Ctrl-C").as_json(), allow_nan=False))
    assert (document["scripted"], document["provisional"], document["incomplete"]) == (True, True, "Ctrl-C")
    assert document["totals"]["skilled"]["interval"] == {"low": approx(0.2065, abs=1e-4), "high": 1}


def test_the_summary_imports_nothing_heavy():
    code = "import sys, skilljudge.reports.terminal; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "skilljudge.analysis.summary" in loaded
    assert not loaded & {"numpy", "scipy", "jinja2", "anthropic", "openai"}
