"""Pass rates, their 95% intervals, and the differences between them. An error is in no rate, and is counted beside it.

SciPy would add a second to every command, so the formulas are here, and tests hold them to it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import atan, comb, cos, fsum, pi, sin, sqrt
from typing import Literal, NamedTuple, Self

CONFIDENCE = 0.95
RARE = 0.025  # in one direction, so 5% in either
FEWEST_SCENARIOS = 5  # with fewer, a lift's interval holds zero even if the skills turn every failure into a pass
_Z = 1.959963984540054

Effect = Literal["helps", "hurts", "undecided"]


class Interval(NamedTuple):
    low: float
    high: float


def wilson(successes: float, n: int) -> Interval:
    """The Wilson score interval of a rate. With no observations, the rate could be anything."""
    if n == 0:
        return Interval(0.0, 1.0)
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * sqrt(successes * (n - successes) / n + _Z**2 / 4) / (n + _Z**2)
    # Rounding must not leave the observed rate outside its own interval.
    low = 0.0 if successes == 0 else centre - reach
    high = 1.0 if successes == n else centre + reach
    return Interval(low, high)


def paired_interval(differences: Sequence[float]) -> Interval:
    """An interval for the mean of differences between two rates, one difference for each scenario.

    A plain t interval has no width when all the differences are equal, as they often are in a small suite. So two
    scenarios' worth of doubt is added first (Agresti and Min): half a win, half a loss and one tie.
    """
    n = len(differences)
    if n < 2:
        return Interval(-1.0, 1.0)
    total = fsum(differences)
    centre = total / (n + 2)
    spread = fsum(d * d for d in differences) + 1 - total * centre
    reach = t_critical(n - 1) * sqrt(spread) / (n + 2)
    return Interval(max(-1.0, centre - reach), min(1.0, centre + reach))


@cache
def t_critical(degrees: int) -> float:
    """The value within plus or minus which Student's t lies 95% of the time."""
    low, high = _Z, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        if _t_within(middle, degrees) < CONFIDENCE:
            low = middle
        else:
            high = middle
    return high


def _t_within(t: float, degrees: int) -> float:
    """P(|T| < t), which is a finite series for whole degrees of freedom."""
    angle = atan(t / sqrt(degrees))
    odd, cosine = degrees % 2, cos(angle)
    term, series = cosine if odd else 1.0, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * series) if odd else sin(angle) * series


@dataclass(frozen=True, slots=True)
class Tally:
    """How some trials, or one check across them, came out."""

    passed: int
    failed: int
    errors: int
    rate: float | None
    interval: Interval | None

    @classmethod
    def of(cls, statuses: Iterable[str]) -> Self:
        """`unverified` counts as an error, and `skipped` as nothing."""
        seen = list(statuses)
        passed, failed = seen.count("pass"), seen.count("fail")
        errors = len(seen) - passed - failed - seen.count("skipped")
        if measured := passed + failed:
            return cls(passed, failed, errors, passed / measured, wilson(passed, measured))
        return cls(0, 0, errors, None, None)

    @property
    def measured(self) -> int:
        return self.passed + self.failed

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errors


NO_TRIALS = Tally.of(())


class Pair(NamedTuple):
    """One scenario in the arm under test and in another, on the checks that both could pass."""

    skilled: Tally = NO_TRIALS
    other: Tally = NO_TRIALS


@dataclass(frozen=True, slots=True)
class SuiteRate:
    """The mean of scenarios' pass rates. Repeats are not independent, so its interval counts each scenario once."""

    rate: float
    interval: Interval
    scenarios: int


@dataclass(frozen=True, slots=True)
class Repeats:
    """The chances that one of `k` trials of a scenario passes, and that all of them do."""

    k: int
    pass_at_k: float
    pass_hat_k: float
    scenarios: int


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known."""
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def suite_rate(scenarios: Iterable[Tally]) -> SuiteRate | None:
    rates = [tally.rate for tally in scenarios if tally.rate is not None]
    if not rates:
        return None
    return SuiteRate(fsum(rates) / len(rates), wilson(fsum(rates), len(rates)), len(rates))


def pass_at_k(passed: int, n: int, k: int) -> float:
    """The chance that at least one of `k` trials, drawn from these `n`, passed."""
    return 1 - comb(n - passed, k) / comb(n, k)


def pass_hat_k(passed: int, n: int, k: int) -> float:
    """The chance that all of `k` trials, drawn from these `n`, passed."""
    return comb(passed, k) / comb(n, k)


def repeats(scenarios: Sequence[Tally]) -> Repeats | None:
    """`k` is the number of trials that every scenario was given. One that errors left short of it is left out."""
    k = min((tally.total for tally in scenarios), default=0)
    enough = [tally for tally in scenarios if tally.measured >= k]
    if k < 2 or not enough:
        return None
    any_passes = fsum(pass_at_k(tally.passed, tally.measured, k) for tally in enough)
    all_pass = fsum(pass_hat_k(tally.passed, tally.measured, k) for tally in enough)
    return Repeats(k, any_passes / len(enough), all_pass / len(enough), len(enough))


def chance_of_trailing(pairs: Iterable[tuple[Tally, Tally]]) -> float:
    """The chance that the first side would pass no more often than it did, if the sides were alike in each pair.

    For one pair this is Fisher's exact test, one-sided. For several it is the same test stratified by scenario, so
    an easy scenario is never set against a hard one.
    """
    chances, surplus = [1.0], 0  # of each number of passes above the fewest possible
    for first, second in pairs:
        passes = first.passed + second.passed
        fewest, most = max(0, passes - second.measured), min(passes, first.measured)
        ways = comb(first.measured + second.measured, passes)
        spread = [0.0] * (len(chances) + most - fewest)
        for step, own in enumerate(range(fewest, most + 1)):
            share = comb(first.measured, own) * comb(second.measured, passes - own) / ways
            for so_far, chance in enumerate(chances):
                spread[so_far + step] += chance * share
        chances, surplus = spread, surplus + first.passed - fewest
    return min(1.0, fsum(chances[: surplus + 1]))


@dataclass(frozen=True, slots=True)
class Lift:
    """The arm under test less another, over the scenarios that were measured in both."""

    scenarios: int
    skilled: SuiteRate
    baseline: SuiteRate  # the other arm, whatever its name
    lift: float
    interval: Interval
    normalized_gain: float | None  # the share of the baseline's failures that the skills remove
    normalized_gain_interval: Interval | None
    effect: Effect
    errors: int  # trials of either arm that were left out


def lift(scenarios: Iterable[tuple[Tally, Tally]]) -> Lift | None:
    """From each scenario's pair of arms. None if no scenario was measured in both arms."""
    given = list(scenarios)
    pairs = [(skilled, baseline) for skilled, baseline in given if skilled.measured and baseline.measured]
    skilled, baseline = suite_rate(pair[0] for pair in pairs), suite_rate(pair[1] for pair in pairs)
    if skilled is None or baseline is None:
        return None
    interval = paired_interval([a.passed / a.measured - b.passed / b.measured for a, b in pairs])
    difference, room = skilled.rate - baseline.rate, 1 - baseline.rate
    return Lift(
        scenarios=len(pairs),
        skilled=skilled,
        baseline=baseline,
        lift=difference,
        interval=interval,
        normalized_gain=difference / room if room else None,
        normalized_gain_interval=Interval(interval.low / room, min(1.0, interval.high / room)) if room else None,
        effect=_effect(interval),
        errors=sum(a.errors + b.errors for a, b in given),
    )


def _effect(interval: Interval) -> Effect:
    if interval.low > 0:
        return "helps"
    return "hurts" if interval.high < 0 else "undecided"
