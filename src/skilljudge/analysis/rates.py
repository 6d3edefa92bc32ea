"""Pass rates. An error is in none of them, and is counted beside each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb, fsum
from typing import Self

from skilljudge.analysis.intervals import Interval, wilson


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
    return SuiteRate(fsum(rates) / len(rates), wilson(fsum(rates), len(rates)), len(rates)) if rates else None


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
