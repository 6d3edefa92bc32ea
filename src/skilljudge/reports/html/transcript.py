"""A transcript as the page gets it: whole and redacted, with the place of each quote in that text.

The page folds long events itself, so that a reader can open them. Only what no page could hold is left out here.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from skilljudge.core.events import Event, EventKind, Evidence
from skilljudge.core.facts import Facts
from skilljudge.reports.report import publishable

Span = tuple[int, int]

_CONTEXT = 240  # characters kept on each side of a quote
_SHORTEST_CUT = 120
_LEAST_LIMIT = 150
_TITLES: dict[EventKind, str] = {
    "user": "User",
    "message": "Agent",
    "thinking": "Thinking",
    "notice": "Notice",
    "verifier": "Verifier",
}
_SPEAKERS = {"follow_up": "a follow-up", "script": "a scripted answer", "model": "played by a model"}
_NO_ROOM = "The picture does not fit in this page. `review --web` shows it."


class Passage(NamedTuple):
    text: str
    spans: list[Span]


class Place(NamedTuple):
    """Where the page finds a quote. A browser counts in UTF-16 units."""

    event: int
    start: int
    end: int
    text: str  # as it reads once the whole event is redacted


def shown(text: str) -> str:
    return publishable(text.replace("\r\n", "\n") if "\r" in text else text)


def passage(text: str, spans: Sequence[Span], limit: int | None = None) -> Passage:
    """The text as it is shown, and where the spans went. A limit abridges it, but never inside a span."""
    clean = shown(text)
    moved = list(spans) if clean == text else [_moved(text, clean, span) for span in spans]
    if limit is None or len(clean) <= limit:
        return Passage(clean, moved)
    abridged, position, places = "", 0, list(moved)
    for start, end in _kept(len(clean), moved, limit):
        if start > position:
            abridged += f"\n[{start - position:,} characters do not fit in this page. `review --web` shows them.]\n"
        shift = len(abridged) - start
        for number, span in enumerate(moved):
            if start <= span[0] <= end:
                places[number] = span[0] + shift, span[1] + shift
        abridged += clean[start:end]
        position = end
    return Passage(abridged, places)


def selected(event: Event, start: int, end: int) -> Evidence:
    """The event's own text behind a span of what is shown of it, counted in characters."""
    text, clean = event.text, shown(event.text)

    def original(place: int) -> int:
        return bisect(range(len(text)), False, key=lambda length: _alike(shown(text[:length]), clean) >= place)

    return Evidence.of(event, start, end) if clean == text else Evidence.of(event, original(start), original(end))


def _moved(text: str, clean: str, span: Span) -> Span:
    """Where a span went. The text is redacted whole, as a key that a quote cuts in two would not be recognised."""
    start = _alike(shown(text[: span[0]]), clean)
    end = len(clean) - _alike(shown(text[span[1] :])[::-1], clean[::-1])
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


def found_in(events: Sequence[Event], evidence: Evidence) -> Evidence | None:
    """The evidence as it lies in these events. A recorded baseline is redacted after grading, which moves its text."""
    if not 0 <= evidence.event < len(events):
        return None
    text = events[evidence.event].text
    there = text[evidence.start : evidence.end]
    if there == evidence.quote or shown(there) == evidence.quote:
        return evidence
    start = text.find(evidence.quote)
    return replace(evidence, start=start, end=start + len(evidence.quote)) if start >= 0 else None


def page_events(
    facts: Facts, quotes: Sequence[Evidence], room: int | None
) -> tuple[list[dict[str, Any]], dict[Evidence, Place]]:
    """The events, and the place of each quote that they hold. `room` is how many characters the page can afford."""
    quoted: dict[int, dict[Evidence, Span]] = defaultdict(dict)
    for evidence in dict.fromkeys(quotes):
        if found := found_in(facts.events, evidence):
            quoted[evidence.event][evidence] = found.start, found.end
    limit = _limit([len(event.text) for event in facts.events], room)
    paths = {file.event: file.relative for file in facts.files.values()}
    pictures = _pictures(facts.events, quoted, room)
    users = _user_titles(facts)
    events, places = [], {}
    for event in facts.events:
        own = quoted.get(event.number, {})
        if not (event.text.strip() or own or event.kind in ("tool_call", "file")):
            continue
        text, spans = passage(event.text, list(own.values()), limit)
        for evidence, (start, end) in zip(own, spans, strict=True):
            places[evidence] = Place(event.number, _units(text[:start]), _units(text[:end]), text[start:end])
        title = _title(event, paths.get(event.number, event.path))
        entry: dict[str, Any] = {"number": event.number, "kind": event.kind, "title": title, "text": text}
        if event.number in users:
            entry |= {"kind": "user", "title": users[event.number]}
        if event.number in pictures:
            entry["picture"] = pictures[event.number]
        elif note := _product_note(event):
            entry["note"] = note
        if event.kind in ("thinking", "skill") or event.number in facts.skill_text:
            entry["unseen"] = True
        events.append(entry)
    return events, places


def _pictures(events: Sequence[Event], cited: Collection[int], room: int | None) -> dict[int, dict[str, Any]]:
    """Those that fit, by event. They have as much room as the text, and the cited ones get it first."""
    fitting, used = {}, 0
    for event in sorted(events, key=lambda event: event.number not in cited):
        picture = event.product.picture if event.product else None
        if picture and (room is None or used + len(picture.data) <= room):
            used += len(picture.data)
            fitting[event.number] = {"src": picture.url, "width": picture.width, "height": picture.height}
    return fitting


def _product_note(event: Event) -> str:
    if event.product is None:
        return ""
    if event.product.problem:
        return publishable(f"Not read: {event.product.problem}.")
    return _NO_ROOM if event.product.picture else "The document's text, without its layout or pictures."


def _user_titles(facts: Facts) -> dict[int, str]:
    """For each event in which the user speaks after the query: who chose the words, where the launch recorded that."""
    metadata = facts.transcript.metadata
    turns = list(metadata.user_turns) if metadata else []
    titles = {}
    for event in facts.events:
        by_tool = event.kind == "tool_result" and event.call is not None and event.call.kind == "question"
        if not by_tool and (event.kind != "user" or event.subagent):
            continue
        said = event.text.strip()
        turn = next((one for one in turns if one.by_tool == by_tool and (by_tool or one.text.strip() == said)), None)
        if turn:
            turns.remove(turn)
            titles[event.number] = f"User: {', '.join(_SPEAKERS[name] for name in turn.by) or 'no answer'}"
        elif by_tool:
            titles[event.number] = "Answer to the question"
    return titles


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _limit(lengths: Sequence[int], room: int | None) -> int | None:
    """The length to which the longest events are cut, so that all fit."""
    if room is None or sum(lengths) <= room:
        return None
    limit = bisect(range(room), room, key=lambda limit: sum(min(length, limit) for length in lengths))
    return max(limit, _LEAST_LIMIT)


def _title(event: Event, path: str | None) -> str:
    call = event.call
    if call and event.kind == "tool_call":
        title = publishable(call.name)
    elif event.kind == "tool_result":
        result = call.result if call else None
        title = "Output" if result is None or result.ok else "Denied" if result.denied else "Output of a failed call"
    elif event.kind == "file":
        title = publishable(f"File {path}")
    elif event.kind == "skill":
        title = publishable(f"Skill {event.skill or ''}")
    else:
        title = _TITLES.get(event.kind, "Unknown event")
    return f"{title} (subagent)" if event.subagent else title
