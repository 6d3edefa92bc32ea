"""Seeded simulations of the search, on a skill of twelve parts."""

import asyncio
import random
from functools import cache
from statistics import fmean

import pytest

from skilljudge.analysis.ablation import Findings, differs, missable_drops, search
from skilljudge.analysis.changes import FIRST_PAIRS, MOST_PAIRS, Change, verdict_on
from tests.analysis.test_changes import smallest_fixed_design

PARTS, RUNS = 12, 200
decide = cache(verdict_on)


class World:
    """The first scenario passes at `rate(removed)`, and the others at 0.9. It counts the trials."""

    def __init__(self, dice, scenarios, rate):
        self.dice, self.rate, self.trials = dice, rate, {}
        self.order = dice.sample(range(scenarios), scenarios)

    def trial(self, scenario, removed, number):
        rate = self.rate(set(removed)) if scenario == 0 else 0.9
        return self.trials.setdefault((scenario, tuple(removed), number), self.dice.random() < rate)

    def settle(self, scenario, removed, comparisons):
        pairs = ()
        while len(pairs) < FIRST_PAIRS or (decide(pairs, comparisons) == "undecided" and len(pairs) < MOST_PAIRS):
            pairs += ((self.trial(scenario, (), len(pairs)), self.trial(scenario, removed, len(pairs))),)
        passes = map(sum, zip(*pairs, strict=True))
        return Change("cut", scenario, "x", "r1", "", decide(pairs, comparisons), len(pairs), *passes, 0, False, False)

    async def look(self, removed, comparisons, focus=None):
        if focus:
            self.order.sort(key=lambda scenario: scenario != focus.scenario)
        changes = []
        for scenario in self.order[:1] if focus else self.order:
            changes.append(self.settle(scenario, removed, comparisons))
            if differs(changes[-1]):
                break
        return changes


def simulate(scenarios, rate, runs=RUNS):
    """For each run: the parts in a random order, the findings, and the trials."""

    async def all_runs():
        dice, results = random.Random(3), []
        for _ in range(runs):
            parts, found = dice.sample(range(PARTS), PARTS), Findings()
            world = World(dice, scenarios, lambda removed: rate([part in removed for part in parts]))  # noqa: B023
            await search(PARTS, scenarios, world.look, found)
            results.append(([found.verdicts[part] for part in parts], found, len(world.trials)))
        return results

    return asyncio.run(all_runs())


@pytest.mark.parametrize("scenarios", [1, 5, 20])
def test_the_one_needed_part_is_found_in_half_the_trials_of_leaving_each_out(scenarios):
    results = simulate(scenarios, lambda gone: 0.1 if gone[0] else 0.9)
    each_arm = smallest_fixed_design(0.9, PARTS * scenarios) / (2 * PARTS * scenarios)
    assert fmean(verdicts[0] == "needed" for verdicts, _, _ in results) >= 0.9
    assert fmean(bool({"needed", "harmful"} & set(verdicts[1:])) for verdicts, _, _ in results) <= 0.05
    assert fmean(trials for _, _, trials in results) <= (PARTS + 1) * each_arm * scenarios / 2


def test_parts_that_do_nothing_are_seldom_named():
    results = simulate(5, lambda gone: 0.6)
    assert fmean(bool({"needed", "harmful"} & set(verdicts)) for verdicts, _, _ in results) <= 0.05


def test_a_harmful_part_is_told_from_a_needed_one():
    ((verdicts, _, _),) = simulate(1, lambda gone: float(gone[0]), runs=1)
    assert verdicts == ["harmful", *["no_effect_seen"] * 11]


def test_two_parts_that_say_the_same_are_not_both_called_spare():
    for verdicts, _, _ in simulate(1, lambda gone: float(not (gone[0] and gone[1])), runs=10):
        assert sorted(verdicts[:2]) == ["no_effect_seen", "undecided"]


def test_more_scenarios_leave_a_smaller_drop_to_be_missed():
    def missed(scenarios):
        return missable_drops(
            [Change("cut", n, "x", "r1", "", "same", 2, 2, 2, 0, False, False) for n in range(scenarios)]
        )

    assert missed(20)[0] < 0.1 < 0.6 < missed(1)[0] and missed(20)[1] == pytest.approx(0.776, abs=0.001)
