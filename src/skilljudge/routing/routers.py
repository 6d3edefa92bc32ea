"""The routers, by the names that `--router` takes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.routing.model import Answer, Request

log = logging.getLogger(__name__)


def ask_router(spec: str, requests: Sequence[Request], config: Config) -> list[Answer]:
    """The answers of the router `NAME[:ARGUMENT]`, in the order of the requests."""
    name, _, argument = spec.partition(":")
    if name not in _ROUTERS:
        raise InputError(f'unknown router "{name}". {suggest(name, _ROUTERS)}')
    return _ROUTERS[name](requests, argument.strip(), config)


def _lexical(requests: Sequence[Request], argument: str, config: Config) -> list[Answer]:
    from skilljudge.routing.lexical import route_lexically

    if argument:
        raise InputError(f'the lexical router takes nothing after its name, but got "{argument}"')
    if config.routing.threshold is not None and all(request.min_score is not None for request in requests):
        log.warning("The threshold has no effect, for the corpus sets minScore on every case.")
    return route_lexically(requests, config.routing.threshold)


def _embedding(requests: Sequence[Request], model: str, config: Config) -> list[Answer]:
    from skilljudge.routing.embedding import route_by_cosine, texts_of, with_vectors

    threshold = config.routing.threshold
    if threshold is not None and threshold > 1:
        raise InputError(f"the embedding router's threshold is a cosine from 0 to 1, not {threshold:g}")
    if not model and all(request.has_vectors for request in requests):
        return route_by_cosine(requests, threshold)
    if not (model := model or config.routing.embedding_model or ""):
        lacking = next(request for request in requests if not request.has_vectors)
        raise InputError(
            f'the case "{lacking.query[:40]}" lacks vectors, and no model is named to make them. '
            "Pass --router embedding:MODEL, or set embedding_model under [routing]."
        )
    from skilljudge.routing.endpoint import embed

    return route_by_cosine(with_vectors(requests, embed(texts_of(requests), model, config)), threshold)


def _command(requests: Sequence[Request], command: str, config: Config) -> list[Answer]:
    from skilljudge.routing.command import route_by_command

    if (threshold := config.routing.threshold) is not None:
        requests = [replace(each, min_score=threshold) if each.min_score is None else each for each in requests]
    return route_by_command(requests, command, config)


_ROUTERS: dict[str, Callable[[Sequence[Request], str, Config], list[Answer]]] = {
    "lexical": _lexical,
    "embedding": _embedding,
    "command": _command,
}
