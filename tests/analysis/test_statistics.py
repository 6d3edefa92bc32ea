"""The formulas against SciPy, and their promises against seeded simulations."""

import random
from itertools import combinations, product

import numpy
import pytest
from pytest import approx
from scipy import stats

from skilljudge.analysis.baseline import settled
from skilljudge.analysis.rates import (
    FEWEST_SCENARIOS,
    Tally,
    chance_of_trailing,
    lift,
    paired_interval,
    pass_at_k,
    pass_hat_k,
    repeats,
    suite_rate,
    t_critical,
    wilson,
)

SUITES = 2000


def tally(passed, failed, errors=0):
    return Tally.of(["pass"] * passed + ["fail"] * failed + ["error"] * errors)


def drawn(rng, rate, trials):
    return Tally.of("pass" if rng.random() < rate else "fail" for _ in range(trials))


@pytest.mark.parametrize("n", [1, 2, 5, 20, 460])
def test_wilson_agrees_with_scipy(n):
    for passed in {0, 1, n // 3, n - 1, n}:
        assert wilson(passed, n) == approx(tuple(stats.binomtest(passed, n).proportion_ci(method="wilson")))


def test_with_no_observation_the_rate_could_be_anything():
    assert wilson(0, 0) == (0, 1)
    assert tally(0, 0, 4) == Tally(0, 0, 4, open=0, rate=None, range=None, interval=None)


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 19, 100, 2001])
def test_t_agrees_with_scipy(degrees):
    assert t_critical(degrees) == approx(stats.t.ppf(0.975, degrees))


def test_paired_interval_is_scipys_t_interval_after_the_added_doubt():
    differences = [1, 2 / 3, 0, 0, -1 / 3, 1, 0.5, 0.2]
    values, weights = [*differences, 1, -1, 0], [1] * len(differences) + [0.5, 0.5, 1]
    centre = numpy.average(values, weights=weights)
    error = numpy.sqrt(numpy.cov(values, aweights=weights, ddof=0) / sum(weights))
    assert paired_interval(differences) == approx(stats.t.interval(0.95, len(differences) - 1, centre, error))


def test_one_pair_is_fishers_exact_test():
    for a, b, c, d in product(range(5), repeat=4):
        expected = stats.fisher_exact([[a, b], [c, d]], alternative="less").pvalue
        assert chance_of_trailing([(tally(a, b), tally(c, d))]) == approx(expected)


def test_single_trials_in_many_scenarios_are_the_sign_test():
    lost, won, tied = (tally(0, 1), tally(1, 0)), (tally(1, 0), tally(0, 1)), (tally(1, 0), tally(1, 0))
    expected = stats.binomtest(2, 11, alternative="less").pvalue
    assert chance_of_trailing([lost] * 9 + [won] * 2 + [tied] * 30) == approx(expected)


def test_pass_at_k_and_pass_hat_k_agree_with_scipy_and_with_counting():
    draws = list(combinations([True] * 3 + [False] * 4, 2))
    assert pass_at_k(3, 7, 2) == approx(stats.hypergeom.sf(0, 7, 3, 2)) == sum(map(any, draws)) / len(draws)
    assert pass_hat_k(3, 7, 2) == approx(stats.hypergeom.pmf(2, 7, 3, 2)) == sum(map(all, draws)) / len(draws)


def test_repeats_leave_out_a_scenario_that_errors_cut_short():
    found = repeats([tally(3, 0), tally(1, 2), tally(1, 0, 2)])
    assert (found.k, found.scenarios, found.pass_at_k, found.pass_hat_k) == (3, 2, 1, 0.5)
    assert repeats([tally(1, 0), tally(3, 0)]) is None


# Each draws one scenario's true rates with and without the skill, and comes with the mean of their difference.
WORLDS = {
    "an even effect": (lambda rng: (rate := rng.uniform(0.3, 1), rate - 0.3), 0.3),
    "unrelated rates": (lambda rng: (rng.betavariate(2, 1), rng.betavariate(1, 2)), 1 / 3),
    "all or nothing": (lambda rng: (float(rng.random() < 0.8), float(rng.random() < 0.3)), 0.5),
    "a rare effect": (lambda rng: (float(rng.random() < 0.08), 0.0), 0.08),
    "nearly always": (lambda rng: (0.97, 0.03), 0.94),
    "harm": (lambda rng: (rng.uniform(0.2, 0.8), 0.9), -0.4),
}


@pytest.mark.parametrize("trials", [1, 5])
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.slow
def test_lift_interval_covers_the_truth_on_suites_of_twenty(world, trials):
    rng, (rates, truth) = random.Random(f"{world}{trials}"), WORLDS[world]
    covered = 0
    for _ in range(SUITES):
        found = lift(tuple(drawn(rng, rate, trials) for rate in rates(rng)) for _ in range(20))
        covered += found.interval.low <= truth <= found.interval.high
    print(f"covered {covered / SUITES:.3f}")
    assert covered / SUITES >= 0.93


@pytest.mark.parametrize(("scenarios", "trials"), [(5, 1), (8, 3), (20, 1), (20, 5), (60, 1)])
@pytest.mark.parametrize("shape", [0.3, 50], ids=["easy and hard scenarios", "coin tosses"])
@pytest.mark.slow
def test_identical_arms_are_seldom_called_different(scenarios, trials, shape):
    rng = random.Random(f"{scenarios}{trials}{shape}")
    different = 0
    for _ in range(SUITES):
        rates = [rng.betavariate(shape, shape) for _ in range(scenarios)]
        different += lift((drawn(rng, rate, trials), drawn(rng, rate, trials)) for rate in rates).effect != "undecided"
    print(f"different {different / SUITES:.3f}")
    assert different / SUITES <= 0.06


def test_a_real_effect_is_found():
    rng = random.Random(3)
    effects = [lift((drawn(rng, 0.75, 3), drawn(rng, 0.35, 3)) for _ in range(20)).effect for _ in range(300)]
    assert effects.count("helps") / len(effects) > 0.9


def test_repeats_of_one_scenario_are_not_pooled_as_independent():
    assert lift([(tally(500, 0), tally(0, 500))]).effect == "undecided"
    assert suite_rate([tally(90, 0), tally(0, 10)]).rate == 0.5


def test_fewest_scenarios_is_where_a_perfect_skill_first_shows():
    perfect = (tally(3, 0), tally(0, 3))
    assert lift([perfect] * (FEWEST_SCENARIOS - 1)).effect == "undecided"
    assert lift([perfect] * FEWEST_SCENARIOS).effect == "helps"


def test_normalized_gain_is_the_share_of_failures_removed():
    assert lift([(tally(4, 1), tally(3, 2))] * 6).normalized_gain == approx(0.5)
    assert lift([(tally(1, 1), tally(2, 0))] * 6).normalized_gain is None


def test_stopping_rule_is_wrong_one_and_a_half_times_in_a_hundred_after_under_five_trials():
    rng, runs = random.Random(7), 100_000
    wrong = spent = 0
    for _ in range(runs):
        counts = [0, 0]
        while not settled(*counts):
            counts[rng.random() >= 0.2] += 1
        wrong += counts[0] > counts[1]
        spent += sum(counts)
    print(f"wrong {wrong / runs:.4f} after {spent / runs:.2f}")
    assert wrong / runs == approx(0.015, abs=0.0015)
    assert spent / runs == approx(4.8, abs=0.1)
    as_reliable = (n for n in range(1, 30, 2) if stats.binom.sf(n // 2, n, 0.2) <= wrong / runs)
    assert next(as_reliable) == 11
