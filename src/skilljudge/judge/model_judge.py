"""A judge that is a language model: it reads the view in as many parts as it needs, and must prove its verdicts."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from skilljudge.core.concurrency import together
from skilljudge.core.config import Config
from skilljudge.core.events import Usage
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.judge.base import Judgement, View
from skilljudge.judge.pictures import HOW_TO_CITE, PicturesRefused, pictures_in, without_pictures
from skilljudge.judge.preference import Comparer
from skilljudge.judge.prompts import Prompts, Scope, shown_id
from skilljudge.judge.reading import Reader
from skilljudge.judge.replies import Unreadable, Verdict, read_reply, verdicts_schema
from skilljudge.judge.splitting import Part, combine, excerpts, size, split
from skilljudge.llm.base import Model, Request, total_usage
from skilljudge.llm.retries import CutOff, Failure, Rejected, TooLong

Answer = Verdict | Unreadable
Outcomes = dict[str, Outcome]

_REPLY_TOKENS = 4096  # the most that some models allow
_REPLY_TOKENS_EACH = 400
_DEFAULT_CONTEXT_TOKENS = 128_000
_BYTES_PER_TOKEN = 3  # cautious for prose, about right for code and Chinese
_SMALLEST_PART = 1000


@dataclass(frozen=True)
class Ask:
    """What is put before the judge, and a list that collects what it costs."""

    view: View
    part: Part
    questions: Sequence[Question]
    scope: Scope
    vote: int
    bill: list[Usage]
    complaints: Mapping[str, str] = field(default_factory=dict)


class Asker:
    """Makes the requests. Each verdict is saved as it arrives, and none is bought twice."""

    def __init__(
        self, model: Model, prompts: Prompts, cache: Cache, fingerprint: str, most_tokens: int, reuse: bool
    ) -> None:
        self._model, self._prompts, self._cache = model, prompts, cache
        self._fingerprint, self._most_tokens, self._reuse = fingerprint, most_tokens, reuse
        self._in_flight: dict[str, asyncio.Future[Answer | None]] = {}

    async def ask(self, ask: Ask) -> dict[str, Answer]:
        """An answer for each question's id. Raises `Failure` when the request gets no reply."""
        transcript = self._prompts.transcript(ask.view.query, ask.part, ask.scope)
        context = digest(
            "ask",
            self._fingerprint,
            transcript,
            [gap.what for gap in ask.view.gaps],
            ask.view.answer_only,
            ask.scope,
            ask.vote,
            *pictures_in(ask.part),
        )
        keys = {each.id: digest(context, each.for_cache(), ask.complaints.get(each.id)) for each in ask.questions}
        answers: dict[str, Answer] = {}
        for key in keys.values():
            if kept := self._cache.get(key):
                answers[key] = Verdict(**kept)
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
        may_dispute = self._prompts.explains("wrong_kind") and any(each.disputable for each in questions)
        asks_unseen = self._prompts.explains("unseen") and bool(ask.view.gaps)
        pictures = pictures_in(ask.part)
        request = Request(
            system=self._prompts.system(),
            prefix=transcript,
            prompt=HOW_TO_CITE * bool(pictures)
            + self._prompts.assertions(questions, ask.complaints, ask.scope, ask.view),
            schema=verdicts_schema(may_dispute, asks_unseen),
            max_tokens=min(max(_REPLY_TOKENS, _REPLY_TOKENS_EACH * len(questions)), self._most_tokens),
            cache_prefix=self._reuse,
            sample=ask.vote,
            pictures=tuple((self._prompts.escape(label), picture) for label, picture in pictures),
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


class ModelJudge:
    def __init__(self, name: str, model: Model, config: Config, cache: Cache) -> None:
        self.name = name
        self.takes_pictures = config.judging.pictures
        self._model = model
        self._prompts = Prompts(config.judging.prompts)
        if config.judging.prompts:
            self._prompts.check()
        self._context = config.judging.context_tokens or _DEFAULT_CONTEXT_TOKENS
        self._fingerprint = digest(name, model.identity, self._prompts.sources, self._context)
        self._asker = Asker(model, self._prompts, cache, self._fingerprint, self._context // 4, config.votes > 1)
        self.comparer = Comparer(name, model, self._prompts, cache)
        self.reader = Reader(name, model, self._prompts, cache)

    def fingerprint(self) -> str:
        return self._fingerprint

    async def grade(self, view: View, questions: Sequence[Question], vote: int) -> Judgement:
        ask = Ask(view, view.passages, questions, "whole", vote, bill=[])
        room = self._room(ask)
        try:
            by_part = await self._read_parts(ask, split(view.passages, room))
        except TooLong as failure:
            return Judgement(_broken(questions, _no_room(failure)), total_usage(ask.bill))
        outcomes = by_part[0]
        if len(by_part) > 1:
            combined = await together(self._combine(ask, each, by_part, room) for each in questions)
            outcomes = {question.id: outcome for question, outcome in zip(questions, combined, strict=True)}
        return Judgement(outcomes, total_usage(ask.bill))

    async def close(self) -> None:
        await self._model.close()

    def _room(self, ask: Ask) -> int:
        """Bytes left for the transcript, once the reply has a quarter of the context and the rest has its share."""
        texts = [ask.view.query, *(source for name, source in self._prompts.sources.items() if name != "reading.md")]
        texts += [text for each in ask.questions for text in (each.text, *each.pass_examples, *each.fail_examples)]
        taken = sum(len(text.encode(errors="replace")) for text in texts)
        return max(self._context * 3 // 4 * _BYTES_PER_TOKEN - taken, 2 * _SMALLEST_PART)

    async def _read_parts(self, ask: Ask, parts: Sequence[Part]) -> list[Outcomes]:
        scope = "part" if len(parts) > 1 else ask.scope
        nested = await together(self._read(replace(ask, part=part, scope=scope)) for part in parts)
        return [outcomes for by_part in nested for outcomes in by_part]

    async def _read(self, ask: Ask) -> list[Outcomes]:
        """The outcomes for one part, or for each of its pieces if the provider finds it too long."""
        try:
            return [await self._settle(ask)]
        except TooLong:
            whole = size(ask.part)
            first, *rest = parts = split(ask.part, max(whole * 3 // 5, _SMALLEST_PART))
            if max(map(size, parts)) >= whole:
                raise
        # The first piece goes alone: if no size fits, that shows after a few requests and not after thousands.
        ask = replace(ask, scope="part")
        return await self._read(replace(ask, part=first)) + await self._read_parts(ask, rest)

    async def _settle(self, ask: Ask) -> Outcomes:
        """Asks, and asks once more, with the reason, about each verdict that is missing or lacks its proof."""
        outcomes: Outcomes = {}
        citable = without_pictures(ask.view, but=ask.part)
        for _ in range(2):
            try:
                answers = await self._asker.ask(ask)
            except TooLong:
                raise
            except Failure as failure:
                if isinstance(failure, Rejected) and pictures_in(ask.part):
                    raise PicturesRefused(str(failure)) from None
                return outcomes | _broken(ask.questions, str(failure))
            outcomes |= {each.id: _outcome(answers[each.id], each, citable) for each in ask.questions}
            again = [each for each in ask.questions if _is_worth_asking_again(outcomes[each.id])]
            if not again:
                break
            complaints = {each.id: outcomes[each.id].reason.removeprefix("judge: ") for each in again}
            ask = replace(ask, questions=again, complaints=complaints)
        return outcomes

    async def _combine(self, ask: Ask, question: Question, by_part: Sequence[Outcomes], room: int) -> Outcome:
        outcomes = [reading[question.id] for reading in by_part]
        outcome = combine(question, outcomes)
        if outcome is None:
            gathered = excerpts(ask.view, (span for each in outcomes for span in each.evidence), room)
            last_look = replace(ask, part=gathered, questions=[question], scope="excerpts")
            try:
                outcome = (await self._settle(last_look))[question.id]
            except TooLong as failure:
                outcome = Outcome.broke("judge", f"the quotes gathered from all parts do not fit: {failure}")
        if outcome.by_absence and any(each.details.get("unseen") for each in outcomes):
            outcome = outcome.with_details(unseen=True)
        return outcome.with_details(parts=len(by_part))


def _outcome(answer: Answer, question: Question, view: View) -> Outcome:
    from skilljudge.judge.proof import verify

    return Outcome.broke("judge", answer.cause) if isinstance(answer, Unreadable) else verify(answer, question, view)


def _is_worth_asking_again(outcome: Outcome) -> bool:
    return outcome.status in ("unverified", "error") and not outcome.details.get("disputed")


def _broken(questions: Sequence[Question], reason: str) -> Outcomes:
    return {question.id: Outcome.broke("judge", reason) for question in questions}


def _no_room(failure: TooLong) -> str:
    if isinstance(failure, CutOff):  # even for the smallest part, so it is not for want of context
        return f"{failure}. Raise the server's limit on the length of a reply, or let the model think less"
    return f"its context has no room for the transcript beside the query and the assertions ({failure})"
