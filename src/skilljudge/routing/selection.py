"""From scores to a choice: rules, threshold, boosts, ties and the limit. The built-in routers share it."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from skilljudge.routing.model import Candidate, Choice, Origin, Request, Route
from skilljudge.routing.words import fold, spelled_out

Scores = NDArray[np.float64]

_ORIGINS = get_args(Origin)
_DIGITS = 6  # scores that differ by less are rounding noise, and tie
_SCORES_KEPT = 5


def choose(request: Request, scores: Scores, threshold: float, boost_unit: float = 1) -> Choice:
    """Choose from the pool, given a score for each of its candidates."""
    scores = scores.round(_DIGITS)
    # The threshold is met before any boost, and a candidate with nothing in common never meets it.
    eligible = np.flatnonzero((scores >= threshold) & (scores > 0))
    boosted = scores
    if request.boosts:
        boosts = np.array([request.boosts.get(candidate.key, 0) for candidate in request.pool])
        boosted = (scores + boosts * boost_unit).round(_DIGITS)

    forced = list(_forced(request))
    by_name: dict[str, Candidate] = {}
    for candidate in chain(forced, _ranked(request.pool, boosted, eligible)):
        by_name.setdefault(candidate.name, candidate)
        if len(by_name) == request.limit:
            break
    leading = np.argsort(-scores, kind="stable")[:_SCORES_KEPT]
    return Choice(
        selected=tuple(candidate.key for candidate in by_name.values()),
        forced=tuple(candidate.key for candidate in by_name.values() if candidate in forced),
        scores={request.pool[place].key: float(scores[place]) for place in leading if scores[place] > 0},
    )


def _ranked(pool: tuple[Candidate, ...], scores: Scores, places: NDArray[np.intp]) -> Iterator[Candidate]:
    for _, tied in groupby(places[np.argsort(-scores[places])], key=scores.__getitem__):
        yield from sorted((pool[place] for place in tied), key=_precedence)


def _precedence(candidate: Candidate) -> tuple[int, int, str, str, str]:
    origin = _ORIGINS.index(candidate.origin)
    return origin, -candidate.installs, candidate.source.casefold(), candidate.name.casefold(), candidate.key


def _forced(request: Request) -> Iterator[Candidate]:
    for route in request.routes:
        if _applies(route, request.query):
            for name in route.skills:
                if copies := [candidate for candidate in request.pool if candidate.name == name]:
                    yield min(copies, key=_precedence)


def _applies(route: Route, query: str) -> bool:
    words = spelled_out(query)

    def has(phrase: str) -> bool:
        spelled = spelled_out(phrase)
        return spelled in words if spelled.strip() else fold(phrase) in fold(query)  # a sign, such as "€"

    return all(map(has, route.match_all)) and (not route.match_any or any(map(has, route.match_any)))
