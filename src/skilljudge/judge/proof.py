"""The proof rule: a verdict counts only once its quotes have been found in what the judge was shown."""

import re
from collections.abc import Callable, Iterator, Sequence

from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.judge.base import Gap, Passage, View
from skilljudge.judge.matching import Needle, Span
from skilljudge.judge.pictures import cited_picture
from skilljudge.judge.replies import Verdict
from skilljudge.judge.wording import subject_of

_SHOWN_OF_QUOTE = 120
_DOTS = r"(?:\.{3,}|…+|\. \. \.)"
# In code a gap may be written as a comment, and be followed by the brackets that close what it leaves out.
_ELLIPSIS = re.compile(
    rf"(\[{_DOTS}\]|(?<=\s)\({_DOTS}\)|/\* ?{_DOTS} ?\*/|(?:(?://|#) ?)?{_DOTS}(?:\s*[)}}\]][\s)}}\];,]*)?)"
)
_FULL_STOP = re.compile(r"(?<=[\w)`*])[.。]\Z")
_ESCAPED_TAG = re.compile(r"&lt;(?=\s*/?\s*[A-Za-z|])")
_WRAPPED = re.compile(r"""["“'‘«「](.+)["”'’»」]""", re.S)
_MOST_PIECES = 40


def verify(verdict: Verdict, question: Question, view: View) -> Outcome:
    """The verdict with its evidence, or `unverified` with what it lacks."""
    if verdict.verdict == "wrong_kind":
        kind = "prohibition" if question.forbids else "requirement"
        if question.disputable:
            return Outcome.unverified(f"the judge disputes that it is a {kind}").with_details(disputed=True)
        return _lacks(verdict, f"it is to be judged as a {kind}")
    if verdict.verdict == "not_applicable" and not question.conditional:
        return Outcome.unverified("the judge said not_applicable, but the assertion has no condition")
    needs_quote = verdict.verdict == ("fail" if question.forbids else "pass")
    if needs_quote and verdict.basis != "quote":
        rule = "a prohibition fails" if question.forbids else "a requirement passes"
        return _lacks(verdict, f"it rests on absence, and {rule} only by a quote")

    found = {quote: locate(quote, view) for quote in verdict.quotes if quote.strip()}
    spans = tuple(dict.fromkeys(span for evidence in found.values() for span in evidence))
    for quote, evidence in found.items():
        if not evidence and not (spans and _is_true_scrap(quote, view)):
            return _lacks(verdict, _why_refused(quote))
    details = {} if verdict.unseen is None else {"unseen": verdict.unseen}
    if verdict.verdict == "not_applicable":
        return Outcome("skipped", verdict.reason, spans, by_absence=True, skip="not_applicable", details=details)
    if verdict.basis == "quote" and all(span.source == "output" for span in spans):
        return _lacks(verdict, "it quotes nothing that is the agent's own work" if spans else "it gave no quote")
    if verdict.basis == "absence" or (question.forbids and verdict.verdict == "pass"):
        return Outcome(verdict.verdict, verdict.reason, spans, by_absence=True, details=details)
    return Outcome(verdict.verdict, verdict.reason, spans)


def gap_under(outcome: Outcome, question: Question, view: View) -> Gap | None:
    """What the view does not show, if a verdict by absence may be wrong because of it.

    Nor does the agent's own word settle an assertion that names a document or picture which is not shown.
    """
    subject = subject_of(question.text)
    is_hearsay = outcome.status == "pass" and all(span.source == "said" for span in outcome.evidence)
    if (outcome.by_absence or is_hearsay) and subject not in ("words", "actions"):
        for gap in view.gaps:
            if any(name in question.text for name in gap.names):
                return gap
    if not outcome.by_absence:
        return None
    judge_says = outcome.details.get("unseen")
    for gap in view.gaps:
        is_about_it = subject in gap.hides or "words" in gap.hides  # what hides even words hides anything
        if is_about_it and (gap.firm or judge_says is None):
            return gap
        if gap.presumed and subject is None and judge_says is None:
            return gap
    return view.gaps[-1] if judge_says and view.gaps else None


def _is_true_scrap(quote: str, view: View) -> bool:
    """Too short to be proof, but really there. It adds nothing to the other quotes, and takes nothing from them."""
    needle = Needle(quote)
    citable = (passage for passage in view.passages if passage.role != "user")
    return not needle.is_substantial and any(needle.exactly_in(passage) for passage in citable)


def _lacks(verdict: Verdict, cause: str) -> Outcome:
    return Outcome.unverified(f"the judge said {verdict.verdict}, but {cause}")


def _why_refused(quote: str) -> str:
    shown = " ".join(quote.split())
    shown = shown if len(shown) <= _SHOWN_OF_QUOTE else shown[:_SHOWN_OF_QUOTE] + "…"
    if not Needle(quote).is_substantial:
        return f'the quote "{shown}" is too short to show anything'
    return f'the quote "{shown}" is not in what the agent wrote or did'


def locate(quote: str, view: View) -> list[Evidence]:
    """A span for each part of the quote, or none. The agent's own words come first; the user's never count."""
    if picture := cited_picture(quote, view.passages):
        return picture
    citable = [passage for passage in view.passages if passage.role != "user" and not passage.picture]
    own = [passage for passage in citable if passage.own]
    spellings = list(_spellings(quote))
    for passages in (own, citable):
        for spelling in spellings:
            if evidence := _whole(spelling, passages) or _in_parts(spelling, passages):
                return evidence
    return []


def _spellings(quote: str) -> Iterator[str]:
    """The quote as given, and without what a judge may add: the prompt's escapes, quotation marks, a full stop."""
    for text in dict.fromkeys([quote.strip(), _ESCAPED_TAG.sub("<", quote.strip())]):
        spellings = [text]
        if wrapped := _WRAPPED.fullmatch(text):
            spellings.append(wrapped[1])
        for spelling in filter(None, spellings):
            yield from dict.fromkeys([spelling, _FULL_STOP.sub("", spelling)])


def _whole(quote: str, passages: Sequence[Passage]) -> list[Evidence]:
    needle = Needle(quote)
    # What was done is better proof than the same words said.
    candidates = sorted(passages, key=lambda passage: passage.role == "message")
    finders: list[Callable[[Passage], Span | None]] = [needle.as_a_whole_in]
    if needle.is_substantial:
        finders = [needle.exactly_in, needle.loosely_in]
    for find in finders:
        for passage in candidates:
            if span := find(passage):
                return [passage.evidence(*span)]
    return []


def _in_parts(quote: str, passages: Sequence[Passage]) -> list[Evidence]:
    pieces = _ELLIPSIS.split(quote)  # text at the even places, ellipses at the odd ones
    if not 1 < len(pieces) <= 2 * _MOST_PIECES:
        return []
    runs = _Runs(pieces)
    for group in (*([passage] for passage in passages), passages):
        if evidence := runs.in_order(group):
            return evidence
    return []


class _Runs:
    """A quote's pieces. Each `...` between them is either the transcript's own or marks a gap."""

    def __init__(self, pieces: list[str]) -> None:
        self._pieces = pieces
        self._needles: dict[tuple[int, int], Needle] = {}

    def in_order(self, passages: Sequence[Passage]) -> list[Evidence]:
        evidence: list[Evidence] = []
        first, index, position = 0, 0, 0
        while first < len(self._pieces):
            if not self._pieces[first].strip():
                first += 2
                continue
            found = self._longest(first, passages, index, position)
            if not found:
                return []
            first, index, start, position = found
            evidence.append(passages[index].evidence(start, position))
        return evidence

    def _longest(
        self, first: int, passages: Sequence[Passage], index: int, position: int
    ) -> tuple[int, int, int, int] | None:
        """The longest run from this piece on that is found: the next piece, the passage, and the span in it."""
        for last in range(len(self._pieces) - 1, first - 1, -2):
            needle = self._needles.setdefault((first, last), Needle("".join(self._pieces[first : last + 1])))
            if not needle.is_substantial:
                continue
            for at in range(index, len(passages)):
                offset = position if at == index else 0
                if span := needle.exactly_in(passages[at], offset) or needle.loosely_in(passages[at], offset):
                    return last + 2, at, *span
        return None
