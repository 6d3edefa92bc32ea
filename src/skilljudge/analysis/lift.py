"""What the skills add, paired by scenario."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from skilljudge.analysis.intervals import Interval, paired_interval
from skilljudge.analysis.rates import SuiteRate, Tally, suite_rate

FEWEST_SCENARIOS = 5  # with fewer, the interval holds zero even if the skills turn every failure into a pass


@dataclass(frozen=True, slots=True)
class Lift:
    """Over the scenarios that were measured in both arms, without their skilled-only checks."""

    scenarios: int
    skilled: SuiteRate
    baseline: SuiteRate
    lift: float
    interval: Interval
    normalized_gain: float | None  # the share of the baseline's failures that the skills remove
    normalized_gain_interval: Interval | None
    effect: Literal["helps", "hurts", "undecided"]
    errors: int  # trials of either arm that were left out


def lift(scenarios: Iterable[tuple[Tally, Tally]]) -> Lift | None:
    """From each scenario's skilled and baseline trials. None if no scenario was measured in both arms."""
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
        effect="helps" if interval.low > 0 else "hurts" if interval.high < 0 else "undecided",
        errors=sum(a.errors + b.errors for a, b in given),
    )
