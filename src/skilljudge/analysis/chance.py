"""How often chance alone would put one side as far behind the other."""

from collections.abc import Iterable
from math import comb, fsum

from skilljudge.analysis.rates import Tally

RARE = 0.025  # in one direction, so 5% in either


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
