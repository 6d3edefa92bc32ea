import random
from collections import Counter

import pytest

from skilljudge.analysis.gates import compare, exit_code, fail_under, more_trials, regression_gate
from skilljudge.analysis.summary import summarize
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import ScenarioInfo
from tests.support.graded import arms, check, info_for, trial


def suite(*letters, **fields):
    return [each for n, own in enumerate(letters) for each in arms(f"s{n:02}", own, **fields)]


def compared(before, after, *scenarios):
    return compare(info_for(after, *scenarios), after, info_for(before), before)


def against(before, after, incomplete=None):
    return regression_gate(compared(before, after), incomplete)


@pytest.mark.parametrize(
    ("letters", "floor", "code"),
    [("PPPPF", 0.8, 0), ("PPPPF", 0.81, 1), ("PPPPE", 0.8, 0), ("PPEEE", 0.8, 3), ("EEE", 0, 3), ("PFFEE", 0.5, 1)],
)
def test_the_floor_is_undecided_while_errors_could_sink_the_rate(letters, floor, code):
    trials = arms("a", letters, "FFFF")
    assert exit_code([fail_under(summarize(info_for(trials), trials), floor)]) == code


def test_every_agent_must_meet_the_floor():
    trials = arms("a", "P" * 9) + arms("a", "F", agent="codex")
    gate = fail_under(summarize(info_for(trials), trials), 0.5)
    assert (gate.status, gate.reason) == ("fail", "codex passed 0 of 1 trials (0%), under the floor of 50%.")


def test_a_run_that_stopped_early_or_has_no_skilled_arm_passes_no_gate():
    trials, baseline = arms("a", "PPP"), arms("a", "", "PPP")
    assert fail_under(summarize(info_for(trials, incomplete="bad key"), trials), 0.5).status == "error"
    assert fail_under(summarize(info_for(baseline), baseline), 0.5).status == "error"
    assert against(trials, trials, "bad key").status == "error"


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (["P"] * 20, ["P"] * 19 + ["F"], "pass"),
        (["PPP"] * 20, ["PPP"] * 18 + ["PPF", "PFF"], "pass"),
        (["P"] * 20, ["P"] * 12 + ["F"] * 8, "fail"),
        (["PPP"] * 2, ["FFF"] * 2, "fail"),
        (["F"] * 20, ["P"] * 20, "pass"),
        (["P" * 10] * 20, ["P" * 9 + "F"] * 8 + ["P" * 10] * 12, "pass"),
        (["P" * 10, "F" * 10], ["F" * 10, "P" * 10], "fail"),
        (["PPP"] * 8, ["EEE"] * 8, "error"),
        (["PPP"] * 8, ["PPP"] * 7 + ["EEE"], "error"),
        (["PPP"] * 8, ["PEE"] * 8, "pass"),
        (["PPP"] * 4, ["PPP"] * 3 + ["FFF"], "error"),
        (["PPP"] * 8, ["PPP"] * 7 + ["FEE"], "error"),
        (["PPP", "FFF"] * 10, ["FFF", "PPP"] * 10, "error"),
        (["P"] * 3, ["F"] * 3, "error"),
        (["PPP"] * 8, ["PPP"] * 7 + ["UUF"], "error"),
        (["PPP"] * 8, ["PPP"] * 7 + ["PPU"], "pass"),
        (["UUU"] * 8, ["FFF"] * 8, "error"),
    ],
    ids=[
        *("one flip", "a few flips", "a broad drop", "a small suite collapses", "a gain", "a trifle"),
        *("one collapse hidden by a gain", "a rate limit", "one scenario breaks", "errors are not failures"),
        *("one collapse on few trials", "a collapse among errors", "collapses hidden by gains", "a tiny suite falls"),
        *("open checks hide a collapse", "an open check hides nothing", "the earlier run was left open"),
    ],
)
def test_only_a_drop_beyond_noise_is_a_regression(before, after, status):
    assert against(suite(*before), suite(*after)).status == status


@pytest.mark.parametrize(("scenarios", "trials"), [(20, 1), (10, 3), (10, 5), (2, 20)])
@pytest.mark.slow
def test_a_run_against_its_twin_seldom_fails(scenarios, trials):
    rng, pairs = random.Random(scenarios), 500
    made = {letter: suite(*[letter * trials] * scenarios) for letter in "PF"}
    statuses = Counter()
    for _ in range(pairs):
        rates = [rng.uniform(0.2, 0.8) for _ in range(scenarios)]
        twins = ([made["PF"[rng.random() > rates[n // trials]]][n] for n in range(scenarios * trials)] for _ in "ab")
        statuses[against(*twins).status] += 1
    print(f"alarms {statuses['fail'] / pairs:.3f}, undecided {statuses['error'] / pairs:.3f}")
    assert statuses["fail"] / pairs <= 0.06
    assert statuses["error"] / pairs <= 0.2


@pytest.mark.parametrize(("scenarios", "before"), [(1, 3), (4, 3), (20, 3), (20, 2), (200, 3)])
def test_the_trials_that_are_asked_for_do_settle_a_collapse(scenarios, before):
    rest = ["P" * before] * (scenarios - 1)
    earlier = suite("P" * before, *rest)
    more = more_trials(*compared(earlier, suite("F" * before, *rest)))
    assert more.scenarios == ["s00"]
    if more.in_both_runs:
        earlier = suite("P" * more.trials, *rest)
    assert against(earlier, suite("F" * more.trials, *rest)).status == "fail"


def test_a_new_assertion_that_fails_is_not_a_drop():
    stricter = [trial(f"s{n:02}", "skilled", check("F", "b1", "Is new"), check("P", "b2")) for n in range(20)]
    assert against(suite(*["P"] * 20), stricter).status == "pass"


def test_scenarios_that_are_new_gone_or_reworded_are_left_out_by_name():
    after = suite("P", "F") + arms("new", "F")
    (found,) = compared(suite("P", "P", "P"), after, ScenarioInfo(id="s01", query="Another question"))
    assert ([each.id for each in found.scenarios], found.left_out) == (["s00"], ("new", "s01", "s02"))


def test_two_models_are_compared_when_each_run_has_one():
    (found,) = compared(suite("PPP", "PPP", agent="claude:big"), suite("FFF", "FFF", agent="claude:small"))
    assert (found.earlier_agent, found.agent, found.dropped) == ("claude:big", "claude:small", True)


def test_runs_with_nothing_in_common_cannot_be_compared():
    with pytest.raises(InputError, match="cannot be compared"):
        compared(arms("a", "P"), arms("b", "P"))
