"""Collects a reader's events into a transcript."""

from collections.abc import Sequence
from typing import Any

import orjson

from skilljudge.core.errors import InputError
from skilljudge.core.events import Ending, Event, EventKind, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.vendors import Row, moment, shell_folder
from skilljudge.transcripts.rows import MAX_NESTING, TOO_DEEP


def arguments_text(value: Any, depth: int = 0) -> str:
    """A call's arguments, a `name: value` to a line, with strings as they were written so that they can be quoted."""
    if type(value) is str:
        return value
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    if type(value) is dict:
        texts = ((name, arguments_text(item, depth + 1)) for name, item in value.items())
        return "\n".join([f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in texts])
    if type(value) is list:
        return "\n".join([arguments_text(item, depth + 1) for item in value])
    return str(value) if type(value) is int else orjson.dumps(value).decode()  # orjson stops at 64 bits


class Builder:
    """A transcript in the making. It joins results to their calls by id, whichever comes first."""

    def __init__(self, format: str, agent: str | None = None, ending: Ending = "interrupted") -> None:
        self.transcript = Transcript(format, [], ending, agent=agent)
        self.events = self.transcript.events
        self.subagent: str | None = None  # whose events are being added
        self.stamp: Any = None  # the time of the row being read, as the format gives it
        self.calls: dict[str, ToolCall] = {}
        self._early: dict[str, tuple[Event, ToolResult]] = {}
        self._first_call_stamp: Any = None
        self._pieces: list[str] = []
        self._pieced: Event | None = None  # the event that they are the text of

    def add(self, kind: EventKind, text: str, call: ToolCall | None = None, skill: str | None = None) -> Event:
        if self._pieced and kind != "unknown":
            self._join_pieces()
        event = Event(len(self.events), kind, text, call, None, skill, self.subagent)
        self.events.append(event)
        return event

    def text(self, kind: EventKind, text: str) -> None:
        """Add words, unless there are none. The user's first are the query."""
        if text and not text.isspace():
            self.add(kind, text)
            if kind == "user" and self.transcript.query is None and not self.subagent:
                self.transcript.query = text

    def piece(self, kind: EventKind, text: str) -> None:
        """Add a fragment to the words before it."""
        if not self._pieced or self._pieced.kind != kind:
            self._pieced = self.add(kind, "")
        self._pieces.append(text)

    def _join_pieces(self) -> None:
        if self._pieced:
            self._pieced.text = "".join(self._pieces)
        self._pieced, self._pieces = None, []

    def unknown(self, row: Row) -> None:
        self.add("unknown", orjson.dumps(row).decode())

    def call(self, call: ToolCall) -> ToolCall:
        """Add a call, unless it repeats one. Returns the call as the transcript holds it."""
        known = self.calls.get(call.id)
        if known and call.id and known.name == call.name and known.arguments == call.arguments:
            return known
        if self._first_call_stamp is None:
            self._first_call_stamp = self.stamp
        self.calls[call.id] = call
        self.add("tool_call", arguments_text(call.arguments) or call.name, call)
        if early := self._early.pop(call.id, None):
            early[0].call, call.result = call, early[1]
        return call

    def result(self, id: str, output: str, ok: bool, exit_code: int | None = None, denied: bool = False) -> None:
        call = self.calls.get(id)
        if call and call.result:
            return
        event = self.add("tool_result", output, call)
        result = ToolResult(event.number, ok and not denied and not exit_code, exit_code, denied)
        if call:
            call.result = result
            if call.kind == "shell":
                result.shell_folder = shell_folder(self.transcript.agent, output)
        else:
            self._early[id] = (event, result)

    def next_turn(self) -> None:
        """The CLI was started again, on a turn of the user's that its stream leaves out."""
        self.transcript.turn_starts.append(len(self.events))
        self.calls = {}
        self.end("interrupted")

    def retried(self, text: str) -> None:
        self.transcript.retries = (self.transcript.retries or 0) + 1
        self.text("notice", text)

    def end(self, ending: Ending, reason: str | None = None) -> None:
        if not self.subagent:
            self.transcript.ending, self.transcript.ending_reason = ending, reason or None

    def end_of_log(self) -> None:
        """For a log with no end marker: the model has the last word in a run that is over."""
        work = (e.kind for e in reversed(self.events) if e.kind not in ("notice", "user", "unknown") and not e.subagent)
        if self.transcript.ending == "unknown" and next(work, None) != "message":
            self.transcript.ending = "interrupted"
            self.transcript.ending_reason = "the log stops in the middle of the agent's work"

    def finish(self, rows: Sequence[Row] = ()) -> Transcript:
        """The transcript, timed from the rows' `timestamp` where the reader has not done better."""
        transcript = self.transcript
        self._join_pieces()
        said = (event.text for event in reversed(self.events) if event.kind == "message" and not event.subagent)
        transcript.final_answer = next(said, None)
        first = next(filter(None, (moment(row.get("timestamp")) for row in rows)), None)
        last = first and next(filter(None, (moment(row.get("timestamp")) for row in reversed(rows))), None)
        if first and last and last > first:
            transcript.seconds = transcript.seconds or round(last - first, 3)
            if (called := moment(self._first_call_stamp)) and called >= first:
                # A run may start before its first stamped row, which in Claude's stream can be the call itself.
                unstamped = max(0.0, transcript.seconds - (last - first))
                transcript.seconds_to_first_call = round(unstamped + called - first, 3) or None
        if self._results_are_left_out():
            transcript.blind_spots.add("tool_events")
        if unseen_subagents(self.events):
            transcript.blind_spots.add("subagent_calls")
        return transcript

    def _results_are_left_out(self) -> bool:
        """The agent went on after its calls, and yet none has a result, so the file does not say what they did."""
        if not self.calls or any(event.kind == "tool_result" for event in self.events):
            return False
        return self.transcript.ending in ("completed", "unknown") and self.events[-1].kind == "message"


def unseen_subagents(events: Sequence[Event]) -> bool:
    """Whether more subagents were started than have events here."""
    calls = [event.call for event in events if event.call and event.call.kind == "subagent"]
    started = {call.id for call in calls if call.result is None or call.result.ok}
    return bool(started) and len(started) > len({event.subagent for event in events if event.subagent})
