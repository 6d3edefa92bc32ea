"""The Agent Client Protocol: the JSON-RPC messages of both sides, one on each line.

The protocol asks little of a call: a title, and one of a few kinds. Its name and arguments are each agent's choice.
"""

import re
from dataclasses import dataclass, field, replace

from skilljudge.core.events import Change, Edit, Ending, EventKind, ToolCall, ToolKind, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder, arguments_text
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    error_text,
    integer,
    number,
    obj,
    objs,
    string,
    text_of,
    tool_call,
)

_WORDS: dict[str, EventKind] = {"agent_message_chunk": "message", "agent_thought_chunk": "thinking"}
_ENDINGS: dict[str, tuple[Ending, str]] = {
    "max_turn_requests": ("limit", "reached the most turns allowed"),
    "cancelled": ("interrupted", "the turn was cancelled"),
}
# For a call whose own name says nothing: a tool of the table that does the same, by the kind or by an argument.
_BY_KIND = {"execute": "shell", "read": "read", "edit": "edit", "delete": "delete"}
_BY_ARGUMENT = {"skill": "skill", "questions": "question", "subagent_type": "task", "agent_type": "task"}
_WITH_A_PATH: tuple[ToolKind, ...] = ("read", "write", "edit")
_NAME = re.compile(r"[\w.:/-]+")
_NAME_IN_ID = re.compile(r"\A(\w+)__\1_\d")  # Gemini CLI
_QUOTED_FIRST = re.compile(r'\A"([^"]+)"')


@dataclass
class _Call:
    """What all the messages about one call say, the later over the earlier."""

    id: str
    first_title: str
    fields: Row = field(default_factory=dict)
    meta: Row = field(default_factory=dict)


def is_message(row: Row) -> bool:
    method = string(row.get("method"))
    opens = method == "initialize" and "clientCapabilities" in obj(row.get("params"))
    return "jsonrpc" in row and (opens or method.startswith("session/"))


def read_messages(rows: list[Row]) -> Transcript:
    return _Reader(rows).read()


def error_of(error: Row) -> str:
    """The message is often only "Internal error", with the cause among the data."""
    data = error.get("data")
    details = string(data) or string(obj(data).get("details")) or string(obj(data).get("message"))
    return ": ".join(dict.fromkeys(filter(None, (error_text(error), details))))


class _Reader:
    def __init__(self, rows: list[Row]) -> None:
        self._rows, self._calls = rows, _gather_calls(rows)
        self._out = Builder("acp")
        self._open: dict[str, ToolCall] = {}
        self._usages: list[Usage] = []
        self._cost: float | None = None
        self._turn_start = 0
        self._complaint = ""
        self._left_work_running = False

    def read(self) -> Transcript:
        out = self._out
        for position, row in enumerate(self._rows):
            params = obj(row.get("params"))
            out.subagent = None
            if position in self._calls:
                self._call(self._calls[position], _call_fields(row))
            elif row.get("method") == "session/update":
                self._update(obj(params.get("update")))
            elif row.get("method") == "session/new":
                out.transcript.cwd = string(params.get("cwd")) or None
            elif row.get("method") == "session/prompt":
                out.text("user", text_of(params.get("prompt")))
                out.end("interrupted")
                self._turn_start = len(out.events)
            elif "error" in row:
                out.text("notice", error_of(obj(row["error"])))
                out.end("error", error_of(obj(row["error"])))
            elif "result" in row:
                self._result(obj(row["result"]))
        self._take_complaint_as_said()
        out.transcript.usage = replace(add_usage(self._usages), cost_usd=self._cost)
        return out.finish()

    def _result(self, result: Row) -> None:
        """Its `usage` is left unread: some agents count the turn there, some the session, and some one request."""
        transcript = self._out.transcript
        transcript.agent = string(obj(result.get("agentInfo")).get("name")) or transcript.agent
        transcript.session = string(result.get("sessionId")) or transcript.session
        transcript.model = _model(result) or transcript.model
        if "stopReason" in result:
            self._stop(string(result["stopReason"]))

    def _stop(self, reason: str) -> None:
        out = self._out
        self._open.clear()
        if self._complaint:
            out.trouble(self._complaint)
            self._complaint = ""
        elif reason == "end_turn" and len(out.events) == self._turn_start:
            out.trouble("it ended its turn without a word or a call")
        if reason in _ENDINGS:
            out.end(*_ENDINGS[reason])
        elif reason == "end_turn" and self._left_work_running:
            out.end("interrupted", "it left a subagent working in the background, and ACP has no way to wait for that")
        else:
            out.stopped(reason)

    def _update(self, update: Row) -> None:
        kind, text = _WORDS.get(string(update.get("sessionUpdate"))), text_of(update.get("content"))
        if used := obj(obj(update.get("_meta")).get("usage")):  # Qwen Code, for each request
            counts = (integer(used.get(key)) for key in ("inputTokens", "cachedReadTokens", "outputTokens"))
            self._usages.append(Usage(*counts))
        if obj(update.get("cost")).get("currency") == "USD":
            self._cost = number(update["cost"].get("amount"))
        if not kind or not text:
            return
        self._take_complaint_as_said()
        self._out.subagent = next((id for id, call in self._open.items() if call.kind == "subagent"), None)
        if kind == "message" and text.startswith("Error: ") and not self._out.subagent:
            self._complaint = text
        else:
            self._out.piece(kind, text)

    def _take_complaint_as_said(self) -> None:
        """Some agents pass a failed request off as a turn's last words. With more after them, they were the model's."""
        if self._complaint:
            self._out.piece("message", self._complaint)
            self._complaint = ""

    def _call(self, whole: _Call, now: Row) -> None:
        out = self._out
        self._take_complaint_as_said()
        out.subagent = string(whole.meta.get("parentToolCallId")) or None
        if whole.id not in self._open:
            out.calls.pop(whole.id, None)  # some providers number each reply's calls from 0
            call = self._open[whole.id] = out.call(_tool_call(whole))
            if _is_obscure(whole, call):
                out.transcript.blind_spots.add("tool_events")
            if call.kind == "subagent" and not self._shows_calls_of(whole.id):
                out.transcript.blind_spots.add("subagent_calls")
        if _is_over(now):
            is_subagent = self._open.pop(whole.id).kind == "subagent"
            self._left_work_running |= is_subagent and obj(now.get("rawOutput")).get("status") == "background"
            out.result(whole.id, _output(whole.fields), now["status"] == "completed", _exit_code(whole.fields))

    def _shows_calls_of(self, subagent: str) -> bool:
        return any(call.meta.get("parentToolCallId") == subagent for call in self._calls.values())


def _call_fields(row: Row) -> Row:
    params = obj(row.get("params"))
    fields = obj(params.get("toolCall") if row.get("method") == "session/request_permission" else params.get("update"))
    return fields if string(fields.get("toolCallId")) else {}


def _is_over(fields: Row) -> bool:
    return fields.get("status") in ("completed", "failed")


def _gather_calls(rows: list[Row]) -> dict[int, _Call]:
    """By the position of each row that is about a call. Its arguments may come late, and its name only at the end."""
    calls: dict[int, _Call] = {}
    unfinished: dict[str, _Call] = {}
    finished: set[str] = set()
    for position, row in enumerate(rows):
        if not (fields := _call_fields(row)):
            continue
        id = fields["toolCallId"]
        if id in finished and id not in unfinished and fields.get("sessionUpdate") == "tool_call_update":
            continue
        call = calls[position] = unfinished.setdefault(id, _Call(id, string(fields.get("title"))))
        stated = {key: value for key, value in fields.items() if value is not None}
        if "sessionUpdate" not in fields:  # a request for approval may word the call anew, so it only fills gaps
            stated = {key: value for key, value in stated.items() if not call.fields.get(key)}
        call.fields |= stated
        call.meta |= obj(fields.get("_meta"))
        if _is_over(fields):
            finished.add(unfinished.pop(id).id)
    return calls


def _name(call: _Call) -> str:
    in_id = _NAME_IN_ID.search(call.id)
    stated = string(call.fields.get("name")) or string(call.meta.get("toolName")) or (in_id[1] if in_id else "")
    may_be_a_name = string(call.fields.get("kind")) not in _BY_KIND or _kind_of(call.first_title) != "other"
    return stated or (call.first_title if may_be_a_name and _NAME.fullmatch(call.first_title) else "")


def _kind_of(tool: str) -> ToolKind:
    return tool_call("", tool, {"command": ""}).kind


def _tool_call(whole: _Call) -> ToolCall:
    fields, name = whole.fields, _name(whole)
    given, title = fields.get("rawInput"), string(fields.get("title"))
    arguments = obj(given)
    like = name
    if _kind_of(name) == "other":
        by_argument = (tool for key, tool in _BY_ARGUMENT.items() if key in arguments and not name)
        like = next(by_argument, None) or _BY_KIND.get(string(fields.get("kind")), name)
    call = tool_call(whole.id, like, _stand_ins(like, title) if given is None else given)
    if call.kind in _WITH_A_PATH:
        _add_files(call, fields)
    call.name = name or (title if call.kind == "other" else call.kind)
    return call


def _stand_ins(tool: str, title: str) -> Row:
    """With no arguments, the title is all that is known of a call."""
    kind, quoted = _kind_of(tool), _QUOTED_FIRST.search(title)
    if kind == "shell":
        return {"command": title}
    return {"name": quoted[1]} if kind == "skill" and quoted else {"title": title}


def _add_files(call: ToolCall, fields: Row) -> None:
    places = [string(place.get("path")) for place in objs(fields.get("locations"))]
    diffs = [part for part in objs(fields.get("content")) if part.get("type") == "diff"]
    call.path = call.path or next(filter(None, places + [string(diff.get("path")) for diff in diffs]), None)
    if call.kind == "read" or call.content is not None or call.edits or call.changes or not diffs:
        return
    old, new = string(diffs[0].get("oldText")), string(diffs[0].get("newText"))
    if len(diffs) > 1:
        call.changes = tuple(Change(string(diff.get("path"))) for diff in diffs)
    elif call.kind == "write" or not old:
        call.kind, call.content = "write", new
    else:
        call.edits = (Edit(old, new),)
    if fields.get("rawInput") is None:
        call.arguments = {"path": call.path, "oldText": old, "newText": new}


def _is_obscure(whole: _Call, call: ToolCall) -> bool:
    """Whether the call may be something that a check looks for, such as a skill's load, without showing it."""
    if call.kind == "other":
        has_no_kind = whole.fields.get("kind") in (None, "other", "think", "execute")
        return whole.fields.get("rawInput") is None or (has_no_kind and not _name(whole))
    is_bare = not (call.command or call.path or call.skill or call.arguments.keys() - {"title"})
    return is_bare and whole.fields.get("status") != "failed"


def _output(fields: Row) -> str:
    parts = [text_of(part.get("content")) for part in objs(fields.get("content")) if part.get("type") == "content"]
    raw = fields.get("rawOutput")
    if parts or raw is None:
        return "\n".join(parts)
    return string(obj(raw).get("content")) or string(obj(raw).get("output")) or arguments_text(raw)


def _exit_code(fields: Row) -> int | None:
    raw = obj(fields.get("rawOutput"))
    places = (raw, obj(raw.get("metadata")), *objs(raw.get("contents")))
    stated = (integer(place.get(key)) for place in places for key in ("exitCode", "exit_code", "exit"))
    return next((code for code in stated if code is not None), None)


def _model(result: Row) -> str:
    """Its name as a person would pick it, where the id that goes with it has the agent's own additions."""
    for option in objs(result.get("configOptions")):
        if option.get("category") == "model":
            current = string(option.get("currentValue"))
            names = (string(one.get("name")) for one in objs(option.get("options")) if one.get("value") == current)
            return next((name for name in names if name and name in current), current)
    return string(obj(result.get("models")).get("currentModelId"))
