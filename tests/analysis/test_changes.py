"""Seeded simulations of the comparison's stopping rule, over suites of 20 scenarios with one check each."""

import random
from functools import cache
from statistics import fmean

import pytest
from scipy.stats import binom

from skilljudge.analysis.changes import FIRST_PAIRS, MOST_PAIRS, compare, verdict_on
from skilljudge.core.results.records import CheckResult, TrialResult, trial_status

SCENARIOS, RUNS = 20, 300
decide = cache(lambda pairs: verdict_on(pairs, SCENARIOS))


def settle(dice, now, before, stored):
    """The verdict and the launches of one scenario. `stored` holds the previous arm's trials, and grows."""
    pairs, launches = (), 0
    while len(pairs) < FIRST_PAIRS or (decide(pairs) == "undecided" and len(pairs) < MOST_PAIRS):
        if len(stored) == len(pairs):
            stored.append(dice.random() < before)
            launches += 1
        pairs += ((dice.random() < now, stored[len(pairs)]),)
        launches += 1
    return decide(pairs), launches


def simulate(rates, fallen=None, earlier_runs=0):
    """The share of runs that call the first scenario worse, or with no fall any; and the launches of a run."""
    dice, alarms, launches = random.Random(7), [], []
    for _ in range(RUNS):
        stored = [[] for _ in rates]
        for _ in range(earlier_runs + 1):
            now = [rates[0] if fallen is None else fallen, *rates[1:]]
            results = [settle(dice, *each) for each in zip(now, rates, stored, strict=True)]
        alarms.append("worse" in [verdict for verdict, _ in (results if fallen is None else results[:1])])
        launches.append(sum(count for _, count in results))
    return fmean(alarms), fmean(launches)


def smallest_fixed_design(rate, comparisons=SCENARIOS):
    """Its launches, if it is told the suite's pass rate and sets the best bar for the drop in passes."""

    def reaches(trials, before, now, bar):
        return sum(binom.pmf(k, trials, before) * binom.cdf(k - bar, trials, now) for k in range(trials + 1))

    for trials in range(1, 30):
        bar = next(bar for bar in range(1, 31) if 1 - (1 - reaches(trials, rate, rate, bar)) ** comparisons <= 0.05)
        if reaches(trials, 0.9, 0.1, bar) >= 0.9:
            return 2 * trials * comparisons
    raise AssertionError("no fixed design does as well")


@pytest.mark.parametrize("rates", [[0.9] * 20, [0.5] * 20, [1, 0.95, 0.9, 0.9, 0.8, 0.7, 0.5, 0.3, 0.1, 0] * 2])
def test_identical_versions_are_seldom_called_worse(rates):
    assert simulate(rates)[0] <= 0.05


def test_a_break_is_caught_with_half_the_trials_of_a_fixed_design_and_half_again_once_stored():
    caught, launches = simulate([0.9] * 20, fallen=0.1)
    caught_again, launches_again = simulate([0.9] * 20, fallen=0.1, earlier_runs=1)
    assert min(caught, caught_again) >= 0.9
    assert launches <= smallest_fixed_design(0.9) / 2
    assert launches_again <= 0.6 * launches


def trials(arm, statuses):
    made = []
    for number, status in enumerate(statuses.split(), 1):
        checks = (CheckResult(id="b1", tier="behavior", text="Rounds", status=status.replace("crash", "error")),)
        fields = {"scenario": "a", "agent": "x", "ending": "completed", "reason": "crashed" * (status == "crash")}
        made.append(
            TrialResult(
                key=f"{arm}{number}", arm=arm, trial=number, checks=checks, status=trial_status(checks), **fields
            )
        )
    return made


@pytest.mark.parametrize(
    ("now", "before", "verdict", "may_be_worse", "wants_trials"),
    [
        ("pass pass", "pass pass", "same", False, False),
        ("fail fail", "fail fail", "same", False, False),
        ("fail fail", "pass pass", "undecided", True, True),
        ("fail fail fail", "pass pass pass", "worse", False, False),
        ("pass pass pass", "fail fail fail", "better", False, False),
        ("pass pass", "fail fail", "undecided", False, True),
        ("unverified unverified unverified", "pass pass pass", "undecided", True, False),
        ("unverified unverified", "unverified unverified", "undecided", True, False),
        ("crash crash crash", "pass pass pass", "undecided", True, False),
        ("crash pass pass", "pass pass pass", "same", False, False),
    ],
)
def test_only_what_was_measured_settles_a_check(now, before, verdict, may_be_worse, wants_trials):
    (change,) = compare(trials("skilled", now) + trials("previous", before), "previous", 1)
    assert (change.verdict, change.may_be_worse, change.wants_trials) == (verdict, may_be_worse, wants_trials)
