"""Copilot CLI's events: its stream, the log that it keeps, and those of its SDK and editor extension."""

import re

from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.rewinds import live_copilot_rows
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
)

_FAMILIES = (
    "session.",
    "assistant.",
    "user.",
    "tool.",
    "model.",
    "subagent.",
    "skill.",
    "system.",
    "hook.",
    "permission.",
)
_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})>\s*\Z")


def is_event(row: Row) -> bool:
    return "data" in row and string(row.get("type")).startswith(_FAMILIES)


def read_events(rows: list[Row]) -> Transcript:
    is_log = any(row.get("type") in ("session.start", "session.resume") for row in rows)
    out = Builder("copilot-session" if is_log else "copilot-stream", "copilot")
    usages: list[Usage] = []
    totals: list[Usage] = []
    rows = live_copilot_rows(once(rows, "id"))
    stop_reason = ""  # of the main agent's last request; only the SDK's events give it
    for row in rows:
        kind, data, out.stamp = string(row.get("type")), obj(row.get("data")), row.get("timestamp")
        out.subagent = string(row.get("agentId") or data.get("parentToolCallId")) or None
        if kind in ("assistant.usage", "session.usage_record"):
            usages.append(_usage(obj(data.get("usage")) or data))
            if not out.subagent and data.get("initiator") in (None, "user", "agent"):
                stop_reason = string(data.get("finishReason"))
        elif kind == "session.shutdown":
            metrics = obj(data.get("modelMetrics") or obj(data.get("accountingSnapshot")).get("modelMetrics"))
            totals += [_usage(obj(obj(model).get("usage"))) for model in metrics.values()]
            if data.get("shutdownType", "routine") != "routine":
                out.end("error", string(data.get("errorReason")) or "the CLI shut down on an error")
            elif out.transcript.ending == "unknown":
                out.end("completed")
        elif kind == "result":
            _result(out, row)
        elif kind.startswith("session."):
            _session(out, kind, data)
        elif kind.startswith(_FAMILIES):
            _work(out, kind, data, is_log)
        elif kind == "abort":
            out.end("interrupted", string(data.get("reason")) or "it was aborted")
        elif not row.get("ephemeral"):
            out.unknown(row)
    if out.transcript.ending == "completed" and stop_reason not in ("", "tool_calls"):
        out.stopped(stop_reason)
    out.transcript.usage = add_usage(usages or totals)
    return out.finish(rows)


def _usage(counts: Row) -> Usage:
    return Usage(*(integer(counts.get(key)) for key in ("inputTokens", "cacheReadTokens", "outputTokens")))


def _result(out: Builder, row: Row) -> None:
    transcript = out.transcript
    transcript.session = string(row.get("sessionId")) or transcript.session
    transcript.seconds = seconds(obj(row.get("usage")).get("sessionDurationMs"))
    if transcript.ending_reason:  # an error or an abort has had the last word
        return
    if code := integer(row.get("exitCode")):
        out.end("error", f"exit code {code}")
    else:
        out.end("completed")


def _session(out: Builder, kind: str, data: Row) -> None:
    transcript = out.transcript
    if kind == "session.start":
        transcript.session = string(data.get("sessionId")) or None
        transcript.cwd = string(obj(data.get("context")).get("cwd")) or None
    elif kind == "session.skills_loaded":  # on offer, not used
        transcript.skills_offered = [string(s.get("name")) for s in objs(data.get("skills")) if s.get("enabled", True)]
    elif kind == "session.error":
        out.text("notice", error_text(data))
        out.end("error", error_text(data) or "the session failed")
    elif kind == "session.idle" and data.get("aborted"):
        out.end("interrupted", "it was aborted")
    elif kind == "session.idle" and not transcript.ending_reason:
        out.end("completed")


def _work(out: Builder, kind: str, data: Row, is_log: bool) -> None:
    id = string(data.get("toolCallId"))
    if kind == "user.message":
        injected = out.subagent or string(data.get("source")).startswith("skill")
        text = string(data.get("content"))
        out.text("notice" if injected or text.startswith("<skill-context") else "user", text)
        out.end("interrupted")
    elif kind == "assistant.message":
        out.transcript.model = out.transcript.model or string(data.get("model")) or None
        out.text("thinking", string(data.get("reasoningText")))
        out.text("message", string(data.get("content")))
        for request in (requests := objs(data.get("toolRequests"))):
            out.call(tool_call(request.get("toolCallId"), request.get("name"), request.get("arguments")))
        out.end("unknown" if is_log and not requests else "interrupted")
    elif kind == "tool.execution_start" and id not in out.calls:
        out.call(tool_call(id, data.get("toolName"), data.get("arguments")))
    elif kind == "tool.execution_complete":
        output = text_of(obj(data.get("result")).get("content")) or error_text(data.get("error"))
        exit_code = integer(obj(data.get("shellExecution")).get("exitCode"))
        if exit_code is None and (stated := _EXIT_CODE.search(output[-100:])):
            exit_code = int(stated[1])
        denied = obj(data.get("error")).get("code") in ("denied", "rejected")
        out.result(id, output, data.get("success") is not False, exit_code, denied)
    elif kind == "skill.invoked":
        name = string(data.get("name"))
        call = next((call for call in reversed(out.calls.values()) if call.skill == name), None)
        out.add("skill", string(data.get("content")) or name, call, name)
    elif kind == "system.notification":
        out.woken()
    elif kind == "assistant.turn_retry":
        out.retried(f"request retried: {string(data.get('reason'))}")
