"""The built-in router: points for the words that a query shares with a skill's name and description."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from math import log

import numpy as np
from numpy.typing import NDArray

from skilljudge.routing.model import Answer, Candidate, Request
from skilljudge.routing.selection import Scores, choose
from skilljudge.routing.words import spelled_out, terms, without_exclusions

# One word of the name, or two of the description, reach the threshold. One stray word does not.
MIN_SCORE = 8
_NAME_POINTS = 12
_WHEN_TO_USE_POINTS = 6
_DESCRIPTION_POINTS = 5
_WHOLE_NAME_POINTS = 30
_REPEAT_SHARE = 0.25  # what a word adds for each further field that has it

# Long texts share words by chance, so points shrink with the fourth root of length.
_USUAL_QUERY_TERMS = 8
_USUAL_FIELD_TERMS = 20
_LENGTH_POWER = 0.25

# A word that every skill has cannot tell them apart, but still shows that the query is on their subject.
_MOST_LOST_TO_SHARING = 0.75
_UNSEEN_SKILLS = 4  # keeps two skills out of two from counting as "every skill"


def route_lexically(requests: Sequence[Request], threshold: float | None = None) -> list[Answer]:
    """Answer each request. `threshold` is for those that set none."""
    index = _Index(chain.from_iterable(request.pool for request in requests))
    default = MIN_SCORE if threshold is None else threshold
    return [
        choose(request, index.scores(request), default if request.min_score is None else request.min_score)
        for request in requests
    ]


class _Index:
    """The candidates of all requests, by word. A score depends only on the request's own pool."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        self._rows = {candidate: row for row, candidate in enumerate(dict.fromkeys(candidates))}
        skills: dict[str, int] = {}
        self._skill_of_row = np.array([skills.setdefault(each.name, len(skills)) for each in self._rows], np.intp)
        self._whole_names: dict[str, list[tuple[str, int]]] = defaultdict(list)  # under their first word
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for candidate, row in self._rows.items():
            for term, points in _points(candidate).items():
                postings[term][row] = points
            name = spelled_out(candidate.name)
            if len(words := name.split()) > 1:
                self._whole_names[words[0]].append((name, row))
        self._postings = {
            term: (np.array(list(found)), np.array(list(found.values()))) for term, found in postings.items()
        }
        self._offer(())

    def scores(self, request: Request) -> Scores:
        if request.pool != self._pool:  # most cases share the pool of the one before
            self._offer(request.pool)
        totals = np.zeros(len(self._rows))
        asked = terms(request.query)
        for term in filter(self._postings.__contains__, asked):
            rows, points = self._postings[term]
            totals[rows] += points * self._rarity(term)
        totals *= (_USUAL_QUERY_TERMS / max(len(asked), 1)) ** _LENGTH_POWER

        query = spelled_out(request.query)
        for word in set(query.split()):
            for name, row in self._whole_names.get(word, ()):
                if name in query:
                    totals[row] += _WHOLE_NAME_POINTS
        return totals[self._pool_rows]

    def _offer(self, pool: tuple[Candidate, ...]) -> None:
        self._pool: tuple[Candidate, ...] = pool
        self._pool_rows = np.fromiter(map(self._rows.__getitem__, pool), np.intp)
        self._offered = np.zeros(len(self._rows), bool)
        self._offered[self._pool_rows] = True
        self._breadth = log(self._skills_among(self._pool_rows) + _UNSEEN_SKILLS)
        self._rarities: dict[str, float] = {}

    def _rarity(self, term: str) -> float:
        if term not in self._rarities:
            rows, _ = self._postings[term]
            sharers = self._skills_among(rows[self._offered[rows]])
            self._rarities[term] = 1 - _MOST_LOST_TO_SHARING * log(sharers or 1) / self._breadth
        return self._rarities[term]

    def _skills_among(self, rows: NDArray[np.intp]) -> int:
        """How many skills these candidates are, with copies counted once."""
        return int(np.count_nonzero(np.bincount(self._skill_of_row[rows])))


def _points(candidate: Candidate) -> dict[str, float]:
    """What each of the candidate's words is worth."""
    name = terms(candidate.name)
    if len(name) == 1:
        name = dict.fromkeys(name, 1.0)  # however everyday the word, it is all that the skill is called
    fields = (
        (name, _NAME_POINTS),
        (terms(without_exclusions(candidate.when_to_use)), _WHEN_TO_USE_POINTS),
        (terms(without_exclusions(candidate.description)), _DESCRIPTION_POINTS),
    )
    points: dict[str, float] = {}
    for found, worth in fields:
        damping = (_USUAL_FIELD_TERMS / max(len(found), _USUAL_FIELD_TERMS)) ** _LENGTH_POWER
        for term, weight in found.items():
            earned = worth * weight * damping
            points[term] = points[term] + earned * _REPEAT_SHARE if term in points else earned
    return points
