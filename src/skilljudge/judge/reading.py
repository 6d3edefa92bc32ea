"""How a model reads the assertions whose wording leaves doubt. It is shown no transcript, and is asked once."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from skilljudge.core.events import Usage
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.scenario import Check, Question, Scenario
from skilljudge.judge.prompts import Prompts
from skilljudge.judge.replies import READINGS_SCHEMA, read_readings
from skilljudge.llm.base import Model, Request
from skilljudge.llm.retries import Failure

log = logging.getLogger(__name__)

_SYSTEM = "You classify statements, and reply with JSON alone."
_MOST_IN_A_REQUEST = 60
_REPLY_TOKENS = 4096


@dataclass(frozen=True)
class Reading:
    """What a model made of one assertion's text."""

    forbids: bool
    skilled_only: bool
    judge: str

    def applied_to(self, question: Question) -> Question:
        if question.read_by == "key":
            return question
        return replace(question, forbids=self.forbids, read_by=self.judge)


def doubtful(scenario: Scenario) -> Iterator[str]:
    """The texts of its assertions that neither a key nor plain wording settles."""
    for check in scenario.checks:
        if check.question and None in (check.question.read_by, check.skilled_only_by):
            yield check.text


def with_readings(scenario: Scenario, reading_of: Callable[[str], Reading | None]) -> Scenario:
    """The scenario with its checks as a model has read them."""
    if not scenario.questions:
        return scenario
    return replace(scenario, checks=tuple(_as_read(check, reading_of) for check in scenario.checks))


def _as_read(check: Check, reading_of: Callable[[str], Reading | None]) -> Check:
    if check.question is None or (reading := reading_of(check.text)) is None:
        return check
    question = reading.applied_to(check.question)
    check = replace(check, question=question, forbids=question.forbids)
    if check.skilled_only_by is None:
        return replace(check, skilled_only=reading.skilled_only, skilled_only_by=reading.judge)
    return check


@dataclass(frozen=True)
class ShownReading:
    """How an assertion is read, as `check` and `list` show it. None is doubt."""

    id: str
    text: str
    kind: Literal["requirement", "prohibition"] | None
    kind_by: str | None
    skilled_only: bool | None
    skilled_only_by: str | None
    conditional: bool

    @property
    def is_ordinary(self) -> bool:
        return self.summary == "requirement"

    @property
    def summary(self) -> str:
        words: list[str] = [self.kind or "kind in doubt"]
        if self.conditional:
            words.append("conditional")
        if self.skilled_only is not False:
            words.append("skilled-only" if self.skilled_only else "skilled-only in doubt")
        judges = {self.kind_by, self.skilled_only_by} - {None, "key", "wording"}
        return ", ".join([*words, *(f"read by {judge}" for judge in judges)])


def shown_readings(scenario: Scenario, cache: Cache) -> list[ShownReading]:
    """With what the judge that was last asked made of them."""

    def last_reading(text: str) -> Reading | None:
        kept = cache.get(digest("last reading", text))
        return Reading(**kept) if kept else None

    checks = {check.id: check for check in with_readings(scenario, last_reading).checks}
    shown = []
    for assertion in scenario.expected_behavior:
        check = checks[assertion.id]
        asked = check.question or Question(check.id, check.text, check.forbids, read_by="wording")
        kind: Literal["requirement", "prohibition"] = "prohibition" if asked.forbids else "requirement"
        shown.append(
            ShownReading(
                id=check.id,
                text=check.text,
                kind=kind if asked.read_by else None,
                kind_by=asked.read_by,
                skilled_only=check.skilled_only if check.skilled_only_by else None,
                skilled_only_by=check.skilled_only_by,
                conditional=asked.conditional,
            )
        )
    return shown


class Reader:
    """Gives every trial and arm of a command the same reading of a text."""

    def __init__(self, name: str, model: Model, prompts: Prompts, cache: Cache) -> None:
        self._name, self._model, self._prompts, self._cache = name, model, prompts, cache
        self._context = digest("reading", name, model.identity, prompts.sources["reading.md"])
        self._readings: dict[str, Reading | None] = {}
        self._asked: set[str] = set()
        self._lock = asyncio.Lock()
        self.bill: list[Usage] = []  # what no trial has been charged with yet

    def known(self, text: str) -> Reading | None:
        """The reading, if there is one already."""
        if text not in self._readings:
            kept = self._cache.get(digest(self._context, text))
            self._readings[text] = Reading(**kept) if kept else None
        return self._readings[text]

    async def read(self, texts: Iterable[str], retry: bool) -> None:
        """Asks about those not yet asked. One that gets no answer stays in doubt. Raises `FatalError`."""
        if not (unread := {text for text in texts if not self.known(text)}):
            return
        async with self._lock:
            wanted = sorted(unread - self._asked)
            if not retry:
                wanted = [text for text in wanted if not self._cache.get(digest(self._context, "unanswered", text))]
            for start in range(0, len(wanted), _MOST_IN_A_REQUEST):
                await self._ask(wanted[start : start + _MOST_IN_A_REQUEST])

    async def _ask(self, texts: list[str]) -> None:
        by_id = {f"s{number}": text for number, text in enumerate(texts, 1)}
        request = Request(_SYSTEM, "", self._prompts.reading(by_id), READINGS_SCHEMA, _REPLY_TOKENS)
        try:
            answers = read_readings(await self._model.ask(request, self.bill), by_id)
        except Failure as failure:
            log.warning("%s could not say how to read %d assertions: %s", self._name, len(texts), failure)
            self._asked.update(texts)
            return
        self._asked.update(texts)
        for id in by_id.keys() - answers.keys():  # it was paid for, like a verdict that is unverified
            self._cache.put(digest(self._context, "unanswered", by_id[id]), True)
        for id, (forbids, skilled_only) in answers.items():
            text, reading = by_id[id], Reading(forbids, skilled_only, self._name)
            self._readings[text] = reading
            self._cache.put(digest(self._context, text), reading)
            self._cache.put(digest("last reading", text), reading)
