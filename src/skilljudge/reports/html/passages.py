"""An event's text, cut into the parts that the page shows.

The page never counts characters, since it counts them differently: it gets text that is already cut at each quote.
"""

import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from skilljudge.reports.report import inert
from skilljudge.sandbox.redact import redact

_CONTEXT = 240  # characters kept on each side of a quote
_SHORTEST_CUT = 120
_FENCED = re.compile(r"^ {0,3}(`{3,}|~{3,})[^\n]*\n.*?(?:^ {0,3}\1[`~]*[ \t]*(?:\n|\Z)|\Z)", re.MULTILINE | re.DOTALL)

Span = tuple[int, int]
# Plain text; or the number of characters left out; or text, the quotes that cover it, and whether it is code.
Part = str | int | tuple[str, list[str], bool]


class Passage(NamedTuple):
    parts: list[Part]
    quotes: dict[str, str]  # as they read once the whole text is redacted


def passage(text: str, quotes: Mapping[str, Span], limit: int, prose: bool) -> Passage:
    """Redacted, and abridged to about `limit` characters. A quote is never cut. In prose, code fences are marked."""
    clean = redact(text)
    spans = dict(quotes) if clean == text else {name: _moved(text, clean, span) for name, span in quotes.items()}
    fences = [found.span() for found in _FENCED.finditer(clean)] if prose else []
    parts: list[Part] = []
    shown = 0
    for start, end in _kept(len(clean), list(spans.values()), limit):
        if start > shown:
            parts.append(start - shown)
        cuts = {start, end, *(edge for span in (*spans.values(), *fences) for edge in span if start < edge < end)}
        for left, right in pairwise(sorted(cuts)):
            names = [name for name, span in spans.items() if span[0] <= left < span[1]]
            code = any(fence[0] <= left < fence[1] for fence in fences)
            piece = inert(clean[left:right].replace("\r\n", "\n"))
            parts.append((piece, names, code) if names or code else piece)
        shown = end
    return Passage(parts, {name: inert(clean[start:end]) for name, (start, end) in spans.items()})


def _moved(text: str, clean: str, span: Span) -> Span:
    """Where a span went. The text is redacted whole, as a key that a quote cuts in two would not be recognised."""
    start = _alike(redact(text[: span[0]]), clean)
    end = len(clean) - _alike(redact(text[span[1] :])[::-1], clean[::-1])
    return start, max(start, end)


def _alike(one: str, other: str) -> int:
    """How many characters the two begin with in common."""
    return bisect(range(1, len(one) + 1), False, key=lambda length: not other.startswith(one[:length]))


def _kept(length: int, spans: Sequence[Span], limit: int) -> list[Span]:
    """The start, the end, and each quote with its surroundings."""
    wanted = [(0, limit * 2 // 3), (length - limit // 3, length), *((a - _CONTEXT, b + _CONTEXT) for a, b in spans)]
    kept: list[Span] = []
    for start, end in sorted((max(0, start), min(length, end)) for start, end in wanted):
        if kept and start <= kept[-1][1] + _SHORTEST_CUT:
            kept[-1] = kept[-1][0], max(end, kept[-1][1])
        else:
            kept.append((start, end))
    return kept
