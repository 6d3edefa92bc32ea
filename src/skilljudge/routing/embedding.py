"""The embedding router: cosine similarity between the vectors of a query and of each candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from skilljudge.routing.model import Answer, Broken, Candidate, Request, Vector
from skilljudge.routing.selection import choose

MIN_SIMILARITY = 0.45
_BOOST_UNIT = 0.01  # a boost is in points, and a point is a hundredth of a cosine


def route_by_cosine(requests: Sequence[Request | Broken], threshold: float | None = None) -> list[Answer]:
    """Answer requests that have their vectors. `threshold` is for those that set none."""
    default = MIN_SIMILARITY if threshold is None else threshold

    @lru_cache(maxsize=1)  # most cases share the pool of the one before
    def directions_of(pool: tuple[Candidate, ...]) -> NDArray[np.float64]:
        return _directions([candidate.vector for candidate in pool])

    def answer(request: Request) -> Answer:
        similarities = directions_of(request.pool) @ _directions([request.vector])[0]
        minimum = default if request.min_similarity is None else request.min_similarity
        return choose(request, similarities, minimum, _BOOST_UNIT)

    return [request if isinstance(request, Broken) else answer(request) for request in requests]


def texts_of(requests: Sequence[Request]) -> list[str]:
    """Every text that these requests need a vector for, once."""
    candidates = dict.fromkeys(candidate for request in requests for candidate in request.pool)
    return list(dict.fromkeys([*map(_text_of, candidates), *(request.query for request in requests)]))


def with_vectors(requests: Sequence[Request], vectors: Mapping[str, Vector | Broken]) -> list[Request | Broken]:
    """The requests with a model's vectors in place of all their own, for those of two models cannot be compared."""

    @cache
    def embedded(candidate: Candidate) -> Candidate | Broken:
        vector = vectors[_text_of(candidate)]
        return vector if isinstance(vector, Broken) else replace(candidate, vector=vector)

    def filled(request: Request) -> Request | Broken:
        vector = vectors[request.query]
        if isinstance(vector, Broken):
            return vector
        pool = []
        for candidate in map(embedded, request.pool):
            if isinstance(candidate, Broken):
                return candidate
            if len(candidate.vector or ()) != len(vector):
                return Broken("router: the model's vectors differ in length. If it has changed, pass --no-cache.")
            pool.append(candidate)
        return replace(request, pool=tuple(pool), vector=vector)

    return list(map(filled, requests))


def _text_of(candidate: Candidate) -> str:
    return f"{candidate.name}: {candidate.description} {candidate.when_to_use}".strip()


def _directions(vectors: Sequence[Vector | None]) -> NDArray[np.float64]:
    matrix = np.array(vectors, np.float64)
    matrix /= np.abs(matrix).max(axis=1, keepdims=True)  # so that no square overflows or vanishes
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix
