import pytest
from pytest import approx

from skilljudge.analysis.scores import Reward, reward, skill_use, skill_use_score
from tests.support.graded import arms, check, trial, trigger


@pytest.mark.parametrize(
    ("facets", "score"),
    [
        ((1, 0.5, 1), 0.65),
        ((0.5, 1, 0), 0.35),
        ((0, 1, 1), 0),
        ((1, 0.5, None), 0.5),
        ((1, None, 0.25), 0.25),
        ((None, 1, 0), 0.7),
        ((1, None, None), 1),
        ((None, None, None), None),
    ],
)
def test_skill_use_is_reweighted_where_a_facet_has_no_checks(facets, score):
    assert skill_use_score(*facets) == approx(score)


def faceted(loaded, steps, boundary):
    checks = [check(status, f"c{n}", facet="compliance") for n, status in enumerate(steps)]
    return trial("a", "skilled", trigger(loaded), *checks, check(boundary, "x", facet="boundary"))


def test_each_trial_is_scored_before_the_mean_and_errors_stand_beside_it():
    found = skill_use([faceted("P", "PF", "P"), faceted("F", "PP", "P"), faceted("P", "PE", "F")])
    assert (found.score, found.trigger, found.compliance, found.boundary) == (approx(0.325), 0.5, 0.75, 1)
    assert (found.trials, found.errors) == (2, 1)


def test_neither_score_is_shown_for_an_ordinary_suite():
    assert skill_use(arms("a", "PF")) is None
    assert reward(arms("a", "PF")) is None


def verified(status, **fields):
    return trial("a", "skilled", check(status, "verifier", tier="machine", **fields))


def test_mean_reward_is_given_with_errors_left_out_and_as_zero():
    trials = [verified("P", details={"reward": 1}), verified("F", details={"reward": 0.5}), verified("E")]
    assert reward([*trials, verified("S", skip="not_asked")]) == Reward(75, 50, 2, 1)
    assert reward([verified("E")]) == Reward(None, 0, 0, 1)
