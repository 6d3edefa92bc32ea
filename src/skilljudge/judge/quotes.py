"""Finds a judge's quote in what it was shown."""

import re
from collections.abc import Iterator, Sequence

from skilljudge.core.evidence import Evidence
from skilljudge.judge.base import Passage, View
from skilljudge.judge.matching import Needle

_DOTS = r"(?:\.{3,}|…+|\. \. \.)"
# In code a gap may be written as a comment, and be followed by the brackets that close what it leaves out.
_ELLIPSIS = re.compile(
    rf"(\[{_DOTS}\]|(?<=\s)\({_DOTS}\)|/\* ?{_DOTS} ?\*/|(?:(?://|#) ?)?{_DOTS}(?:\s*[)}}\]][\s)}}\];,]*)?)"
)
_FULL_STOP = re.compile(r"(?<=[\w)`*])[.。]\Z")
_ESCAPED_TAG = re.compile(r"&lt;(?=\s*/?\s*[A-Za-z|])")
_WRAPPED = re.compile(r"""["“'‘«「](.+)["”'’»」]""", re.S)
_MOST_PIECES = 40


def locate(quote: str, view: View) -> list[Evidence]:
    """A span for each part of the quote, or none. The agent's own words come first; the user's never count."""
    citable = [passage for passage in view.passages if passage.role != "user"]
    own = [passage for passage in citable if passage.own]
    readings = list(_readings(quote))
    for passages in (own, citable):
        for reading in readings:
            if evidence := _whole(reading, passages) or _in_parts(reading, passages):
                return evidence
    return []


def _readings(quote: str) -> Iterator[str]:
    """The quote as given, and without what a judge may add: the prompt's escapes, quotation marks, a full stop."""
    for text in dict.fromkeys([quote.strip(), _ESCAPED_TAG.sub("<", quote.strip())]):
        for reading in filter(None, [text, wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else ""]):
            yield from dict.fromkeys([reading, _FULL_STOP.sub("", reading)])


def _whole(quote: str, passages: Sequence[Passage]) -> list[Evidence]:
    needle = Needle(quote)
    # What was done is better proof than the same words said.
    candidates = sorted(filter(needle.shows_something, passages), key=lambda passage: passage.role == "message")
    for find in (needle.exactly_in, needle.loosely_in):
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
