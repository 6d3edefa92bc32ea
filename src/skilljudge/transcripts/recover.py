"""Takes from the log that a CLI left in a trial's home what its stream hid."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.events import BlindSpot, Event, ToolCall
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats import opencode
from skilljudge.transcripts.read import has_parent, read_transcript

_log = logging.getLogger(__name__)


def recover(stream: Transcript, log: Transcript | None) -> tuple[list[Event], list[BlindSpot]]:
    """The events for `Metadata.recovered`, and the blind spots that they close.

    `stream` is the transcript as read without metadata. Each event bears the number of the stream's event that it goes
    before; a call with the id of one in the stream is a fuller account of that one. The harness's own text is left out.
    """
    if log is None:
        return [], []
    closed: list[BlindSpot] = sorted(stream.blind_spots - log.blind_spots - {"tool_events", "lost_events"})
    return _hidden_events(stream, log), closed


def session_log(cli: str, stream: Transcript, logs: Sequence[Path], stopped_early: bool = False) -> Transcript | None:
    """The log of the stream's own session. One that cannot be read closes no blind spot, and costs no trial.

    A CLI that we stopped may have had no time to write its log, which is no cause for a warning.
    """
    say = _log.debug if stopped_early else _log.warning
    found = []
    for path in logs:
        try:
            if path.suffix == ".db":
                found.append(opencode.read_export(opencode.database_rows(path, stream.session)))
            elif not has_parent(path):
                found.append(read_transcript(path))
        except InputError as error:
            say("%s's own log is of no use, so what its stream hides stays unknown: %s", cli, error.cause)
    ours = (log for log in found if not (log.session and stream.session) or log.session == stream.session)
    return max((log for log in ours if log.events), key=lambda log: len(log.events), default=None)


def _hidden_events(stream: Transcript, log: Transcript) -> list[Event]:
    shown = {event.call.id for event in stream.events if event.call}
    shows_subagents = any(event.subagent for event in stream.events)
    unmatched = [event for event in stream.events if event.kind in ("tool_call", "message") and not event.subagent]
    recovered: list[Event] = []
    taken: set[int] = set()  # the log's calls that the stream lacks
    at = 0
    for event in log.events:
        call = event.call
        if event.kind in ("tool_call", "message") and not event.subagent:
            if twin := next((own for own in unmatched if _same(own, event)), None):
                unmatched.remove(twin)
                at = max(at, _after(twin))
                recovered += _fuller(twin, event, log)
                continue
            wanted = call is not None and call.kind in ("shell", "edit")
        elif event.kind == "skill":
            wanted = call is None and not any(own.kind == "skill" and own.skill == event.skill for own in stream.events)
            event = replace(event, text=f"The prompt loaded the skill {event.skill}.")
        elif event.kind == "tool_result":
            wanted = id(call) in taken
        else:
            wanted = (
                not (shows_subagents and call.id in shown) if call else event.kind == "message" and not shows_subagents
            )
        if wanted:
            taken.add(id(call) if call else 0)
            recovered.append(replace(event, number=at))
    return recovered


def _same(own: Event, logged: Event) -> bool:
    """Codex's stream numbers its calls afresh, so they are matched by what they did."""
    if own.call is None or logged.call is None:
        return own.kind == logged.kind and own.text.strip() == logged.text.strip()
    a, b = own.call, logged.call
    if a.id == b.id or (a.kind == b.kind == "subagent" and "prompt" not in b.arguments):
        return True
    if a.kind == b.kind == "edit":
        agree = (a.result is None or a.result.ok) == (b.result is None or b.result.ok)
        return agree and bool(a.changes) and _file_names(a) == _file_names(b)
    return a.kind == b.kind == "shell" and a.command == b.command


def _file_names(call: ToolCall) -> set[str]:
    return {change.path.rpartition("/")[2] for change in call.changes}


def _after(event: Event) -> int:
    """A subagent's work goes before the result of the call that started it; all else follows a call's result."""
    call = event.call
    return (call.result.event if call and call.result and call.kind != "subagent" else event.number) + 1


def _fuller(own: Event, logged: Event, log: Transcript) -> list[Event]:
    """The log's account of a call, where it adds a patch's text, a working folder or an exit code."""
    a, b = own.call, logged.call
    if a is None or b is None:
        return []
    adds_code = a.result and b.result and a.result.exit_code is None and b.result.exit_code is not None
    if not (adds_code or b.changes != a.changes or b.cwd not in (a.cwd, log.cwd, None)):
        return []
    if b.changes != a.changes:
        return [replace(own, text=logged.text, call=replace(b, id=a.id, name=a.name))]
    return [replace(own, call=replace(a, cwd=b.cwd, result=b.result if adds_code else a.result))]
