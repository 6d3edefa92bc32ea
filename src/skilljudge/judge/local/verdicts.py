"""From what the model makes of an excerpt to a pass with its proof, or to no verdict. It never fails an assertion."""

import math
import re
from collections.abc import Callable, Iterable

from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.judge.base import View
from skilljudge.judge.local.actions import introduction, without_argument_name
from skilljudge.judge.local.claims import Claim, claim_of, forbidden_names
from skilljudge.judge.local.language import foreign_language
from skilljudge.judge.local.search import Excerpt, Index, Search
from skilljudge.judge.local.sentences import Sentence
from skilljudge.judge.local.words import contradicts
from skilljudge.judge.matching import Needle

LogOdds = Callable[[str, str], float]

# An excerpt's score is the log odds that it shows the claim. docs/judge-accuracy.md says how these were fitted.
_BIAS = -0.4
_WEIGHTS = {"entailment": 0.4, "coverage": 2.4, "phrasing": 2.0}
_SURE = 1.35

_LONGEST_ASSERTION = 1000  # characters; the model reads some 500 tokens well, and the excerpt needs its share
_DECORATION = re.compile(r"\*\*|`|\[[\d, ]+\]")


class Reading:
    """One transcript, ready for any number of questions, from any number of threads."""

    def __init__(self, view: View, log_odds: LogOdds) -> None:
        self._index = Index(view)
        self._log_odds = log_odds

    def answer(self, question: Question) -> Outcome:
        if len(question.text) > _LONGEST_ASSERTION:
            return Outcome.skipped("unsupported", "the local judge cannot read so long an assertion")
        if language := foreign_language(question.text):
            return Outcome.skipped("unreadable", f"this is in {language}, and the local judge reads only English")
        if question.forbids:
            return self._prohibition(question)
        return self._requirement(claim_of(question))

    def _prohibition(self, question: Question) -> Outcome:
        names = forbidden_names(question)
        if not names:
            excerpt = Search(self._index, claim_of(question)).best_excerpt()
            return _unsure(
                "can rule out only an exact name, such as one in backticks", excerpt.quotes if excerpt else ()
            )
        for name in names:
            if sentence := self._index.use_of(name):
                return _unsure(f"found {name.text}, and cannot tell whether that breaks this", [sentence])
        listed = " or ".join(name.text for name in names)
        return Outcome.passed_by_absence(f"the agent uses {listed} nowhere")

    def _requirement(self, claim: Claim) -> Outcome:
        excerpt = Search(self._index, claim).best_excerpt()
        if excerpt is None:
            return _unsure("found nothing that could show this", ())
        if doubt := self._doubt(claim, excerpt):
            return _unsure(doubt, excerpt.quotes)
        signals = {
            "entailment": self._log_odds(_as_paragraph(excerpt), claim.sentence),
            "coverage": excerpt.coverage,
            "phrasing": excerpt.phrasing,
        }
        if signals["entailment"] < 0 and contradicts(excerpt.quotes[0].text, claim.sentence):
            return _unsure("found what may be the opposite", excerpt.quotes)
        score = _BIAS + sum(weight * signals[name] for name, weight in _WEIGHTS.items())
        evidence = _quoted(excerpt.quotes)
        if score < _SURE or not evidence:
            outcome = _unsure("is not sure that the nearest passage shows this", excerpt.quotes)
            return outcome.with_details(signals=signals)
        return Outcome.passed(*evidence).with_details(signals=signals, confidence=round(1 / (1 + math.exp(-score)), 2))

    def _doubt(self, claim: Claim, excerpt: Excerpt) -> str | None:
        """What rules out a pass, however well the words match."""
        if claim.measures:
            return "cannot measure or count"
        if excerpt.lacks:
            return f"found no {' or '.join(name.text for name in excerpt.lacks[0])} where it would show this"
        if not excerpt.whole:
            return "found only a part of this"
        for rival in claim.rivals:
            if self._index.use_of(rival):
                return f"found {rival.text} too"
        return None


def _unsure(why: str, nearest: Iterable[Sentence]) -> Outcome:
    return Outcome("unverified", f"the local judge {why}", _quoted(nearest)[:1])


def _quoted(sentences: Iterable[Sentence]) -> tuple[Evidence, ...]:
    """Evidence that meets the proof rule of every judge. A scrap is quoted with the lines around it."""
    evidence = []
    for sentence in sentences:
        passage = sentence.passage
        for start, end in ((sentence.start, sentence.end), sentence.surroundings):
            if Needle(passage.text[start:end]).shows_something(passage):
                evidence.append(passage.evidence(start, end))
                break
    return tuple(evidence)


def _as_paragraph(excerpt: Excerpt) -> str:
    passage = excerpt.lines[0][0].passage
    parts = [introduction(passage)]
    for sentence, proof in excerpt.lines:
        if sentence.kind == "prose":
            parts.append(_DECORATION.sub("", sentence.text))
        else:
            parts.append(without_argument_name(proof.removeprefix(sentence.action).strip()))
    return " ".join(filter(None, parts))
