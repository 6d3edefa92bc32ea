"""The embedding router: cosine similarity between vectors, which a corpus brings or an endpoint makes."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.results.cache import Cache, digest
from skilljudge.llm.base import Json
from skilljudge.llm.openai_api import OpenAI
from skilljudge.llm.retries import Failure, Rejected, Retrier, TooLong
from skilljudge.routing.model import Answer, Broken, Candidate, Request, Vector
from skilljudge.routing.selection import choose

MIN_SIMILARITY = 0.45
_BOOST_UNIT = 0.01  # a boost is in points, and a point is a hundredth of a cosine

_CACHE_NAME = "vectors.sqlite"
_BATCH = 64
_USUAL_JOBS = 4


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


class _Embeddings(OpenAI):
    path = "/embeddings"


def embed(texts: Sequence[str], model: str, config: Config) -> dict[str, Vector | Broken]:
    """Each text's vector, or why it has none. Raises FatalError for a refused key or an unknown model."""
    provider = _Embeddings(model.removeprefix("openai:"), config.routing.timeout)
    keys = {text: digest("vector", 1, provider.url, provider.model, text) for text in texts}
    retrier = Retrier(provider.name, config.jobs or _USUAL_JOBS)

    async def fetch(batch: Sequence[str]) -> None:
        body = {"model": provider.model, "input": batch, "encoding_format": "float"}
        try:
            fetched = _vectors(await retrier.call(lambda: provider.post(body)), len(batch))
        except Failure as failure:
            if isinstance(failure, Rejected | TooLong) and len(batch) > 1:  # one text, or the batch's size, may be why
                await fetch(batch[: len(batch) // 2])
                await fetch(batch[len(batch) // 2 :])
            else:
                vectors.update(dict.fromkeys(batch, Broken(f"router: {failure}")))
            return
        for text, vector in zip(batch, fetched, strict=True):
            cache.put(keys[text], vector)
            vectors[text] = vector

    async def fetch_all(missing: Sequence[str]) -> None:
        batches = (missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH))
        try:
            # A fatal error waits for the requests in flight, whose vectors are paid for.
            errors = await asyncio.gather(*map(fetch, batches), return_exceptions=True)
        finally:
            await provider.close()
        for error in filter(None, errors):
            raise error

    with closing(Cache(config.state_folder() / _CACHE_NAME if config.cache else None)) as cache:
        vectors: dict[str, Vector | Broken] = {text: tuple(kept) for text in texts if (kept := cache.get(keys[text]))}
        if missing := [text for text in texts if text not in vectors]:
            if not (readiness := provider.readiness(provider.name)).ready:
                raise InputError(f"{provider.name}: {readiness.detail}")
            asyncio.run(fetch_all(missing))
    return vectors


def _vectors(reply: Json, count: int) -> list[Vector]:
    try:
        by_index = {item.get("index", place): item["embedding"] for place, item in enumerate(reply["data"])}
        vectors = [tuple(by_index[index]) for index in range(count)]
    except (KeyError, TypeError, AttributeError):
        raise Failure("the endpoint did not return a vector for each text") from None
    if not set(map(type, chain(*vectors))) <= {int, float} or not all(map(any, vectors)):
        raise Failure("the endpoint returned a vector that is empty, all zeros or not numbers")
    return vectors
