"""Vectors from an embeddings endpoint in OpenAI's form, cached as they arrive."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from itertools import chain

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.results.cache import Cache, digest
from skilljudge.llm.base import Json
from skilljudge.llm.failures import Failure, Rejected, TooLong
from skilljudge.llm.openai_api import OpenAI
from skilljudge.llm.retries import Retrier
from skilljudge.routing.model import Broken, Vector

_CACHE_NAME = "vectors.sqlite"
_BATCH = 64
_USUAL_JOBS = 4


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
