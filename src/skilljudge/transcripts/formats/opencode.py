"""OpenCode: its stream, its export, and the database that it keeps. All three are made of the same parts."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.rewinds import live_opencode_messages
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    embedded,
    error_text,
    integer,
    number,
    obj,
    objs,
    string,
    text_of,
    tool_call,
    total,
)

_REFUSED = re.compile(r"rejected permission|rule which prevents you|[Pp]ermission denied|unavailable tool")
_FORCED = re.compile(r"^Base directory for this skill: *(.+?)/?$", re.MULTILINE)
_QUIET_PARTS = ("snapshot", "patch", "file", "agent", "compaction", "subtask")


def is_stream(row: Row) -> bool:
    return "sessionID" in row and ("part" in row or row.get("type") == "error")


def is_export(row: Row) -> bool:
    return "info" in row and ("parts" in row or "messages" in row)


def read_stream(rows: list[Row]) -> Transcript:
    out = Builder("opencode-stream", "opencode")
    usages: list[Usage] = []
    seen: dict[str, Row] = {}
    steps_with_calls = 0
    for row in _in_order_of_start(rows):
        out.stamp, part = row.get("timestamp"), obj(row.get("part"))
        out.transcript.session = out.transcript.session or string(row.get("sessionID")) or None
        if part and seen.get(key := string(part.get("id"))) == part and key:
            continue
        if row.get("type") == "step_start" and out.transcript.ending == "completed":
            out.next_turn()
        if part:
            seen[string(part.get("id"))] = part
            _part(out, part, usages)
            steps_with_calls += part.get("reason") == "tool-calls"
        elif row.get("type") == "error":
            _error(out, row.get("error"))
        else:
            out.unknown(row)
    out.transcript.usage = add_usage(usages)
    out.transcript.blind_spots.add("forced_loads")
    if steps_with_calls > sum(event.kind == "tool_call" for event in out.events):
        out.lost_events()
    return out.finish(rows)


def _in_order_of_start(rows: list[Row]) -> Iterator[Row]:
    """Calls that were made together are printed as they end."""

    def start(row: Row) -> float:
        return number(obj(obj(obj(row.get("part")).get("state")).get("time")).get("start")) or 0

    for _, neighbours in groupby(rows, key=lambda row: start(row) > 0):
        yield from sorted(neighbours, key=start)


def read_export(rows: list[Row]) -> Transcript:
    out = Builder("opencode-export", "opencode", "unknown")
    transcript, times = out.transcript, []
    usages: list[Usage] = []
    for message in (message for row in rows for message in live_opencode_messages(row)):
        info = obj(message.get("info"))
        steps: list[Usage] = []
        out.subagent, out.stamp = string(message.get("subagent_log")) or None, obj(info.get("time")).get("created")
        times += [{"timestamp": out.stamp}, {"timestamp": obj(info.get("time")).get("completed")}]
        transcript.session = transcript.session or string(info.get("sessionID")) or None
        transcript.cwd = transcript.cwd or string(obj(info.get("path")).get("cwd")) or None
        transcript.model = transcript.model or string(info.get("modelID")) or None
        for part in objs(message.get("parts")):
            if info.get("role") == "user":
                _user_part(out, part)
            else:
                _part(out, part, steps)
        usages += steps or [_usage(info)]
        if info.get("error"):
            _error(out, info["error"])
        elif info.get("finish"):
            _finish(out, info["finish"], usages[-1])
        elif info.get("role") == "user":
            out.end("interrupted")
    transcript.usage = add_usage(usages)
    return out.finish(times)


def _user_part(out: Builder, part: Row) -> None:
    text = string(part.get("text"))
    if forced := _FORCED.search(text):  # `--command name` sends the skill as the user's turn
        out.add("skill", text, skill=forced[1].rpartition("/")[2])
    else:
        out.text("notice" if part.get("synthetic") or out.subagent else "user", text)


def _part(out: Builder, part: Row, usages: list[Usage]) -> None:
    kind = part.get("type")
    if kind == "text":
        out.text("notice" if part.get("synthetic") else "message", string(part.get("text")))
    elif kind == "reasoning":
        out.text("thinking", string(part.get("text")))
    elif kind == "tool":
        state = obj(part.get("state"))
        call = out.call(tool_call(part.get("callID"), part.get("tool"), state.get("input")))
        if state.get("status") == "completed":
            exit_code = integer(obj(state.get("metadata")).get("exit"))
            out.result(call.id, text_of(state.get("output")), call.name != "invalid", exit_code)
        elif state.get("status") == "error":
            error = error_text(state.get("error"))
            out.result(call.id, error, False, denied=bool(_REFUSED.search(error, 0, 300)) and "EACCES" not in error)
    elif kind == "step-start":
        out.end("interrupted")
    elif kind == "step-finish":
        usages.append(_usage(part))
        _finish(out, part.get("reason"), usages[-1])
    elif kind == "retry":
        out.retried(error_text(part.get("error")))
    elif kind not in _QUIET_PARTS:
        out.unknown(part)


def _finish(out: Builder, reason: object, usage: Usage) -> None:
    """There is no end marker: the last step says how the run ended. The oldest versions give no reason."""
    last = next((event.call for event in reversed(out.events) if event.call), None)
    if reason == "tool-calls" and last and last.result and last.result.denied:
        out.end("error", f"OpenCode refused the {last.name} call, and that ended the run")
    elif reason in ("stop", None) and usage.output_tokens == 0 and not out.has_last_word:
        out.end("error", "the model's last reply was empty")
    else:
        out.stopped(string(reason) or "stop")


def _error(out: Builder, error: object) -> None:
    out.text("notice", error_text(error))
    out.end("interrupted" if obj(error).get("name") == "MessageAbortedError" else "error", error_text(error))


def _usage(step: Row) -> Usage:
    tokens = obj(step.get("tokens"))
    cache = obj(tokens.get("cache"))
    return Usage(
        total((tokens.get("input"), cache.get("read"), cache.get("write"))),
        integer(cache.get("read")),
        total((tokens.get("output"), tokens.get("reasoning"))),
        number(step.get("cost")),
    )


def database_rows(path: Path, session: str | None) -> list[Row]:
    """A session's messages, and its subagents', as an export has them."""
    query = """
        WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT s.id FROM session s JOIN family f ON s.parent_id = f.id)
        SELECT m.id, m.session_id, m.data, p.data FROM message m JOIN part p ON p.message_id = m.id
        WHERE m.session_id IN family ORDER BY m.time_created, m.id, p.id"""
    messages: dict[str, Row] = {}
    for id, owner, info, part in _select(path, query, session):
        if id not in messages:
            messages[id] = {"info": embedded(info), "parts": [], "subagent_log": owner != session and owner}
        messages[id]["parts"].append(embedded(part))
    return list(messages.values())


def database_sessions(path: Path) -> list[str]:
    """The ids of the sessions that are not a subagent's."""
    return [id for (id,) in _select(path, "SELECT id FROM session WHERE parent_id IS NULL ORDER BY id")]


def _select(path: Path, query: str, *values: object) -> Iterator[tuple[Any, ...]]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield from database.execute(query, values)
    except sqlite3.Error as error:
        raise InputError(f"cannot be read as OpenCode's database: {error}", path) from None
