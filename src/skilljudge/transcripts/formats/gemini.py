"""Gemini CLI: its stream, `--output-format json`, and the chats that it keeps."""

import re
from pathlib import Path

from skilljudge.core.events import ToolCall, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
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
            out.calls = {}
            out.end("interrupted")
        elif kind == "error":
            out.text("notice", error_text(row))
        elif kind == "result":
            stats.append(obj(row.get("stats")))
            _end(out, row.get("error") or (row.get("status") == "error" and "the CLI reported an error"))
        else:
            out.unknown(row)
    out.transcript.usage = Usage(
        *(total(s.get(key) for s in stats) for key in ("input_tokens", "cached", "output_tokens"))
    )
    out.transcript.seconds = seconds(total(s.get("duration_ms") for s in stats))
    return out.finish(rows)


def _end(out: Builder, error: object) -> None:
    if not error:
        out.end("completed")
    else:
        out.end("limit" if obj(error).get("type") == "FatalTurnLimitedError" else "error", error_text(error))


def read_summary(rows: list[Row]) -> Transcript:
    out = Builder("gemini-json", "gemini")
    row = next(filter(is_summary, reversed(rows)))
    models = obj(row["stats"]["models"])
    out.text("message", string(row.get("response")))
    _end(out, row.get("error"))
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
    """Older versions keep one document. Newer ones write a message again, under its id, whenever it grows."""
    out = Builder("gemini-session", "gemini", "unknown")
    out.transcript.session = string(rows[0].get("sessionId")) or None
    latest: dict[tuple[str, str], Row] = {}
    for row in rows:
        for message in objs(row.get("messages") or obj(row.get("$set")).get("messages")) or [row]:
            if "type" in message:
                latest[string(row.get("subagent_log")), string(message.get("id")) or str(len(latest))] = message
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
            if kind == "error":
                out.end("error", text)
        else:
            out.unknown(message)
    out.transcript.usage = add_usage(_usage(obj(m.get("tokens")), "input", "output") for m in latest.values())
    if not any(
        row.get("kind") == "subagent" and "subagent_log" not in row for row in rows
    ):  # a subagent's last word is a call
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
