"""Pass rates, their 95% intervals, and the differences between them. An error is in no rate, and is counted beside it.

An open check may yet pass or fail, so a rate is a range, from all of them failing to all passing. `rate` is its
low end.

SciPy would add a second to every command, so the formulas are here, and tests hold them to it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import atan, comb, cos, fsum, pi, sin, sqrt
from typing import Literal, NamedTuple

from skilljudge.core.results.records import PARTLY_GRADED

CONFIDENCE = 0.95
RARE = 0.025  # in one direction, so 5% in either
FEWEST_SCENARIOS = 5  # with fewer, a lift's interval holds zero even if the skills turn every failure into a pass
_Z = 1.959963984540054

Effect = Literal["helps", "hurts", "undecided"]


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def nearest_zero(self) -> float:
        """Of a range of differences, as much as is certain."""
        return min(max(0.0, self.low), self.high)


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
    errors: int  # neither passed nor failed
    open: int  # of those, the partly graded trials or the open checks. The rest broke.
    rate: float | None  # None unless one passed or failed
    range: Interval | None
    interval: Interval | None  # it holds however the open ones come out

    @classmethod
    def of(cls, outcomes: Iterable[str]) -> "Tally":
        """`skipped` counts as nothing."""
        seen = list(outcomes)
        passed, failed = seen.count("pass"), seen.count("fail")
        open = seen.count("unverified") + seen.count(PARTLY_GRADED)
        return counted(passed, failed, open, len(seen) - passed - failed - open - seen.count("skipped"))

    @property
    def measured(self) -> int:
        return self.passed + self.failed

    @property
    def graded(self) -> int:
        """In whole or in part."""
        return self.measured + self.open

    @property
    def broken(self) -> int:
        return self.errors - self.open

    @property
    def total(self) -> int:
        return self.measured + self.errors

    @property
    def at_worst(self) -> "Tally":
        return counted(self.passed, self.failed + self.open, 0, self.broken)

    @property
    def at_best(self) -> "Tally":
        return counted(self.passed + self.open, self.failed, 0, self.broken)


@cache
def counted(passed: int, failed: int, open: int = 0, broken: int = 0) -> Tally:
    graded = passed + failed + open
    if not graded:
        return Tally(0, 0, broken, 0, None, None, None)
    possible = Interval(passed / graded, (passed + open) / graded)
    if not passed + failed:
        return Tally(0, 0, open + broken, open, None, possible, None)
    interval = Interval(wilson(passed, graded).low, wilson(passed + open, graded).high)
    return Tally(passed, failed, open + broken, open, possible.low, possible, interval)


NO_TRIALS = Tally.of(())


class Pair(NamedTuple):
    """One scenario in the arm under test and in another, on the checks that both could pass."""

    skilled: Tally = NO_TRIALS
    other: Tally = NO_TRIALS


@dataclass(frozen=True, slots=True)
class SuiteRate:
    """The mean of scenarios' pass rates. Repeats are not independent, so its interval counts each scenario once."""

    rate: float
    range: Interval
    interval: Interval
    scenarios: int


@dataclass(frozen=True, slots=True)
class Repeats:
    """The chances that one of `k` trials of a scenario passes, and that all of them do."""

    k: int
    pass_at_k: float
    pass_hat_k: float
    scenarios: int
    pass_at_k_range: Interval
    pass_hat_k_range: Interval


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known."""
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def suite_rate(scenarios: Iterable[Tally]) -> SuiteRate | None:
    ranges = [tally.range for tally in scenarios if tally.range]
    if not ranges:
        return None
    n = len(ranges)
    low, high = map(fsum, zip(*ranges, strict=True))
    return SuiteRate(low / n, Interval(low / n, high / n), Interval(wilson(low, n).low, wilson(high, n).high), n)


def pass_at_k(passed: int, n: int, k: int) -> float:
    """The chance that at least one of `k` trials, drawn from these `n`, passed."""
    return 1 - comb(n - passed, k) / comb(n, k)


def pass_hat_k(passed: int, n: int, k: int) -> float:
    """The chance that all of `k` trials, drawn from these `n`, passed."""
    return comb(passed, k) / comb(n, k)


def repeats(scenarios: Sequence[Tally]) -> Repeats | None:
    """`k` is the number of trials that every scenario was given. One that errors left short of it is left out."""
    k = min((tally.total for tally in scenarios), default=0)
    enough = [tally for tally in scenarios if tally.graded >= k]
    if k < 2 or not enough:
        return None

    def over_scenarios(chance: Callable[[int, int, int], float]) -> Interval:
        low = fsum(chance(tally.passed, tally.graded, k) for tally in enough)
        high = fsum(chance(tally.at_best.passed, tally.graded, k) for tally in enough)
        return Interval(low / len(enough), high / len(enough))

    any_passes, all_pass = over_scenarios(pass_at_k), over_scenarios(pass_hat_k)
    return Repeats(k, any_passes.low, all_pass.low, len(enough), any_passes, all_pass)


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
    lift: float  # the end of its range that is nearest zero
    range: Interval
    interval: Interval  # it holds however the open checks come out
    normalized_gain: float | None  # the share of the baseline's failures that the skills remove
    normalized_gain_interval: Interval | None
    effect: Effect
    errors: int  # trials of either arm that were left out
    open: int  # partly graded trials of either arm
    uncredited: bool  # it would say "helps", but for the scenarios in which no skill loaded


def lift(scenarios: Iterable[tuple[Tally, Tally]], unloaded: Sequence[tuple[Tally, Tally]] = ()) -> Lift | None:
    """From each scenario's pair of arms. In the `unloaded` ones no skill loaded, so a gain there is not a skill's."""
    loaded = list(scenarios)
    given = [*loaded, *unloaded]
    pairs = [(skilled, other) for skilled, other in given if skilled.graded and other.graded]
    skilled, baseline = suite_rate(pair[0] for pair in pairs), suite_rate(pair[1] for pair in pairs)
    if skilled is None or baseline is None:
        return None
    lows, highs = zip(*_differences(pairs), strict=True)
    possible = Interval(skilled.range.low - baseline.range.high, skilled.range.high - baseline.range.low)
    interval = Interval(paired_interval(lows).low, paired_interval(highs).high)
    credited = [low for low, _ in _differences(loaded)] + [min(0.0, low) for low, _ in _differences(unloaded)]
    uncredited = interval.low > 0 >= paired_interval(credited).low
    open = sum(first.open + second.open for first, second in pairs)

    gain = gain_interval = None
    if not open and (room := 1 - baseline.rate):
        gain = possible.low / room
        gain_interval = Interval(interval.low / room, min(1.0, interval.high / room))
    return Lift(
        scenarios=len(pairs),
        skilled=skilled,
        baseline=baseline,
        lift=possible.nearest_zero,
        range=possible,
        interval=interval,
        normalized_gain=gain,
        normalized_gain_interval=gain_interval,
        effect="undecided" if uncredited else _effect(interval),
        errors=sum(first.broken + second.broken for first, second in given),
        open=open,
        uncredited=uncredited,
    )


def difference(first: Tally, second: Tally) -> Interval | None:
    """The least and the most by which the first rate exceeds the second. None unless both were graded."""
    if first.range is None or second.range is None:
        return None
    return Interval(first.range.low - second.range.high, first.range.high - second.range.low)


def _differences(pairs: Iterable[tuple[Tally, Tally]]) -> list[Interval]:
    return [found for pair in pairs if (found := difference(*pair))]


def _effect(interval: Interval) -> Effect:
    if interval.low > 0:
        return "helps"
    return "hurts" if interval.high < 0 else "undecided"
