"""How far a judge's verdicts agree with labels. A row with no verdict agrees with nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import hypot
from random import Random

from skilljudge.analysis.rates import CONFIDENCE, Interval, wilson

Cell = tuple[bool, bool | None]  # a label, and the verdict if there was one

_DRAWS = 4000


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval


@dataclass(frozen=True)
class Agreement:
    """A figure is None where the rows cannot give it, as when the labels are all the same or the judge failed none."""

    counts: Mapping[Cell, int]

    @classmethod
    def of(cls, cells: Iterable[Cell]) -> "Agreement":
        return cls(Counter(cells))

    def count(self, label: bool, verdict: bool | None) -> int:
        return self.counts.get((label, verdict), 0)

    def labelled(self, label: bool) -> int:
        return sum(self.count(label, verdict) for verdict in (True, False, None))

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def unjudged(self) -> int:
        return self.count(True, None) + self.count(False, None)

    @property
    def decided(self) -> Estimate | None:
        """The share of rows that got a verdict."""
        return _rate(self.rows - self.unjudged, self.rows)

    @property
    def passes_right(self) -> Estimate | None:
        """Of the rows that the judge passed, the share labelled pass."""
        return _rate(self.count(True, True), self.count(True, True) + self.count(False, True))

    @property
    def fails_right(self) -> Estimate | None:
        return _rate(self.count(False, False), self.count(False, False) + self.count(True, False))

    @property
    def accuracy(self) -> Estimate | None:
        return _rate(self.count(True, True) + self.count(False, False), self.rows)

    @property
    def false_pass_rate(self) -> Estimate | None:
        """Of the rows that should fail, the share that passed."""
        return _rate(self.count(False, True), self.labelled(False))

    @property
    def false_fail_rate(self) -> Estimate | None:
        return _rate(self.count(True, False), self.labelled(True))

    @property
    def balanced_accuracy(self) -> Estimate | None:
        """The mean of the two labels' accuracies. Its interval combines their Wilson intervals (Newcombe)."""
        first, second = (_rate(self.count(label, label), self.labelled(label)) for label in (True, False))
        if first is None or second is None:
            return None
        value = (first.value + second.value) / 2
        below = hypot(first.value - first.interval.low, second.value - second.interval.low) / 2
        above = hypot(first.interval.high - first.value, second.interval.high - second.value) / 2
        return Estimate(value, Interval(value - below, value + above))

    @property
    def kappa(self) -> Estimate | None:
        """Cohen's κ. Its interval is a Bayesian bootstrap with half a row in each cell, so it has width at κ = 1."""
        if not (self.labelled(True) and self.labelled(False)):
            return None
        shape: dict[Cell, float] = {(label, verdict): 0.5 for label in (True, False) for verdict in (True, False)}
        weights = {
            cell: shape.get(cell, 0) + self.counts.get(cell, 0) for cell in (*shape, (True, None), (False, None))
        }
        chance = Random(0)
        draws = sorted(
            _kappa({cell: chance.gammavariate(weight, 1) for cell, weight in weights.items() if weight})
            for _ in range(_DRAWS)
        )
        value, tail = _kappa(self.counts), round(_DRAWS * (1 - CONFIDENCE) / 2)
        return Estimate(value, Interval(min(value, draws[tail]), max(value, draws[-tail - 1])))


def _rate(part: int, whole: int) -> Estimate | None:
    return Estimate(part / whole, wilson(part, whole)) if whole else None


def _kappa(counts: Mapping[Cell, float]) -> float:
    def share(side: int, value: bool) -> float:
        return sum(count for cell, count in counts.items() if cell[side] is value) / total

    total = sum(counts.values())
    observed = (counts.get((True, True), 0) + counts.get((False, False), 0)) / total
    expected = sum(share(0, value) * share(1, value) for value in (True, False))
    return (observed - expected) / (1 - expected)
