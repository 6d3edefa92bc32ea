"""What the page shows of one trial: its verdicts, and its transcript with their quotes marked.

The page never counts characters, since it counts them differently: it gets text that is already cut at each quote.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from skilljudge.core.errors import InputError
from skilljudge.core.events import Event, EventKind
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import PERSON, CheckResult, TrialResult
from skilljudge.core.results.run_folder import content_digest
from skilljudge.reports import wording
from skilljudge.reports.report import Report, inert, marks, publishable
from skilljudge.sandbox.redact import redact
from skilljudge.transcripts.extract.extraction import read_facts

_CONTEXT = 240  # characters kept on each side of a quote
_SHORTEST_CUT = 120
_FENCED = re.compile(r"^ {0,3}(`{3,}|~{3,})[^\n]*\n.*?(?:^ {0,3}\1[`~]*[ \t]*(?:\n|\Z)|\Z)", re.MULTILINE | re.DOTALL)

Span = tuple[int, int]
# Plain text; or the number of characters left out; or text, the quotes that cover it, and whether it is code.
Part = str | int | tuple[str, list[str], bool]

_LIMITS: dict[EventKind, int] = {"message": 24_000, "user": 8_000, "file": 12_000, "tool_call": 4_000, "skill": 500}
_USUAL_LIMIT = 1_200
_LEAST_LIMIT = 150
_LONGEST_QUOTE = 600
_TITLES: dict[EventKind, str] = {"user": "User", "message": "Agent", "thinking": "Thinking", "notice": "Notice"}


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


def proof(report: Report, trial: TrialResult, room: int) -> dict[str, Any]:
    """`room` is roughly how many characters of the transcript the page can afford."""
    facts, problem = _read(report, trial)
    events = facts.events if facts else []
    paths = {file.event: file.relative for file in facts.files.values()} if facts else {}
    quotes: dict[int, dict[str, Span]] = defaultdict(dict)
    for number, check in enumerate(trial.checks):
        for place, evidence in enumerate(check.evidence):
            quotes[evidence.event][f"{number}.{place}"] = evidence.start, evidence.end
    wanted = sum(min(len(event.text), _limit(event)) for event in events)
    scale = min(1.0, room / max(1, wanted))
    redacted: dict[str, str] = {}
    shown = []
    for event in events:
        if event.text.strip() or event.number in quotes or event.kind in ("tool_call", "file"):
            limit = max(_LEAST_LIMIT, int(_limit(event) * scale))
            parts, found = passage(event.text, quotes.get(event.number, {}), limit, event.kind == "message")
            title = _title(event, paths.get(event.number, event.path))
            shown.append({"number": event.number, "kind": event.kind, "title": title, "parts": parts})
            redacted |= found
    return {
        "particulars": publishable(" · ".join(_particulars(trial))),
        "reason": "" if trial.partly_graded else publishable(trial.reason),
        "notes": [publishable(note) for note in trial.notes],
        "checks": [_check(report, number, check, redacted) for number, check in enumerate(trial.checks)],
        "problem": problem,
        "events": shown,
    }


def _read(report: Report, trial: TrialResult) -> tuple[Facts | None, str]:
    """The transcript as it was graded, or else why it cannot be shown."""
    stored = " The quotes are as they were stored then." if any(check.evidence for check in trial.checks) else ""
    if trial.transcript is None:
        return None, "This trial has no transcript."
    if (path := report.run.transcript_of(trial)) is None:
        return None, f"The transcript is no longer where it was when it was graded.{stored}"
    try:
        facts = read_facts(path)
    except InputError as error:
        return None, publishable(f"The transcript cannot be read: {error.cause.rstrip('.')}.{stored}")
    events = facts.events
    matches = all(
        0 <= evidence.event < len(events)
        and events[evidence.event].text[evidence.start : evidence.end] == evidence.quote
        for check in trial.checks
        for evidence in check.evidence
    )
    if not matches or trial.transcript_digest not in (None, content_digest(path)):
        return None, f"The transcript has changed since it was graded.{stored}"
    return facts, ""


def _limit(event: Event) -> int:
    return _LIMITS.get(event.kind, _USUAL_LIMIT)


def _title(event: Event, path: str | None) -> str:
    call = event.call
    if call and event.kind == "tool_call":
        title = call.name
    elif event.kind == "tool_result":
        result = call.result if call else None
        title = "Output" if result is None or result.ok else "Denied" if result.denied else "Output of a failed call"
    elif event.kind == "file":
        title = f"File {path}, as it ended"
    elif event.kind == "skill":
        title = f"Skill {event.skill or ''}"
    else:
        title = _TITLES.get(event.kind, "Unknown event")
    return publishable(f"{title} (subagent)" if event.subagent else title)


def _particulars(trial: TrialResult) -> list[str]:
    usage = trial.usage
    facts = [
        trial.model and trial.model not in trial.agent and trial.model,
        trial.scripted and "scripted model",
        trial.reused and "recorded earlier",
        trial.ending not in ("completed", "unknown") and f"ending: {trial.ending}",
        trial.skills_loaded and f"loaded {', '.join(trial.skills_loaded)}",
        trial.seconds is not None and wording.seconds(trial.seconds),
        usage.input_tokens is not None and f"{wording.tokens(usage.input_tokens)} tokens in",
        usage.cost_usd is not None and wording.dollars(usage.cost_usd),
    ]
    return [fact for fact in facts if isinstance(fact, str)]


def _check(report: Report, number: int, check: CheckResult, redacted: Mapping[str, str]) -> dict[str, Any]:
    decided = marks(check)
    if check.judge and check.judge != PERSON:
        decided.append(report.judges[check.judge])
    if check.by_absence and check.measured:
        decided.insert(0, "rests on an absence")
    quotes = []
    for place, evidence in enumerate(check.evidence):
        name = f"{number}.{place}"
        text = redacted[name] if name in redacted else publishable(evidence.quote)
        text = text[:_LONGEST_QUOTE] + "…" if name in redacted and len(text) > _LONGEST_QUOTE else text
        quotes.append({"name": name, "source": evidence.source, "text": text})
    return {"reason": publishable(check.reason), "marks": [publishable(mark) for mark in decided], "quotes": quotes}
