"""Tool output, abridged to its two ends and the lines that bear on the assertions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple

from skilljudge.core.scenario import Question
from skilljudge.judge.base import FILLER, Gap, Passage, View
from skilljudge.judge.wording import subject_of


class Budget(NamedTuple):
    """Characters of tool output."""

    shared: int  # by all of a trial's outputs
    least: int  # that one of them gets
    most: int


USUAL = Budget(2400, 160, 1500)
SECOND_LOOK = Budget(200_000, 160, 200_000)
CUT_OUTPUT = Gap("tool output at [...]", frozenset({"output"}))

_LONGEST_LINE = 200
_MOST_HITS = 20  # for one term in one output
_TERM = re.compile(r"[\u3040-\u9fff]{2}|\d[\d.,]*\d|[^\W\d_]{3,}")
_ENDING = re.compile(r"(?<=\w{4})(?:ing|e?[sd]|e)$")
_ANY_ASSERTION = FILLER | {"does", "did", "never", "agent", "use", "uses", "any", "all", "before", "after", "what"}
_BAD_NEWS = ("fail", "error")


class _Line(NamedTuple):
    event: int
    start: int
    end: int


def abridged(view: View, questions: Sequence[Question] = (), budget: Budget = USUAL) -> View:
    """The view within the budget. Up to half of what long outputs get goes to the lines between their ends."""
    outputs = [passage for passage in view.passages if passage.is_tool_output]
    allowance = _allowance([len(passage.text) for passage in outputs], budget)
    long = {passage.event: passage for passage in outputs if len(passage.text) > allowance}
    if not long:
        return view
    lines = _telling_lines(list(long.values()), questions, allowance // 4, allowance * len(long) // 2)
    for_ends = allowance - sum(line.end - line.start for line in lines) // len(long)
    passages: list[Passage] = []
    for passage in view.passages:
        if passage.is_tool_output and passage.event in long:
            spans = [(line.start, line.end) for line in lines if line.event == passage.event]
            passages += passage.excerpts([*spans, *_ends(passage.text, for_ends // 2)])
        else:
            passages.append(passage)
    return replace(view, passages=tuple(passages), gaps=(*view.gaps, CUT_OUTPUT))


def _allowance(lengths: Sequence[int], budget: Budget) -> int:
    """The length that outputs are cut to. What short ones leave of the budget goes to the long ones."""
    left = budget.shared
    for index, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - index)
        if length > share:
            return min(max(share, budget.least), budget.most)
        left -= length
    return budget.most


def _ends(text: str, length: int) -> list[tuple[int, int]]:
    """The start and the end of a text, cut between words."""
    head = re.match(r".*\S(?=\s)", text[: length + 1], re.S)
    before_tail = len(text) - length - 1
    space = re.search(r"\s+(?=\S)", text[before_tail:])
    return [(0, head.end() if head else length), (before_tail + (space.end() if space else 1), len(text))]


def _telling_lines(outputs: Sequence[Passage], questions: Sequence[Question], margin: int, room: int) -> list[_Line]:
    """Each assertion in turn takes its best line, until the room is used. The margins are shown anyway."""
    terms = sorted({_terms(question.text) for question in questions})
    hits: dict[str, list[_Line]] = {term: [] for own in terms for term in own}
    texts = {passage.event: passage.text for passage in outputs}
    for event, text in texts.items():
        lowered = text.lower()
        if len(lowered) != len(text):  # a few letters grow, which would shift every offset
            lowered = text
        for term, found in hits.items():
            found += (_Line(event, *span) for span in islice(_lines_with(term, lowered, margin), _MOST_HITS))
    chosen: dict[str, _Line] = {}
    for turn in zip_longest(*(_ranked(own, hits) for own in terms)):
        for line in filter(None, turn):
            text = texts[line.event][line.start : line.end]
            if text not in chosen and len(text) <= room:
                chosen[text] = line
                room -= len(text)
    return list(chosen.values())


@lru_cache(maxsize=4096)
def _terms(assertion: str) -> tuple[str, ...]:
    stems = {_ENDING.sub("", word) for word in _TERM.findall(assertion.lower()) if word not in _ANY_ASSERTION}
    if subject_of(assertion) == "output":
        stems.update(_BAD_NEWS)  # or "the tests pass" would be shown only the tests that do
    return tuple(sorted(stems))


def _lines_with(term: str, text: str, margin: int) -> Iterator[tuple[int, int]]:
    """Of a long line, only the words around the term."""
    at = text.find(term, margin)
    while 0 <= at < len(text) - margin:
        start = text.rfind("\n", 0, at) + 1
        end = text.find("\n", at)
        if end < 0:
            end = len(text)
        if end - start > _LONGEST_LINE:
            earliest, latest = max(start, at - _LONGEST_LINE // 2), min(end, at + _LONGEST_LINE // 2)
            start = max(earliest, text.find(" ", earliest, at) + 1)
            space = text.rfind(" ", at + len(term), latest)
            end = latest if space < 0 else space
        yield start, end
        at = text.find(term, end)


def _ranked(terms: Sequence[str], hits: dict[str, list[_Line]]) -> list[_Line]:
    """A rare term says more than a common one. Among equals the later line wins, as it tells how things ended."""
    scores: dict[_Line, float] = defaultdict(float)
    for term in terms:
        for line in hits[term]:
            scores[line] += len(hits[term]) ** -0.5
    return sorted(scores, key=lambda line: (scores[line], line), reverse=True)
