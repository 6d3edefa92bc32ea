"""A rule that is tied to a turn. It sees that turn's words and calls, and the files as they stood at its end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from skilljudge.core.events import Event, Evidence, Product
from skilljudge.core.facts import Facts
from skilljudge.core.files.products import is_document
from skilljudge.core.metadata import Metadata
from skilljudge.core.results.records import OPEN, Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.transcripts.extract.extraction import extract

_UNMARKED = Outcome.skipped("unreadable", "this transcript does not show where its turns begin")
_NOT_KEPT = Product(problem="a document's text is kept only as it stood after the last turn")


def later_messages(context: GradingContext) -> list[int]:
    """Where the user's later messages stand. A harness puts its own words in the user's mouth too."""
    transcript = context.facts.transcript
    events = [e for e in transcript.events if not e.subagent and e.kind not in ("notice", "thinking", "unknown")]
    sent = transcript.metadata.later_messages if transcript.metadata else ()
    known = {text.strip() for text in (*context.scenario.user.follow_ups, *sent)}
    found = [
        event.number
        for before, event in pairwise(events)
        if event.kind == "user" and (before.kind == "message" or event.text.strip() in known)
    ]
    return found or transcript.turn_starts


def grade_in_turn(
    turn: int, grade: Callable[[GradingContext], Outcome], context: GradingContext, forbids: bool, only_files: bool
) -> Outcome:
    facts, metadata = context.facts, context.facts.transcript.metadata
    starts = _later_starts(context)
    recorded = [one for one in metadata.user_turns if one.by] if metadata else []
    if starts is None and not (only_files and recorded and recorded[0].files is not None):
        return _UNMARKED.with_details(**{OPEN: True})
    last = 1 + len(recorded if starts is None else starts)
    if turn > last:
        reason = f"the conversation ended in turn {last}"
        return Outcome.skipped("not_applicable", reason) if forbids else Outcome.failed(reason)
    edges = [0, *(starts or [0] * len(recorded)), len(facts.events)]
    span = range(edges[turn - 1], edges[turn])
    so_far = facts if turn == last else _until(facts, span.stop, metadata and _as_it_stood(metadata, turn))
    outcome = grade(replace(context, facts=_only(so_far, facts, span)))
    evidence = tuple(filter(None, (_in_whole(one, so_far, facts) for one in outcome.evidence)))
    if outcome.evidence and not evidence:
        reason = outcome.reason or f'it held "{outcome.evidence[0].quote[:100]}"'
        return replace(outcome, evidence=(), by_absence=True, reason=f"{reason}; the file was changed in a later turn")
    return replace(outcome, evidence=evidence)


def _later_starts(context: GradingContext) -> list[int] | None:
    """Each time the user spoke, in a message or through a question tool. None if the transcript hides some."""
    facts, metadata = context.facts, context.facts.transcript.metadata
    calls = (event.call for event in facts.calls if event.call and event.call.kind == "question")
    by_tool = [call.result.event for call in calls if call.result and call.result.ok]
    starts = sorted([*later_messages(context), *by_tool])
    if metadata and metadata.user_turns:
        if len(starts) != len(metadata.user_turns):
            return None
        return [start for start, turn in zip(starts, metadata.user_turns, strict=True) if turn.by]
    if metadata and "user" in metadata.settings:  # they were there, and never spoke
        return []
    is_plain = facts.transcript.format == "answer" and (not metadata or metadata.follow_ups)
    return None if is_plain or "lost_events" in facts.transcript.blind_spots else starts


def _as_it_stood(metadata: Metadata, turn: int) -> Metadata:
    """Where the workspace was not looked at between the turns, the calls tell what it held."""
    files: dict[str, str | None] | None = None
    for spoken in metadata.user_turns:
        if spoken.files is not None:
            files = {path: text for path, text in (files or {}).items() if path not in spoken.gone} | spoken.files
        turn -= bool(spoken.by)
        if not turn:
            break
    documents = dict.fromkeys(filter(is_document, files or ()), _NOT_KEPT)
    return metadata.model_copy(update={"files": files, "products": documents, "other_files": None})


def _until(facts: Facts, end: int, metadata: Metadata | None) -> Facts:
    events = _masked(facts.events, range(end))
    return extract(replace(facts.transcript, events=events, metadata=metadata))


def _only(so_far: Facts, whole: Facts, span: range) -> Facts:
    return replace(
        so_far,
        transcript=replace(so_far.transcript, events=_masked(so_far.events, span)),
        skill_uses=[use for use in whole.skill_uses if use.evidence.event in span],
        reads=[read for read in whole.reads if read.evidence.event in span],
    )


def _masked(events: Sequence[Event], span: range) -> list[Event]:
    """The agent's words and calls in other turns are blanked, so that every event keeps its number."""
    hidden = ("message", "tool_call")
    return [Event(e.number, "unknown", "") if e.kind in hidden and e.number not in span else e for e in events]


def _in_whole(evidence: Evidence, so_far: Facts, whole: Facts) -> Evidence | None:
    """A file's event holds it as it ended, so words of an earlier version can be cited only if they are still there."""
    event = so_far.events[evidence.event]
    if event.kind != "file" or so_far is whole:
        return evidence
    final = whole.files.get(event.path or "")
    start = whole.events[final.event].text.find(evidence.quote) if final else -1
    if final is None or start < 0:
        return None
    return Evidence.of(whole.events[final.event], start, start + len(evidence.quote))
