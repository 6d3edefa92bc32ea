"""How long the calls of a golden run took."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from statistics import median

from skilljudge.core.results.records import TrialResult


@dataclass(frozen=True, slots=True)
class Latency:
    cases: int
    median_seconds: float
    p95_seconds: float  # by nearest rank, so it is a time that was measured


def latency(trials: Iterable[TrialResult]) -> Latency | None:
    """Over the cases that passed or failed."""
    times = sorted(trial.seconds for trial in trials if trial.status != "error" and trial.seconds is not None)
    return Latency(len(times), median(times), times[ceil(len(times) * 95 / 100) - 1]) if times else None
