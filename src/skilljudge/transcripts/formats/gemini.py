"""Gemini CLI: its stream, `--output-format json`, and the chats that it keeps."""

import re
from pathlib import Path

from skilljudge.core.events import ToolCall, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.rewinds import live_gemini_messages
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    error_text,
    integer,
    obj,
    objs,
    once,
    seconds,
    string,
    strings,
    text_of,
    tool_call,
    total,
)

_REFUSALS = ("tool_not_registered", "policy_violation", "permission_denied", "path_not_in_workspace")
_REFUSED = re.compile(
    r'Tool "[^"]+" not found|denied by policy|requires user confirmation|not in workspace|User denied'
)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})$", re.MULTILINE)
_SHELL_FRAME = re.compile(
    r"\A(?:<untrusted_context>\n)?Output: "
    r"|(?:\n(?:Exit Code|Process Group PGID|Signal): .*)+(?:\n</untrusted_context>)?\Z"
)
# With these the CLI stops the model, and then reports a success.
_TURN_LIMIT = re.compile(r"Maximum session turns|maximum number of turns|Response truncated")
_STOPPED = re.compile(r"Loop detected|loop was detected|Response stopped|Request cancelled|Agent execution stopped")
_ID = re.compile(r"[\w-]+")


def is_stream(row: Row) -> bool:
    kind = row.get("type")
    if kind == "message":
        return "timestamp" in row and "role" in row and type(row.get("content")) is str
    return (
        (kind == "init" and "model" in row)
        or (kind == "tool_use" and "tool_id" in row)
        or (kind == "result" and "stats" in row)
    )


def is_summary(row: Row) -> bool:
    return "models" in obj(row.get("stats")) and "type" not in row and ("response" in row or "tools" in row["stats"])


def is_chat(row: Row) -> bool:
    return ("projectHash" in row and "sessionId" in row) or row.get("type") == "gemini"


def subagent_logs(path: Path, rows: list[Row]) -> list[Path]:
    session = string(rows[0].get("sessionId"))
    return sorted(path.parent.glob(f"{session}/*.json*")) if _ID.fullmatch(session) else []


def has_parent(path: Path) -> bool:
    session = path.parent.name
    return bool(
        len(session) == 36 and _ID.fullmatch(session) and any(path.parent.parent.glob(f"session-*{session[:8]}.json*"))
    )


def read_stream(rows: list[Row]) -> Transcript:
    out = Builder("gemini-stream", "gemini")
    stats = []
    warnings: list[str] = []  # of this launch
    rows = once(rows, "timestamp")
    for row in rows:
        kind, out.stamp = row.get("type"), row.get("timestamp")
        if kind == "message" and row.get("role") == "user":
            out.text("user", text_of(row.get("content")))
        elif kind == "message":
            (out.piece if row.get("delta") else out.text)("message", text_of(row.get("content")))
        elif kind == "tool_use":
            out.call(tool_call(row.get("tool_id"), row.get("tool_name"), row.get("parameters")))
        elif kind == "tool_result":
            output = text_of(row.get("output")) or error_text(row.get("error"))
            denied = obj(row.get("error")).get("type") in _REFUSALS
            failed = row.get("status") in ("error", "cancelled") or row.get("error")
            out.result(string(row.get("tool_id")), output, not failed, denied=denied)
        elif kind == "init":
            out.transcript.model = string(row.get("model")) or None
            out.transcript.session = string(row.get("session_id")) or None
            out.calls, warnings = {}, []
            out.end("interrupted")
        elif kind == "error":
            out.trouble(error_text(row))
            warnings.append(error_text(row))
        elif kind == "result":
            stats.append(obj(row.get("stats")))
            status = string(row.get("status")) or "success"
            failure = None if status == "success" else "; ".join(warnings) or f"the CLI's status is {status!r}"
            _end(out, row.get("error") or failure, warnings)
        else:
            out.unknown(row)
    out.transcript.usage = add_usage(map(_stream_usage, stats))
    _resolve_alias(out.transcript, stats)
    calls = [event.call for event in out.events if event.kind == "tool_call" and event.call]
    counted = max((integer(s.get("tool_calls")) or 0 for s in stats), default=0)
    if counted > len(calls) and not any(call.kind == "subagent" for call in calls):
        out.lost_events()
    out.transcript.seconds = seconds(total(s.get("duration_ms") for s in stats))
    return out.finish(rows)


def _resolve_alias(transcript: Transcript, stats: list[Row]) -> None:
    """`init` may give a name such as `auto`, and only the totals say which models answered. The busiest is named."""
    bills: dict[str, Usage] = {}
    for launch in stats:
        for model, used in obj(launch.get("models")).items():
            earlier = [bills[model]] if model in bills else []
            bills[model] = add_usage([*earlier, _stream_usage(obj(used))])
    if bills and transcript.model not in bills:
        transcript.model = max(bills, key=lambda model: bills[model].input_tokens or 0)
        transcript.usage_by_model = bills


def _stream_usage(stats: Row) -> Usage:
    """Thinking is in the total, and not in `output_tokens`."""
    given, produced, both = (integer(stats.get(f"{part}_tokens")) for part in ("input", "output", "total"))
    if given is not None and produced is not None and both is not None:
        produced = max(produced, both - given)
    return Usage(given, integer(stats.get("cached")), produced)


def _end(out: Builder, error: object, warnings: list[str]) -> None:
    if error:
        out.end("limit" if obj(error).get("type") == "FatalTurnLimitedError" else "error", error_text(error))
        return
    out.end("completed")
    for warning in warnings:
        _end_if_stopped(out, warning)


def _end_if_stopped(out: Builder, warning: str) -> None:
    if _TURN_LIMIT.search(warning):
        out.end("limit", warning)
    elif _STOPPED.search(warning):
        out.end("error", warning)


def read_summary(rows: list[Row]) -> Transcript:
    out = Builder("gemini-json", "gemini")
    row = next(filter(is_summary, reversed(rows)))
    models = obj(row["stats"]["models"])
    out.text("message", string(row.get("response")))
    _end(out, row.get("error"), strings(row.get("warnings")))
    out.transcript.model = next(reversed(models), None)
    out.transcript.usage = add_usage(_usage(obj(obj(m).get("tokens")), "prompt", "candidates") for m in models.values())
    out.transcript.blind_spots.add("tool_events")
    return out.finish()


def _usage(tokens: Row, given: str, produced: str) -> Usage:
    return Usage(
        total(map(tokens.get, (given, "tool"))),
        integer(tokens.get("cached")),
        total(map(tokens.get, (produced, "thoughts"))),
    )


def read_chat(rows: list[Row]) -> Transcript:
    out = Builder("gemini-session", "gemini", "unknown")
    out.transcript.session = string(rows[0].get("sessionId")) or None
    latest = live_gemini_messages(rows)
    for (subagent, _), message in latest.items():
        out.subagent, out.stamp = subagent or None, message.get("timestamp")
        kind, content = message.get("type"), message.get("content")
        text = string(content) or "".join(string(part.get("text")) for part in objs(content) if not part.get("thought"))
        if kind == "gemini":
            _reply(out, message, text)
        elif kind == "user":
            out.text("notice" if subagent or text.startswith("<session_context>") else "user", text)
        elif kind in ("info", "warning", "error"):
            out.text("notice", text)
            _end_if_stopped(out, text)
            if kind == "error":
                out.end("error", text)
        else:
            out.unknown(message)
    out.transcript.usage = add_usage(_usage(obj(m.get("tokens")), "input", "output") for m in latest.values())
    is_subagents = any(row.get("kind") == "subagent" and "subagent_log" not in row for row in rows)
    if not is_subagents:  # whose last word is a call
        out.end_of_log()
    return out.finish(list(latest.values()))


def _reply(out: Builder, message: Row, text: str) -> None:
    out.transcript.model = out.transcript.model or string(message.get("model")) or None
    out.text("thinking", "\n".join(string(thought.get("description")) for thought in objs(message.get("thoughts"))))
    out.text("message", text)
    out.end("unknown")
    for used in objs(message.get("toolCalls")):
        call = out.call(tool_call(used.get("id"), used.get("name"), used.get("args")))
        if used.get("status") in ("success", "error", "cancelled"):
            _result(out, call, used)
        else:
            out.end("interrupted", "the log stops in the middle of a call")


def _result(out: Builder, call: ToolCall, used: Row) -> None:
    responses = [obj(obj(part.get("functionResponse")).get("response")) for part in objs(used.get("result"))]
    output = text_of([response.get("output") or response.get("error") for response in responses])
    ok, exit_code = used.get("status") == "success", None
    if call.kind == "shell" and ok:
        # A code of 0 goes unsaid.
        stated = _EXIT_CODE.findall(output[-300:])
        running = call.arguments.get("is_background") or re.search(r"\nSignal: [^(]|cancelled", output[-300:])
        exit_code = int(stated[-1]) if stated else None if running else 0
        output = _SHELL_FRAME.sub("", output)
    out.result(call.id, output, ok, exit_code, not ok and bool(_REFUSED.search(output, 0, 300)))
