"""95% intervals. SciPy would add a second to every command, so the formulas are here, and tests hold them to it."""

from collections.abc import Sequence
from functools import cache
from math import atan, cos, fsum, pi, sin, sqrt
from typing import NamedTuple

CONFIDENCE = 0.95
_Z = 1.959963984540054


class Interval(NamedTuple):
    low: float
    high: float


def wilson(successes: float, n: int) -> Interval:
    """The Wilson score interval of a rate. With no observations, the rate could be anything."""
    if n == 0:
        return Interval(0.0, 1.0)
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * sqrt(successes * (n - successes) / n + _Z**2 / 4) / (n + _Z**2)
    return Interval(0.0 if successes == 0 else centre - reach, 1.0 if successes == n else centre + reach)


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
        low, high = (middle, high) if _t_within(middle, degrees) < CONFIDENCE else (low, middle)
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
