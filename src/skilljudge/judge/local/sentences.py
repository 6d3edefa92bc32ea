"""The agent's own passages, cut into the sentences and lines that can be quoted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from skilljudge.judge.base import Passage, View
from skilljudge.judge.local.actions import introduction
from skilljudge.judge.local.words import affirmed, terms

Kind = Literal[
    "prose",
    "code",
    "suggestion",  # a command or a listing in a message, which is no sign that the agent ran it
    "bad_example",  # what a message shows as what not to do
]

_LONGEST = 400  # characters
_CONTEXT = 60
_LINE = re.compile(r"\S[^\n]*")
_FENCE = re.compile(r"(?:`{3,}|~{3,})\s*(?P<shell>(?:ba|z)?sh\b|shell|console|text|$)?[^`]*$")
_LIST_MARK = re.compile(r"(?:[-*+•>]|#{1,6}|\d{1,3}[.)])\s+")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[MD]r)[.!?]\s+(?=[A-Z`*\"“])|[。！？]")
_VERDICT_COMMENT = re.compile(
    r"(?:#|//|/\*|--|<!--)\s*(?:(?P<bad>❌|✗|(?:bad|wrong|incorrect|avoid|before|old|don['’]t)\s*(?:[:(—-]|$)"
    r"|(?:don['’]t|do not|never) do this)|✅|✓|good|right|correct|better|instead|after|new|do:)",
    re.IGNORECASE,
)
# A line that says that the list or the code below it is what not to do.
_WARNING = re.compile(r"\W*(?:avoid|never|do\W{0,3}n[o'’]t(?!\W+forget)|bad|wrong)\b[^.,;:]*:\W*", re.IGNORECASE)
_BULLET = re.compile(r"[-*+•]\s")
_PROSE_FILE = re.compile(r"\.(?:md|markdown|txt|rst)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence of prose or a line of code."""

    passage: Passage
    start: int
    end: int
    kind: Kind
    terms: frozenset[str]
    implied: frozenset[str]  # terms of the action that it opens, such as "read" for a path given to a reading tool

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def surroundings(self) -> tuple[int, int]:
        """Its span with a few words on each side."""
        text = self.passage.text
        start, end = max(0, self.start - _CONTEXT), min(len(text), self.end + _CONTEXT)
        before = re.search(r"\s\S" if start else r"\S", text[start : self.start + 1])
        after = re.match(r".*\S(?=\s)" if end < len(text) else r".*\S", text[self.end : end], re.DOTALL)
        return start + before.end() - 1 if before else self.start, self.end + (after.end() if after else 0)

    @property
    def code(self) -> bool:
        return self.kind != "prose"

    @property
    def affirmed(self) -> str:
        return affirmed(self.text, code=self.code)


def sentences_of(view: View) -> list[Sentence]:
    return [sentence for passage in view.passages if passage.own for sentence in _split(passage)]


def _split(passage: Passage) -> Iterator[Sentence]:
    implied = terms(introduction(passage)) if passage.role == "call" else frozenset()
    for line, kind in _lines(passage):
        mark = _LIST_MARK.match(line[0]) if kind == "prose" else None
        first = line.start() + (mark.end() if mark else 0)
        breaks = _SENTENCE_END.finditer(passage.text, first, line.end()) if kind == "prose" else ()
        for begin, finish in pairwise([first, *(found.end() for found in breaks), line.end()]):
            for start, end in _pieces(passage.text, begin, finish):
                yield Sentence(passage, start, end, kind, terms(passage.text[start:end]) | implied, implied)
                implied = frozenset()


def _lines(passage: Passage) -> Iterator[tuple[re.Match[str], Kind]]:
    markdown = passage.role == "message" or (passage.role == "file" and _PROSE_FILE.search(passage.label))
    block: Kind | None = None if markdown else "code"
    bad = warned = False
    for line in _LINE.finditer(passage.text):
        if markdown and (fence := _FENCE.match(line[0])):
            block = None if block else "code" if fence["shell"] is None else "suggestion"
            bad, warned = warned, False
            continue
        if block is None:
            bad = warned and bool(_BULLET.match(line[0]))
            warned = bad or bool(_WARNING.fullmatch(line[0]))
        if markdown and block and (comment := _VERDICT_COMMENT.match(line[0])):
            bad = bool(comment["bad"])
        yield line, "bad_example" if bad else block or "prose"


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
