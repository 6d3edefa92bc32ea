"""The agent's own passages, cut into the sentences and lines that can be quoted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from skilljudge.judge.base import Passage, View
from skilljudge.judge.local.words import affirmed, terms

_LONGEST = 400  # characters
_LINE = re.compile(r"\S[^\n]*")
_FENCE = re.compile(r"```|~~~")
_LIST_MARK = re.compile(r"(?:[-*+•>]|#{1,6}|\d{1,3}[.)])\s+")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[MD]r)[.!?]\s+(?=[A-Z`*\"“])|[。！？]")
_PROSE_FILE = re.compile(r"\.(?:md|markdown|txt|rst)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence of prose or a line of code."""

    passage: Passage
    start: int
    end: int
    code: bool
    opens_line: bool
    terms: frozenset[str]

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def affirmed(self) -> str:
        return affirmed(self.text, code=self.code)


def sentences_of(view: View) -> list[Sentence]:
    return [sentence for passage in view.passages if passage.own for sentence in _split(passage)]


def _split(passage: Passage) -> Iterator[Sentence]:
    prose = passage.role == "message" or (passage.role == "file" and bool(_PROSE_FILE.search(passage.label)))
    fenced = False
    for line in _LINE.finditer(passage.text):
        if prose and _FENCE.match(line[0]) and len(line[0].split()) == 1:
            fenced = not fenced
            continue
        code = fenced or not prose
        mark = None if code else _LIST_MARK.match(line[0])
        first = line.start() + (mark.end() if mark else 0)
        ends = [] if code else [found.end() for found in _SENTENCE_END.finditer(passage.text, first, line.end())]
        for begin, finish in zip([first, *ends], [*ends, line.end()], strict=True):
            for start, end in _pieces(passage.text, begin, finish):
                yield Sentence(passage, start, end, code, start == first, terms(passage.text[start:end]))


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Spans short enough to quote, cut between words where there are any."""
    while start < end:
        stop = end
        if end - start > _LONGEST:
            gap = max(text.rfind(mark, start + _LONGEST // 2, start + _LONGEST) for mark in " ,;")
            stop = gap + 1 if gap >= 0 else start + _LONGEST
        if piece := text[start:stop].rstrip():
            yield start, start + len(piece)
        start = stop
