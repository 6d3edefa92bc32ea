"""Collects a reader's events into a transcript."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from skilljudge.core.errors import InputError
from skilljudge.core.events import Ending, Event, EventKind, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.replies import api_error_in, ending_after, split_thinking
from skilljudge.transcripts.formats.vendors import (
    FINISHING_TOOLS,
    Row,
    moment,
    shell_folder,
    string,
)
from skilljudge.transcripts.rows import MAX_NESTING, TOO_DEEP

_CALL_LIKE = re.compile(r"(?:tool|function|command).?(?:use|call|exec)|_call\Z", re.IGNORECASE)
_MID_WORK = "the log stops in the middle of the agent's work"


def arguments_text(value: Any, depth: int = 0) -> str:
    """A call's arguments, a `name: value` to a line, with strings as they were written so that they can be quoted."""
    if type(value) is str:
        return value
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    if type(value) is dict:
        lines = []
        for name, item in value.items():
            text = item if type(item) is str else arguments_text(item, depth + 1)
            lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
        return "\n".join(lines)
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
        self._trouble: Event | None = None
        self._early_answers: list[Event] = []

    def add(self, kind: EventKind, text: str, call: ToolCall | None = None, skill: str | None = None) -> Event:
        if self._pieced and kind != "unknown":
            self._join_pieces()
        event = Event(len(self.events), kind, text, call, None, skill, self.subagent)
        self.events.append(event)
        self.transcript.stamps.append(self.stamp)
        return event

    def text(self, kind: EventKind, text: str) -> None:
        """Add words, unless there are none. The user's first are the query."""
        if kind == "message":
            thought, text = split_thinking(text)
            self.text("thinking", thought)
        if not text or text.isspace():
            return
        self.add(kind, text)
        if kind == "user" and not self.subagent:
            self.transcript.query = self.transcript.query or text
            self._early_answers = []

    def piece(self, kind: EventKind, text: str) -> None:
        """Add a fragment to the words before it."""
        if not self._pieced or self._pieced.kind != kind:
            self._pieced = self.add(kind, "")
        self._pieces.append(text)

    def _join_pieces(self) -> None:
        event, text = self._pieced, "".join(self._pieces)
        self._pieced, self._pieces = None, []
        if event is None:
            return
        event.text = text
        thought, said = split_thinking(text)
        if event.kind == "message" and said != text:
            event.kind, event.text = "thinking", thought
            self.text("message", said)

    def unknown(self, row: Row) -> None:
        self.add("unknown", orjson.dumps(row).decode())
        if _CALL_LIKE.search(string(row.get("type"))):
            self.lost_events()

    def lost_events(self) -> None:
        self.transcript.blind_spots.add("lost_events")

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
        self.calls, self._early_answers = {}, []
        self.end("interrupted")

    def woken(self) -> None:
        """A background task has reported back. If the agent had already answered, that answer stands."""
        last = self._last_work()
        if last and last.kind == "message" and not self.subagent:
            self._early_answers.append(last)

    def trouble(self, text: str) -> None:
        """The harness reports an error. It ended the run, whatever the end marker says, unless the agent goes on."""
        event = self.add("notice", text)
        if not self.subagent:
            self._trouble = event

    def retried(self, text: str) -> None:
        self.transcript.retries = (self.transcript.retries or 0) + 1
        self.text("notice", text)

    def end(self, ending: Ending, reason: str | None = None) -> None:
        if not self.subagent:
            self.transcript.ending, self.transcript.ending_reason = ending, reason or None

    def stopped(self, stop_reason: str) -> None:
        self.end(*ending_after(stop_reason))

    def _last_work(self) -> Event | None:
        work = (e for e in reversed(self.events) if e.kind not in ("notice", "user", "unknown") and not e.subagent)
        return next(work, None)

    @property
    def has_last_word(self) -> bool:
        last = self._last_work()
        return last is not None and last.kind == "message"

    def end_of_log(self) -> None:
        """For a log with no end marker: the model has the last word in a run that is over."""
        if self.transcript.ending == "unknown" and not self.has_last_word:
            self.transcript.ending, self.transcript.ending_reason = "interrupted", _MID_WORK

    def end_of_export(self) -> None:
        """For a format that any harness may write, where a run may end on a call. So may a copy that was cut short."""
        last = self._last_work()
        finished = last and last.call and last.call.name.lower() in FINISHING_TOOLS
        if last and last.kind != "message" and not finished and self.transcript.ending == "unknown":
            self.lost_events()

    def finish(self, rows: Sequence[Row] = ()) -> Transcript:
        """The transcript, timed from the rows' `timestamp` where the reader has not done better."""
        transcript = self.transcript
        self._join_pieces()
        for event in self._early_answers:
            event.early_answer = True
        if transcript.ending in ("completed", "unknown"):
            self._doubt_success()
        answer = transcript.answer
        transcript.final_answer = answer.text if answer else None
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
        if self._early:  # results whose calls never came
            self.lost_events()
        calls = [event.call for event in self.events if event.kind == "tool_call" and event.call]
        if any(_hides_content(call) for call in calls if call.kind in ("write", "edit")):
            transcript.blind_spots.add("file_contents")
        started = {call.id for call in calls if call.kind == "subagent" and (call.result is None or call.result.ok)}
        if started and len(started) > len({event.subagent for event in self.events if event.subagent}):
            transcript.blind_spots.add("subagent_calls")
        return transcript

    def _doubt_success(self) -> None:
        """Some CLIs report a success although the last thing that happened was an error."""
        transcript, last = self.transcript, self._last_work()
        if self._trouble and (last is None or last.number < self._trouble.number):
            transcript.ending, transcript.ending_reason = "error", self._trouble.text
        elif last and last.kind == "message" and (error := api_error_in(last.text, transcript.usage.output_tokens)):
            transcript.ending, transcript.ending_reason = "error", error
            last.kind = "notice"

    def _results_are_left_out(self) -> bool:
        """The agent went on after its calls, and yet none has a result, so the file does not say what they did."""
        if not self.calls or any(event.kind == "tool_result" for event in self.events):
            return False
        return self.transcript.ending in ("completed", "unknown") and self.events[-1].kind == "message"


def _hides_content(call: ToolCall) -> bool:
    """Whether a write or an edit that may have worked only names its file."""
    if call.result and not call.result.ok:
        return False
    if call.changes:
        return any(change.content is None and change.diff is None and not change.deleted for change in call.changes)
    return call.content is None and (call.kind == "write" or len(call.arguments) < 2)
