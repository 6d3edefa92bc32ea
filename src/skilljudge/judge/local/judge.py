"""The `local` judge. It needs no key, and nothing that it reads leaves this machine."""

import asyncio
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from skilljudge.core.config import Config
from skilljudge.core.errors import Readiness
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import Question
from skilljudge.judge.base import Judgement, View
from skilljudge.judge.local.store import PREPARE_COMMAND, ModelStore

if TYPE_CHECKING:
    from skilljudge.judge.local.model import Entailment
    from skilljudge.judge.local.verdicts import Reading

_MOST_WORKERS = 8


class LocalJudge:
    """A screening judge: quick and free, and wrong more often than a large model."""

    name = "local"

    def __init__(self, config: Config) -> None:
        self._store = ModelStore(config)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._workers = min(config.jobs or cores, cores, _MOST_WORKERS)
        self._threads = ThreadPoolExecutor(self._workers, "local-judge")
        self._model: Future[Entailment] | None = None

    def fingerprint(self) -> str:
        return digest(self.name, self._store.identity, _code_digest())

    async def grade(self, view: View, questions: Sequence[Question], vote: int) -> Judgement:
        if self._model is None:
            self._model = Future()
            self._model.set_running_or_notify_cancel()
            # A daemon, unlike the pool's threads, does not hold up Ctrl-C until a download ends.
            threading.Thread(target=self._load, args=(self._model,), daemon=True).start()
        model, loop = await asyncio.wrap_future(self._model), asyncio.get_running_loop()
        reading = await loop.run_in_executor(self._threads, _read, view, model)
        outcomes = await asyncio.gather(*(loop.run_in_executor(self._threads, reading.answer, q) for q in questions))
        return Judgement({q.id: replace(o, screening=True) for q, o in zip(questions, outcomes, strict=True)})

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _load(self, model: "Future[Entailment]") -> None:
        try:
            from skilljudge.judge.local.model import Entailment

            model.set_result(Entailment(self._store.prepare(), self._workers))
        except Exception as error:
            model.set_exception(error)


def _read(view: View, model: "Entailment") -> "Reading":
    from skilljudge.judge.local.verdicts import Reading

    return Reading(view, model.log_odds)


def local_readiness(config: Config) -> Readiness:
    """A model that is not here yet is no obstacle, as the first use fetches it."""
    store = ModelStore(config)
    if store.prepared:
        return Readiness("judge local", True, f"{store.name}, a screening judge")
    return Readiness("judge local", True, f"{store.name}, a screening judge, is fetched on first use", PREPARE_COMMAND)


@cache
def _code_digest() -> str:
    """Rules and thresholds decide verdicts as much as the weights do, and a version number could be forgotten."""
    return digest([file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.glob("*.py"))])
