"""A view that is too long for a judge, as parts that fit, and the parts' verdicts as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.judge.base import Passage, View

Part = tuple[Passage, ...]

_TAG_BYTES = 40
_PIXELS_PER_BYTE = 250  # a token holds about 750 pixels, or three bytes
_OVERLAP = 400  # characters that two pieces of one event share, so that no sentence is only ever seen in halves
_MARGIN = 200  # characters shown around a quote in the last look


def size(passages: Iterable[Passage]) -> int:
    """Bytes in a prompt. They follow tokens more closely than characters do, across scripts."""
    return sum(
        _bytes(passage.text) + _bytes(passage.label) + _TAG_BYTES + _picture_bytes(passage) for passage in passages
    )


def _picture_bytes(passage: Passage) -> int:
    return passage.picture.width * passage.picture.height // _PIXELS_PER_BYTE if passage.picture else 0


def split(passages: Sequence[Passage], room: int) -> list[Part]:
    """Parts of at most `room` bytes that hold every passage. Only one that is too long by itself is divided."""
    parts: list[list[Passage]] = [[]]
    used = 0
    for piece in (piece for passage in passages for piece in _pieces(passage, room)):
        needed = size([piece])
        if parts[-1] and used + needed > room:
            parts.append([])
            used = 0
        parts[-1].append(piece)
        used += needed
    return [tuple(part) for part in parts]


def combine(question: Question, outcomes: Sequence[Outcome]) -> Outcome | None:
    """The verdict that the parts' verdicts come to. None: it takes a last look at their quotes together."""
    passes, fails = ([each for each in outcomes if each.status == status] for status in ("pass", "fail"))
    unsettled = [each for status in ("error", "unverified") for each in outcomes if each.status == status]
    if question.forbids:
        return (fails or unsettled or passes or outcomes)[0]
    quoted_fails = [each for each in fails if each.evidence]
    if passes and not quoted_fails:
        return passes[0]
    if unsettled and not passes:
        return unsettled[0]
    if sum(bool(each.evidence) for each in outcomes) > 1:
        return None
    return (quoted_fails or fails or outcomes)[0]


def excerpts(view: View, evidence: Iterable[Evidence], room: int) -> Part:
    """The quoted spans in the transcript's order, with the text around them where there is room for it."""
    spans = list(evidence)
    roomy = tuple(_excerpts(view, spans, _MARGIN))
    return roomy if size(roomy) <= room else tuple(_excerpts(view, spans, 0))


def _excerpts(view: View, spans: Sequence[Evidence], margin: int) -> Iterator[Passage]:
    for passage in view.passages:
        own = (span for span in spans if span.event == passage.event)
        places = ((span.start - passage.start, span.end - passage.start) for span in own)
        yield from passage.excerpts(
            (max(0, start - margin), end + margin) for start, end in places if 0 <= start < len(passage.text)
        )


def _pieces(passage: Passage, room: int) -> Iterator[Passage]:
    if size([passage]) <= room or passage.picture:
        yield passage
        return
    text, start = passage.text, 0
    room = max(room - size([replace(passage, text="")]), room // 2)
    while True:
        end = start + len(text[start : start + room].encode(errors="replace")[:room].decode(errors="ignore"))
        if end >= len(text):
            yield passage.excerpt(start, end)
            return
        end = _last_break(text, (start + end) // 2, end)
        yield passage.excerpt(start, end)
        overlap = min(_OVERLAP, (end - start) // 4)
        start = _last_break(text, end - overlap, end - overlap // 2)


def _last_break(text: str, earliest: int, latest: int) -> int:
    """The place after the last line's end in the range, else after its last space, else its end."""
    return next((at + 1 for gap in "\n " if (at := text.rfind(gap, earliest, latest)) >= 0), latest)


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
