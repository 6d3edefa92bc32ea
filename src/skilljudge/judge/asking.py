"""One request to a judge model. Each verdict is saved as it arrives, and none is bought twice."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from skilljudge.core.events import Usage
from skilljudge.core.results.cache import Cache, digest
from skilljudge.judge.base import Question
from skilljudge.judge.prompts import Prompts, Scope, shown_id
from skilljudge.judge.replies import SCHEMA, Unreadable, Verdict, read_reply
from skilljudge.judge.splitting import Part
from skilljudge.llm.base import Model, Request

Answer = Verdict | Unreadable

_REPLY_TOKENS = 4096  # the most that some models allow
_REPLY_TOKENS_EACH = 400


@dataclass(frozen=True)
class Ask:
    """What is put before the judge, and a list that collects what it costs."""

    query: str
    part: Part
    questions: Sequence[Question]
    scope: Scope
    vote: int
    bill: list[Usage]
    complaints: Mapping[str, str] = field(default_factory=dict)


class Asker:
    def __init__(
        self, model: Model, prompts: Prompts, cache: Cache, fingerprint: str, most_tokens: int, reuse: bool
    ) -> None:
        self._model, self._prompts, self._cache = model, prompts, cache
        self._fingerprint, self._most_tokens, self._reuse = fingerprint, most_tokens, reuse
        self._in_flight: dict[str, asyncio.Future[Answer | None]] = {}

    async def ask(self, ask: Ask) -> dict[str, Answer]:
        """An answer for each question's id. Raises `Failure` when the request gets no reply."""
        transcript = self._prompts.transcript(ask.query, ask.part, ask.scope)
        context = digest("ask", self._fingerprint, transcript, ask.scope, ask.vote)
        keys = {each.id: digest(context, replace(each, id=""), ask.complaints.get(each.id)) for each in ask.questions}
        answers: dict[str, Answer] = {key: Verdict(**kept) for key in keys.values() if (kept := self._cache.get(key))}
        while missing := {keys[each.id]: each for each in ask.questions if keys[each.id] not in answers}:
            others = {key: self._in_flight[key] for key in missing if key in self._in_flight}
            if ours := {key: each for key, each in missing.items() if key not in others}:
                answers |= await self._buy(ask, transcript, ours)
            for key, future in others.items():
                if answer := await asyncio.shield(future):  # None: its buyer failed, so it falls to us
                    answers[key] = answer
        return {id: answers[key] for id, key in keys.items()}

    async def _buy(self, ask: Ask, transcript: str, wanted: Mapping[str, Question]) -> dict[str, Answer]:
        questions = list(wanted.values())
        request = Request(
            system=self._prompts.system(),
            prefix=transcript,
            prompt=self._prompts.assertions(questions, ask.complaints, ask.scope),
            schema=SCHEMA,
            max_tokens=min(max(_REPLY_TOKENS, _REPLY_TOKENS_EACH * len(questions)), self._most_tokens),
            cache_prefix=self._reuse,
            sample=ask.vote,
        )
        answers: dict[str, Answer] = {}
        self._in_flight |= {key: asyncio.get_running_loop().create_future() for key in wanted}
        try:
            reply = await self._model.ask(request, ask.bill)
            read = read_reply(reply, map(shown_id, questions))
            answers = {key: read[shown_id(question)] for key, question in wanted.items()}
            for key, answer in answers.items():
                if isinstance(answer, Verdict):
                    self._cache.put(key, answer)
            return answers
        finally:
            for key in wanted:
                self._in_flight.pop(key).set_result(answers.get(key))
