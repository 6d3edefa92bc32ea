"""Adds to a transcript what its metadata knows."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from skilljudge.core.events import Event, ToolCall, Transcript

if TYPE_CHECKING:
    from skilljudge.core.metadata import Metadata

# How a prompt forces a skill on each CLI. OpenCode takes a flag instead.
_SLASH = re.compile(r"\A\s*/([\w:.-]+)(?:\s|\Z)")
_FORCING = {"claude": _SLASH, "cursor": _SLASH, "codex": re.compile(r"(?<![\w$])\$([a-z][\w:-]*)")}


def apply_metadata(transcript: Transcript, metadata: "Metadata") -> None:
    transcript.metadata = metadata
    if metadata.ending:
        same = metadata.ending == transcript.ending
        transcript.ending_reason = metadata.ending_reason or (transcript.ending_reason if same else None)
        transcript.ending = metadata.ending
    transcript.query = metadata.query or transcript.query
    transcript.cwd = transcript.cwd or metadata.workspace
    transcript.seconds = metadata.seconds or transcript.seconds
    transcript.blind_spots -= set(metadata.recovered_spots)
    if metadata.files is not None:
        transcript.blind_spots.discard("file_contents")
    turns = [Event(at, "user", text) for at, text in zip(transcript.turn_starts, metadata.follow_ups, strict=False)]
    if turns or metadata.recovered:
        _merge(transcript, [*turns, *metadata.recovered])
    if metadata.verification:
        transcript.events.append(Event(len(transcript.events), "verifier", metadata.verification.text))


def _merge(transcript: Transcript, added: list[Event]) -> None:
    """Put each event before the one whose number it bears. A call with the id of one in the stream replaces it."""
    in_stream = {event.call.id: event for event in transcript.events if event.call and event.kind == "tool_call"}
    fuller: dict[int, ToolCall] = {}
    calls: dict[tuple[str | None, str], ToolCall] = {}
    placed = []
    for event in added:
        call = event.call
        if call and not event.subagent and (own := in_stream.get(call.id)) and own.call:
            fuller[id(own.call)] = replace(call, result=own.call.result and call.result)
            own.text = event.text
        else:
            # Stored, a call and its result each hold a copy of the call.
            shared = call and calls.setdefault((event.subagent, call.id), replace(call))
            placed.append(replace(event, call=shared))
    events = sorted([*placed, *transcript.events], key=lambda event: event.number)
    for number, event in enumerate(events):
        event.number = number
        event.call = fuller.get(id(event.call), event.call)
        if event.kind == "tool_result" and event.call and event.call.result:
            event.call.result = replace(event.call.result, event=number)
    transcript.events = events


def settle_forced_loads(transcript: Transcript) -> None:
    """Where the user's words are known and force no skill, no forced load can be hidden."""
    if "forced_loads" not in transcript.blind_spots or transcript.query is None:
        return
    said = [transcript.query, *(event.text for event in transcript.events if event.kind == "user")]
    forcing = _FORCING.get(transcript.agent or "")
    named = {name for text in said for name in forcing.findall(text)} if forcing else set()
    if named <= {event.skill for event in transcript.events if event.kind == "skill"}:
        transcript.blind_spots.discard("forced_loads")
