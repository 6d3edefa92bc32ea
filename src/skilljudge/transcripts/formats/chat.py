"""A list of chat messages, in Anthropic's form or either of OpenAI's."""

import re

from skilljudge.core.errors import InputError
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.claude_messages import Conversation, blocks_of, is_refusal
from skilljudge.transcripts.formats.codex_log import FORCED_SKILL
from skilljudge.transcripts.formats.replies import ending_after
from skilljudge.transcripts.formats.vendors import (
    Row,
    embedded,
    error_text,
    integer,
    obj,
    objs,
    string,
    text_of,
    tool_call,
)

_ROLES = ("user", "assistant", "system", "developer", "tool")
_BLOCKS = ("text", "thinking", "tool_use", "tool_result")
_FAILED = re.compile(
    r"\s*(?:<tool_use_error>|\[?error\b[:\]]|unknown skill|file does not exist|skill \S+ not found|permission to use"
    r"|apply_patch verification failed|file not found)",
    re.IGNORECASE,
)
_EXIT_CODE = re.compile(
    r"^\[?(?:exit[ _]code\]?:?|process exited with code"
    r"|(?:the )?command (?:finished|completed) with exit code) (-?\d{1,9})\b",
    re.IGNORECASE | re.MULTILINE,
)


def is_chat(row: Row) -> bool:
    if "messages" in row:
        return any(map(_is_message, objs(embedded(row["messages"]))[:3]))
    return _is_message(row)


def _is_message(row: Row) -> bool:
    return row.get("role") in _ROLES and ("content" in row or "tool_calls" in row)


def read_chat(rows: list[Row]) -> Transcript:
    out = Builder("chat", ending="unknown")
    talk = Conversation(out)
    wrappers = [row for row in rows if "messages" in row]
    if wrappers and any("type" in row and "messages" not in row for row in rows):
        raise InputError("its events are in no format that skilljudge reads (see docs/reference/transcripts.md)")
    if len(wrappers) > 1:
        raise InputError(f"holds {len(wrappers)} conversations; save each in a file of its own")
    out.transcript.model = string(rows[0].get("model")) or None
    for row in objs(embedded(wrappers[0]["messages"])) if wrappers else rows:
        role, kind = row.get("role"), string(row.get("type"))
        row = _with_blocks(row)
        if role == "assistant":
            _assistant(out, talk, row)
        elif role == "user":
            user_turn(talk, row.get("content"))
        elif role in ("tool", "function") or kind.endswith("_call_output"):
            id = string(row.get("tool_call_id") or row.get("call_id") or row.get("name"))
            bare_result(out, id, text_of(row.get("content", row.get("output"))))
        elif role in ("system", "developer"):
            out.text("notice", text_of(row.get("content")))
        elif kind.endswith("_call"):
            given = row.get("arguments") or row.get("input") or row.get("action")
            out.call(tool_call(row.get("call_id"), row.get("name") or kind.removesuffix("_call"), given))
        elif kind == "reasoning":
            out.text("thinking", text_of(row.get("summary")))
        else:
            out.unknown(row)
    if wrappers:
        note_stop(out, wrappers[0])
    out.end_of_export()
    out.transcript.usage = talk.usage()
    return out.finish()


def _with_blocks(message: Row) -> Row:
    """A database stores a list of blocks as JSON text. An answer may be JSON too, so the blocks' types must tell."""
    content = string(message.get("content"))
    blocks = objs(embedded(content)) if content.startswith("[") else []
    if blocks and all(block.get("type") in _BLOCKS for block in blocks):
        return {**message, "content": blocks}
    return message


def note_stop(out: Builder, holder: Row) -> None:
    """There is no end marker, but a message or its wrapper may say why the model stopped."""
    stop_reason = string(holder.get("finish_reason") or holder.get("stop_reason"))
    if holder.get("error"):
        out.end("error", error_text(holder["error"]))
    elif stop_reason and ending_after(stop_reason)[0] in ("limit", "error"):
        out.stopped(stop_reason)


def _assistant(out: Builder, talk: Conversation, message: Row) -> None:
    out.text("thinking", string(message.get("reasoning_content") or message.get("reasoning")))
    blocks = [{**b, "type": "text"} if b.get("type") == "output_text" else b for b in blocks_of(message.get("content"))]
    stated = embedded(message.get("tool_calls") or message.get("function_call"))
    calls = objs([embedded(call) for call in stated] if type(stated) is list else [stated])
    if stated and stated != "null" and not calls:
        out.lost_events()
    for call in calls:
        named = obj(embedded(call.get("function") or call.get("custom"))) or call
        given = named.get("arguments") or named.get("input") or named.get("args")
        blocks.append(
            {"type": "tool_use", "id": call.get("id") or named.get("name"), "name": named.get("name"), "input": given}
        )
    talk.assistant({"message": {**message, "content": blocks}})
    out.text("message", string(message.get("refusal")))
    out.end("unknown")
    note_stop(out, message)


def user_turn(talk: Conversation, content: object) -> None:
    """A user's turn, where a harness may have put a skill's text."""
    for block in blocks_of(content):
        if forced := FORCED_SKILL.match(string(block.get("text"))):
            talk.out.add("skill", block["text"], skill=forced[1])
        else:
            talk.user({"message": {"content": [block]}})


def bare_result(out: Builder, id: str, output: str, failed: bool = False) -> None:
    """A result in a format with no field for failure, so that only its wording tells."""
    call, exit_code = out.calls.get(id), None
    if call and call.kind == "shell":
        fields = obj(embedded(output))
        exit_code = integer(fields.get("exit_code", obj(fields.get("metadata")).get("exit_code")))
        output = string(fields.get("output")) if exit_code is not None and "output" in fields else output
        if exit_code is None and (stated := _EXIT_CODE.search(output[:300]) or _EXIT_CODE.search(output[-300:])):
            exit_code = int(stated[1])
    failed = failed or (exit_code is None and bool(_FAILED.match(output))) or "[error] tool reported" in output[-100:]
    # Only these calls have no output of their own in which such words could stand.
    denied = call is not None and call.kind in ("write", "edit") and is_refusal(output.partition("\n")[0])
    out.result(id, output, not failed, exit_code, denied)
