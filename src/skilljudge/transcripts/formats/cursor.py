"""Cursor's agent: its stream, which opens and closes like Claude Code's, and the log that it keeps."""

import re

from skilljudge.core.events import Ending, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.claude_messages import Conversation
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    error_text,
    integer,
    obj,
    seconds,
    string,
    text_of,
    tool_call,
    total,
)

_STATUSES: dict[str, Ending] = {"success": "completed", "completed": "completed", "aborted": "interrupted"}
_ATTACHED = re.compile(r"<manually_attached_skills>(.*?)(?:</manually_attached_skills>|\Z)", re.DOTALL)
_ATTACHED_NAME = re.compile(r"^Skill Name: *(\S+)", re.MULTILINE | re.IGNORECASE)
_QUERY = re.compile(r"<user_query>\s*(.*?)(?:</user_query>|\Z)", re.DOTALL)


def is_stream(row: Row) -> bool:
    kind = row.get("type")
    if kind == "result":
        return (
            "subtype" in row
            and ("inputTokens" in obj(row.get("usage")) or "request_id" in row)
            and "num_turns" not in row
        )
    return (kind in ("tool_call", "thinking") and "subtype" in row) or (kind == "assistant" and "timestamp_ms" in row)


def is_log(row: Row) -> bool:
    if row.get("type") == "turn_ended":
        return "status" in row
    return row.get("role") in ("user", "assistant") and "content" in obj(row.get("message"))


def read_log(rows: list[Row]) -> Transcript:
    """The log has the calls, but not their results."""
    out = Builder("cursor-session", "cursor", "unknown")
    talk = Conversation(out)
    for row in rows:
        if row.get("role") == "assistant":
            talk.assistant(row)
            out.end("unknown")
        elif row.get("role") == "user":
            _user_turn(out, text_of(obj(row.get("message")).get("content")))
            out.end("unknown")
        elif row.get("type") == "turn_ended":
            status = string(row.get("status"))
            ending = _STATUSES.get(status, "error")
            out.end(ending, None if ending == "completed" else error_text(row.get("error")) or status)
        else:
            out.unknown(row)
    out.end_of_log()
    return out.finish()


def _user_turn(out: Builder, text: str) -> None:
    for attached in _ATTACHED.findall(text):
        _, *parts = _ATTACHED_NAME.split(attached)
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            out.add("skill", name + body, skill=name)
    typed = _ATTACHED.sub("", text)
    out.text("user", (query[1] if (query := _QUERY.search(typed)) else typed).strip())


def read_stream(rows: list[Row]) -> Transcript:
    out = Builder("cursor-stream", "cursor")
    transcript, usages = out.transcript, []
    streaming = False  # pieces of a message have come, and the whole will repeat them
    for row in rows:
        kind, text = row.get("type"), text_of(obj(row.get("message")).get("content"))
        if kind == "assistant":
            if "timestamp_ms" in row and "model_call_id" not in row:
                out.piece("message", text)
                streaming = True
            elif not streaming:
                out.piece("message", text)
        elif kind == "user":
            out.text("user", text)
            out.end("interrupted")
        elif kind == "thinking" and row.get("text"):
            out.piece("thinking", string(row["text"]))
        elif kind == "tool_call":
            _tool(out, row)
        elif kind == "system":
            transcript.cwd, transcript.model = string(row.get("cwd")) or None, string(row.get("model")) or None
        elif kind == "result":
            usages.append(_usage(obj(row.get("usage"))))
            transcript.seconds = seconds(row.get("duration_ms"))
            _end(out, row)
        elif kind != "thinking":
            out.unknown(row)
    transcript.usage = add_usage(usages)
    is_whole = any(row.get("type") in ("assistant", "tool_call") for row in rows)
    transcript.blind_spots.add("forced_loads" if is_whole else "tool_events")
    return out.finish()


def _end(out: Builder, row: Row) -> None:
    if row.get("is_error") or row.get("subtype") != "success":
        out.end("error", string(row.get("result") or row.get("subtype")))
        return
    out.end("completed")
    if not any(event.kind == "message" for event in out.events):
        out.text("message", string(row.get("result")))


def _usage(used: Row) -> Usage:
    given = total(map(used.get, ("inputTokens", "cacheReadTokens", "cacheWriteTokens")))
    return Usage(given, integer(used.get("cacheReadTokens")), integer(used.get("outputTokens")))


def _tool(out: Builder, row: Row) -> None:
    # The call's opening may carry a second id on a line below the first.
    id, wrapper = string(row.get("call_id")).partition("\n")[0], obj(row.get("tool_call"))
    key = next((key for key in wrapper if key.endswith("ToolCall")), "function")
    body = obj(wrapper.get(key))
    name, given = string(body.get("name")) or key.removesuffix("ToolCall"), body.get("args") or body.get("arguments")
    if name == "shell":  # the other arguments are the harness's analysis of the command
        given = {key: value for key, value in obj(given).items() if key in ("command", "workingDirectory") and value}
    elif name == "mcp":
        server = string(obj(given).get("serverIdentifier") or obj(given).get("providerIdentifier"))
        name, given = f"mcp__{server}__{string(obj(given).get('toolName'))}", obj(given).get("args")
    call = (id and out.calls.get(id)) or out.call(tool_call(id, name, given))
    if row.get("subtype") != "completed":
        return
    result = obj(body.get("result"))
    outcome = next((key for key, value in result.items() if type(value) is dict), "success")
    details = obj(result.get(outcome))
    if type(details.get("afterFullFileContent")) is str:
        call.content = details["afterFullFileContent"]
    if call.kind == "shell" and ("stdout" in details or "stderr" in details):
        output = string(details.get("stdout")) + string(details.get("stderr"))
    else:
        output = text_of(details.get("content")) or error_text(details or None)
    denied = outcome in ("rejected", "permissionDenied", "writePermissionDenied")
    exit_code = integer(details.get("exitCode", 0 if call.kind == "shell" and outcome == "success" else None))
    out.result(id, output, outcome == "success", exit_code, denied)
