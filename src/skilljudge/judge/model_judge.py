"""A judge that is a language model: it reads the view in as many parts as it needs, and must prove its verdicts."""

from collections.abc import Sequence
from dataclasses import replace

from skilljudge.core.concurrency import together
from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.judge.asking import Answer, Ask, Asker
from skilljudge.judge.base import Judgement, Question, View
from skilljudge.judge.prompts import Prompts
from skilljudge.judge.proof import verify
from skilljudge.judge.replies import Unreadable
from skilljudge.judge.splitting import Part, combine, excerpts, size, split
from skilljudge.llm.base import Model, total_usage
from skilljudge.llm.failures import Failure, TooLong

Outcomes = dict[str, Outcome]

_DEFAULT_CONTEXT_TOKENS = 128_000
_BYTES_PER_TOKEN = 3  # cautious for prose, about right for code and Chinese
_SMALLEST_PART = 1000


class ModelJudge:
    def __init__(self, name: str, model: Model, config: Config, cache: Cache) -> None:
        self.name = name
        self._model = model
        self._prompts = Prompts(config.judging.prompts)
        if config.judging.prompts:
            self._prompts.check()
        self._context = config.judging.context_tokens or _DEFAULT_CONTEXT_TOKENS
        self._fingerprint = digest(name, model.identity, self._prompts.sources, self._context)
        self._asker = Asker(model, self._prompts, cache, self._fingerprint, self._context // 4, config.votes > 1)

    def fingerprint(self) -> str:
        return self._fingerprint

    async def grade(self, view: View, questions: Sequence[Question], vote: int) -> Judgement:
        ask = Ask(view.query, view.passages, questions, "whole", vote, bill=[])
        room = self._room(ask)
        try:
            readings = await self._read_parts(ask, view, split(view.passages, room))
        except TooLong as failure:
            return Judgement(_broken(questions, _no_room(failure)), total_usage(ask.bill))
        outcomes = readings[0]
        if len(readings) > 1:
            combined = await together(self._combine(ask, view, each, readings, room) for each in questions)
            outcomes = {question.id: outcome for question, outcome in zip(questions, combined, strict=True)}
        return Judgement(outcomes, total_usage(ask.bill))

    async def close(self) -> None:
        await self._model.close()

    def _room(self, ask: Ask) -> int:
        """Bytes left for the transcript, once the reply has a quarter of the context and the rest has its share."""
        texts = [ask.query, *self._prompts.sources.values()]
        texts += [text for each in ask.questions for text in (each.text, *each.pass_examples, *each.fail_examples)]
        taken = sum(len(text.encode(errors="replace")) for text in texts)
        return max(self._context * 3 // 4 * _BYTES_PER_TOKEN - taken, 2 * _SMALLEST_PART)

    async def _read_parts(self, ask: Ask, view: View, parts: Sequence[Part]) -> list[Outcomes]:
        scope = "part" if len(parts) > 1 else ask.scope
        nested = await together(self._read(replace(ask, part=part, scope=scope), view) for part in parts)
        return [outcomes for readings in nested for outcomes in readings]

    async def _read(self, ask: Ask, view: View) -> list[Outcomes]:
        """The outcomes for one part, or for each of its pieces if the provider finds it too long."""
        try:
            return [await self._settle(ask, view)]
        except TooLong:
            whole = size(ask.part)
            first, *rest = parts = split(ask.part, max(whole * 3 // 5, _SMALLEST_PART))
            if max(map(size, parts)) >= whole:
                raise
        # The first piece goes alone: if no size fits, that shows after a few requests and not after thousands.
        ask = replace(ask, scope="part")
        return await self._read(replace(ask, part=first), view) + await self._read_parts(ask, view, rest)

    async def _settle(self, ask: Ask, view: View) -> Outcomes:
        """Asks, and asks once more, with the reason, about each verdict that is missing or lacks its proof."""
        outcomes: Outcomes = {}
        for _ in range(2):
            try:
                answers = await self._asker.ask(ask)
            except TooLong:
                raise
            except Failure as failure:
                return outcomes | _broken(ask.questions, str(failure))
            outcomes |= {each.id: _outcome(answers[each.id], each, view) for each in ask.questions}
            again = [each for each in ask.questions if outcomes[each.id].status in ("unverified", "error")]
            if not again:
                break
            complaints = {each.id: outcomes[each.id].reason.removeprefix("judge: ") for each in again}
            ask = replace(ask, questions=again, complaints=complaints)
        return outcomes

    async def _combine(
        self, ask: Ask, view: View, question: Question, readings: Sequence[Outcomes], room: int
    ) -> Outcome:
        outcomes = [reading[question.id] for reading in readings]
        outcome = combine(question, outcomes)
        if outcome is None:
            gathered = excerpts(view, (span for each in outcomes for span in each.evidence), room)
            last_look = replace(ask, part=gathered, questions=[question], scope="excerpts")
            try:
                outcome = (await self._settle(last_look, view))[question.id]
            except TooLong as failure:
                outcome = Outcome.broke("judge", f"the quotes gathered from all parts do not fit: {failure}")
        return outcome.with_details(parts=len(readings))


def _outcome(answer: Answer, question: Question, view: View) -> Outcome:
    return Outcome.broke("judge", answer.cause) if isinstance(answer, Unreadable) else verify(answer, question, view)


def _broken(questions: Sequence[Question], reason: str) -> Outcomes:
    return {question.id: Outcome.broke("judge", reason) for question in questions}


def _no_room(failure: TooLong) -> str:
    return f"its context has no room for the transcript beside the query and the assertions ({failure})"
