"""From what the model makes of a few excerpts to an outcome with its proof."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from skilljudge.judge.base import Question, View
from skilljudge.judge.local.claims import Claim, asks_about_form, claim_of, condition_of
from skilljudge.judge.local.language import foreign_language
from skilljudge.judge.local.search import Excerpt, Index, Search
from skilljudge.judge.local.sentences import Sentence, sentences_of
from skilljudge.results.outcome import Outcome
from skilljudge.transcripts.evidence import Evidence

LogOdds = Callable[[str, str], float]

_EXCERPTS = 2
_WAY_OUT = "Use another --judge, or `skilljudge review`."
_DECORATION = re.compile(r"\*\*|`|\[[\d, ]+\]")


@dataclass(frozen=True)
class Finding:
    score: float  # log odds that the claim is shown
    reason: str = ""
    quotes: tuple[Sentence, ...] = ()

    @property
    def shown(self) -> bool:
        return self.score > 0


class Reading:
    """One transcript, ready for any number of questions."""

    def __init__(self, view: View, log_odds: LogOdds) -> None:
        self._index = Index(sentences_of(view))
        self._log_odds = log_odds

    def answer(self, question: Question) -> Outcome:
        if language := foreign_language(question.text, letters=1, words=2):
            return _unreadable("this assertion", language)
        if asks_about_form(question):
            return Outcome.skipped("unsupported", f"the local judge cannot judge form, length or counts. {_WAY_OUT}")
        if not self._index.sentences:
            return Outcome.skipped("unreadable", "the agent wrote nothing for the local judge to read")
        finding = self._find(claim_of(question))
        outcome = self._outcome(question, finding)
        confidence = 1 / (1 + math.exp(-abs(finding.score)))
        return outcome if outcome.skip else outcome.with_details(confidence=round(confidence, 3))

    def _outcome(self, question: Question, finding: Finding) -> Outcome:
        evidence = [_evidence(sentence) for sentence in finding.quotes]
        if finding.shown:
            return Outcome.failed("the agent does this", *evidence) if question.forbids else Outcome.passed(*evidence)
        if self._unread:
            return _unreadable("some of the agent's text", self._unread)
        if question.forbids:
            return Outcome.passed_by_absence("found nothing that does this")
        if question.conditional:
            if (condition := condition_of(question)) is None:
                return Outcome.skipped("unsupported", f"the local judge cannot tell whether this applies. {_WAY_OUT}")
            if not self._find(condition).shown:
                return Outcome.skipped("not_applicable", "found nothing that meets its condition")
        return Outcome.failed(finding.reason or "found nothing that shows this", *evidence)

    def _find(self, claim: Claim) -> Finding:
        search = Search(self._index, claim)
        if missing := search.missing_names():
            return Finding(-3, f"the agent does not use {' or '.join(name.text for name in missing[0])}")
        best = Finding(-3)
        for excerpt in search.excerpts(_EXCERPTS):
            score = self._score(excerpt, claim)
            if score > best.score:
                best = Finding(score, quotes=excerpt.quotes)
        return best if best.shown else replace(best, quotes=())

    def _score(self, excerpt: Excerpt, claim: Claim) -> float:
        return self._log_odds(_as_paragraph(excerpt.sentences), claim.sentence) + 4 * (excerpt.coverage - 0.6)

    @cached_property
    def _unread(self) -> str | None:
        """The language of text that could hide a proof or a violation from the model."""
        found = (foreign_language(s.text, letters=6, words=1000 if s.code else 5) for s in self._index.sentences)
        return next(filter(None, found), None)


def _unreadable(what: str, language: str) -> Outcome:
    return Outcome.skipped("unreadable", f"{what} is in {language}, and the local judge reads only English. {_WAY_OUT}")


def _evidence(sentence: Sentence) -> Evidence:
    return sentence.passage.evidence(sentence.start, sentence.end)


def _as_paragraph(sentences: Sequence[Sentence]) -> str:
    parts = []
    for passage, group in groupby(sentences, key=lambda sentence: sentence.passage):
        lead = {"call": f"The assistant calls {passage.label}: ", "file": f"The assistant writes {passage.label}: "}
        parts.append(
            lead.get(passage.role, "") + " ".join(s.text if s.code else _DECORATION.sub("", s.text) for s in group)
        )
    return " ".join(parts)
