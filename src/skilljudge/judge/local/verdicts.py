"""From what the model makes of a few excerpts to an outcome with its proof."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.judge.base import View
from skilljudge.judge.local.actions import introduction, without_argument_name
from skilljudge.judge.local.claims import Claim, answers_of, asks_about_form, claims_of, condition_of, rivals_of
from skilljudge.judge.local.language import foreign_language
from skilljudge.judge.local.search import Excerpt, Index, Search
from skilljudge.judge.local.sentences import Sentence
from skilljudge.judge.local.words import contradicts
from skilljudge.judge.matching import Needle

LogOdds = Callable[[str, str], float]

# An excerpt's score is the log odds that it shows the claim. The weights are a logistic regression, rounded, on the
# tuning halves of all the label sets together; docs/judge-accuracy.md has the method and the results.
_BIAS = -3.1
_ENTAILMENT = 0.45
_COVERAGE = 5.5
_LENGTH = 0.6  # the longer a claim, the more of its words are ones that no answer repeats
_NAMED_IN_CODE = 2.0  # the model was trained on prose, and doubts code that has the very identifiers
_SCATTERED = -1.5  # a long transcript has nearly every word somewhere
# These two are set by hand, against false passes.
_FORBIDDEN = 0.5
_CONTRADICTION = -2.0

_SURE = 1.0  # with a score above this, no further excerpt is read
_NO_TRACE = -3.0  # the score of a claim that the transcript gives the model nothing to read for
_WINDOWS = 2
_WINDOWS_IF_FORBIDDEN = 4  # to overlook a violation is to pass it
_LONGEST_ASSERTION = 1000  # characters; the model reads some 500 tokens well, and the excerpt needs its share
_WAY_OUT = "Use another --judge, or `skilljudge review`."
_DECORATION = re.compile(r"\*\*|`|\[[\d, ]+\]")


@dataclass(frozen=True)
class Finding:
    """Whether one claim is shown."""

    claim: Claim
    score: float
    evidence: tuple[Evidence, ...] = ()
    lacks: str = ""  # a name that the agent's text must have, and has not

    @property
    def shown(self) -> bool:
        return self.score > 0


class Reading:
    """One transcript, ready for any number of questions, from any number of threads."""

    def __init__(self, view: View, log_odds: LogOdds) -> None:
        self._index = Index(view)
        self._log_odds = log_odds

    def answer(self, question: Question) -> Outcome:
        if language := foreign_language(question.text, letters=1, words=2):
            return _unreadable("this assertion is", language)
        if len(question.text) > _LONGEST_ASSERTION:
            return _unsupported("read so long an assertion")
        if answers := answers_of(question):
            best = max(map(self._find, answers), key=lambda finding: finding.score)
            return _with_confidence(self._requirement(question, [best], 1), best)
        if asks_about_form(question):
            return _unsupported("judge form, length, counts or bounds")
        claims = claims_of(question)
        if not all(claim.terms for claim in claims):
            return _unsupported("tell what this assertion asks for")
        findings = []
        for claim in claims:
            findings.append(self._find(claim))
            if findings[-1].shown == question.forbids:
                break
        decisive = (max if question.forbids else min)(findings, key=lambda finding: finding.score)
        outcome = (
            self._prohibition(decisive) if question.forbids else self._requirement(question, findings, len(claims))
        )
        return _with_confidence(outcome, decisive)

    def _prohibition(self, finding: Finding) -> Outcome:
        if finding.shown:
            return Outcome.failed("the agent does what this forbids", *finding.evidence)
        return self._unread or Outcome.passed_by_absence("found nothing that this forbids")

    def _requirement(self, question: Question, findings: Sequence[Finding], parts: int) -> Outcome:
        last = findings[-1]
        if last.shown:
            evidence = dict.fromkeys(span for finding in findings for span in finding.evidence)
            return self._rival(question) or Outcome.passed(*evidence)
        if self._unread:
            return self._unread
        if question.conditional:
            if (condition := condition_of(question)) is None:
                return _unsupported("tell whether this applies")
            if not self._find(condition).shown:
                return Outcome.skipped("not_applicable", "found nothing that meets its condition")
        if last.lacks:
            return Outcome.failed(
                f"found no {last.lacks} in what the agent {'did' if last.claim.deed else 'wrote or did'}"
            )
        part = f'"{last.claim.sentence}"' if parts > 1 else "this"
        return Outcome.failed(f"found nothing that shows {part}")

    def _rival(self, question: Question) -> Outcome | None:
        """An agent that uses both fails "Uses X, not Y"."""
        for name in rivals_of(question):
            for sentence in self._index.sentences:
                if sentence.kind != "bad_example" and name.found_in(sentence.text) and name.found_in(sentence.affirmed):
                    return Outcome.failed(f"the agent uses {name.text} too", *_quoted([sentence]))
        return None

    def _find(self, claim: Claim) -> Finding:
        search = Search(self._index, claim)
        if missing := search.missing_names():
            return Finding(claim, _NO_TRACE, lacks=" or ".join(name.text for name in missing[0]))
        best = Finding(claim, _NO_TRACE)
        for excerpt in search.excerpts(_WINDOWS_IF_FORBIDDEN if claim.forbidden else _WINDOWS):
            if (evidence := _quoted(excerpt.quotes)) and (score := self._score(excerpt, claim)) > best.score:
                best = Finding(claim, score, evidence)
            if best.score > _SURE:
                break
        return best

    def _score(self, excerpt: Excerpt, claim: Claim) -> float:
        """The model reads the quotes in their context and on their own, so that they are what the verdict rests on."""
        texts = dict.fromkeys(map(_as_paragraph, (excerpt.sentences, excerpt.quotes)))
        entailment = sum(self._log_odds(text, claim.sentence) for text in texts) / len(texts)
        code = sum(sentence.code for sentence in excerpt.quotes) / len(excerpt.quotes)
        return (
            _BIAS
            + _ENTAILMENT * entailment
            + _COVERAGE * (excerpt.coverage + excerpt.focus) / 2
            + _LENGTH * math.log(len(claim.terms) or 1)
            + _NAMED_IN_CODE * excerpt.named * code
            + _SCATTERED * excerpt.scattered
            + (_FORBIDDEN if claim.forbidden else _CONTRADICTION * contradicts(excerpt.quotes[0].text, claim.sentence))
        )

    @cached_property
    def _unread(self) -> Outcome | None:
        """No verdict can rest on absence where text in another language could hide a proof or a violation."""
        for sentence in self._index.sentences:
            if language := foreign_language(sentence.text, letters=4, words=None if sentence.code else 4):
                return _unreadable("the agent wrote", language)
        return None


def _with_confidence(outcome: Outcome, decisive: Finding) -> Outcome:
    confidence = round(1 / (1 + math.exp(-abs(decisive.score))), 2)
    return outcome if outcome.skip else outcome.with_details(confidence=confidence)


def _unreadable(what: str, language: str) -> Outcome:
    return Outcome.skipped("unreadable", f"{what} in {language}, and the local judge reads only English. {_WAY_OUT}")


def _unsupported(what: str) -> Outcome:
    return Outcome.skipped("unsupported", f"the local judge cannot {what}. {_WAY_OUT}")


def _quoted(sentences: Sequence[Sentence]) -> tuple[Evidence, ...]:
    """Evidence that meets the proof rule of every judge. A scrap is quoted with the lines around it."""
    evidence = []
    for sentence in sentences:
        passage = sentence.passage
        for start, end in ((sentence.start, sentence.end), sentence.surroundings):
            if Needle(passage.text[start:end]).shows_something(passage):
                evidence.append(passage.evidence(start, end))
                break
    return tuple(evidence)


def _as_paragraph(sentences: Sequence[Sentence]) -> str:
    parts = []
    in_order = sorted(sentences, key=lambda sentence: (sentence.passage.event, sentence.passage.start, sentence.start))
    for passage, lines in groupby(in_order, key=lambda sentence: sentence.passage):
        parts.append(introduction(passage))
        parts += (without_argument_name(line.text) if line.code else _DECORATION.sub("", line.text) for line in lines)
    return " ".join(filter(None, parts))
