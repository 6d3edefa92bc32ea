"""The rollout logs that Codex keeps. They show what its stream hides: patches, forced loads and blocked commands."""

import json
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from skilljudge.core.events import ToolCall, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.codex import file_change, item_result, mcp_call, tool_message, usage_of
from skilljudge.transcripts.formats.rewinds import live_codex_rows
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    embedded,
    error_text,
    integer,
    obj,
    objs,
    string,
    text_of,
    tool_call,
)
from skilljudge.transcripts.rows import first_row

FORCED_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>")

_CONTEXT = re.compile(r"\s*(?:<[a-z]+[_ ][a-z_ ]+>|# AGENTS\.md instructions)")
_BOOKKEEPING = ("world_state", "token_usage_record", "inter_agent_communication_metadata", "compacted")
_STATED_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_REFUSED = re.compile(r"rejected|failed in sandbox|[sS]andbox\(?.{0,20}[dD]enied|blocked by policy")
_BLOCKED = re.compile(r"Read-only file system|Operation not permitted|Permission denied")
_LITERAL = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_SCRIPTED_CALL = re.compile(
    rf"""tools\.(?:exec_command\(\s*\{{[^{{}}]{{0,300}}?\bcmd["']?\s*:|(apply_patch)\()\s*({_LITERAL})""", re.DOTALL
)


def is_log(row: Row) -> bool:
    kind = row.get("type")
    return ("payload" in row and kind in ("session_meta", "response_item", "event_msg")) or "record_type" in row


def _parent_of(meta: Row) -> str:
    spawn = obj(obj(obj(meta.get("source")).get("subagent")).get("thread_spawn"))
    return string(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))


def _rollouts_near(path: Path, ending: str = "") -> list[Path]:
    """Logs are filed by day, and a run may cross midnight."""
    by_day = path.parent.name.isdigit() and path.parent.parent.name.isdigit()
    pattern = f"rollout-*{ending}.jsonl*"
    return sorted(path.parent.parent.glob(f"*/{pattern}") if by_day else path.parent.glob(pattern))


def subagent_logs(path: Path, rows: list[Row]) -> list[Path]:
    if not any("spawn_agent" in text_of(row) for row in rows if row.get("type") == "response_item"):
        return []
    family, found = {string(obj(rows[0].get("payload")).get("id"))} - {""}, []
    for log in _rollouts_near(path):
        meta = obj(first_row(log).get("payload"))
        if _parent_of(meta) in family and log != path:
            family.add(string(meta.get("id")))
            found.append(log)
    return found


def has_parent(path: Path) -> bool:
    parent = _parent_of(obj(first_row(path).get("payload"))) if path.name.startswith("rollout-") else ""
    return bool(re.fullmatch(r"[\w-]+", parent) and _rollouts_near(path, parent))


def read_log(rows: list[Row]) -> Transcript:
    out = Builder("codex-session", "codex", "unknown")
    transcript = out.transcript
    threads: dict[str | None, _Thread] = {}
    rows = live_codex_rows(rows)
    for row in rows:
        out.subagent, out.stamp = string(row.get("subagent_log")) or None, row.get("timestamp")
        thread = threads.get(out.subagent) or threads.setdefault(out.subagent, _Thread(out))
        kind, payload = row.get("type"), obj(row.get("payload"))
        if kind in ("session_meta", "turn_context"):
            transcript.session = transcript.session or string(payload.get("id")) or None
            transcript.cwd = transcript.cwd or string(payload.get("cwd")) or None
            transcript.model = transcript.model or string(payload.get("model")) or None
        elif kind == "event_msg":
            thread.event(payload)
        elif kind == "response_item" or (kind and "payload" not in row):  # the first logs had no envelope
            thread.response_item(payload or row)
        elif kind and kind not in _BOOKKEEPING:
            out.unknown(row)
    for out.subagent, thread in threads.items():
        thread.end_script([])
    out.end_of_log()
    transcript.usage = add_usage(thread.usage for thread in threads.values())
    return out.finish(rows)


class _Thread:
    """One agent's part of the log. The newest models call their tools from a script, whose calls we want instead."""

    def __init__(self, out: Builder) -> None:
        self.out = out
        self.usage = Usage()
        self.has_items = False  # older logs report no items at all
        self.script: ToolCall | None = None
        self.reported: list[ToolCall] = []  # what Codex has said that the script did
        self.commands: dict[str | None, list[ToolCall]] = {}  # the model's own calls, by command
        self.searches = Counter[str]()  # by the kind of row that told of them

    def call(self, call: ToolCall) -> None:
        self.commands.setdefault(call.command, []).append(self.out.call(call))

    def repeats_search(self, kind: object) -> bool:
        """A web search is logged as an event and as a response item, in either order and with no id in common."""
        if kind not in ("web_search_call", "web_search_end"):
            return False
        self.searches[str(kind)] += 1
        return 2 * self.searches[str(kind)] <= self.searches.total()

    def event(self, payload: Row) -> None:
        out, kind = self.out, payload.get("type")
        if kind == "item_completed":
            self.has_items = True
            self.item(obj(payload.get("item")))
        elif kind == "token_count" and (counts := obj(payload.get("info")).get("total_token_usage")):
            self.usage = usage_of(obj(counts))
        elif kind in ("task_started", "turn_started", "turn_aborted"):
            out.end("interrupted", string(payload.get("reason")))
        elif kind == "stream_error":
            out.trouble(error_text(payload))
        elif kind == "error" or (kind in ("task_complete", "turn_complete") and payload.get("error")):
            out.end("error", error_text(payload.get("error") or payload))
        elif kind in ("task_complete", "turn_complete") and out.transcript.ending != "error":
            out.end("completed")
        elif not self.repeats_search(kind) and tool_message(out, payload):
            self.reported.append(out.calls[string(payload.get("call_id"))])

    def item(self, item: Row) -> None:
        out, kind, id = self.out, item.get("type"), string(item.get("id"))
        output = string(item.get("aggregated_output")) or string(item.get("stdout")) + string(item.get("stderr"))
        if kind == "CommandExecution":
            call = tool_call(id, "command_execution", {"command": item.get("command")})
            call.arguments = {"command": call.command}
            call.cwd = unquote(string(item.get("cwd")).removeprefix("file://")) or None
        elif kind == "FileChange":
            call = file_change(id, obj(item.get("changes")))
        elif kind == "McpToolCall":
            call, output = mcp_call(id, item), text_of(obj(item.get("result")).get("content"))
        else:
            return
        running = (c for c in self.commands.get(call.command, ()) if not c.result and c.command)
        call = out.calls.get(id) or next(running, None) or out.call(call)
        self.reported.append(call)
        item_result(out, call, item.get("status"), output, integer(item.get("exit_code")))

    def response_item(self, item: Row) -> None:
        out, kind, id = self.out, string(item.get("type")), string(item.get("call_id") or item.get("id"))
        if self.repeats_search(kind):
            return
        if kind == "message":
            self.message(item)
        elif kind == "reasoning":
            out.text("thinking", text_of(item.get("summary")))
        elif kind == "custom_tool_call" and item.get("name") == "exec":
            self.end_script([])
            self.script, self.reported = tool_call(id, "exec", item.get("input")), []
        elif kind.endswith("_call"):
            given = item.get("arguments") or item.get("input") or item.get("action")
            self.call(tool_call(id, item.get("name") or kind.removesuffix("_call"), given))
        elif kind.endswith("_output") and self.script and self.script.id == id:
            self.end_script([text_of(part) for part in objs(item.get("output"))] or [text_of(item.get("output"))])
        elif kind.endswith("_output"):
            self.answer(id, text_of(item.get("output")))
        elif kind not in ("additional_tools", "agent_message", "ghost_snapshot", "compaction"):
            out.unknown(item)

    def message(self, item: Row) -> None:
        if item.get("role") == "assistant":
            self.out.text("message", text_of(item.get("content")))
        elif item.get("role") == "user":
            for text in map(text_of, objs(item.get("content"))):
                if forced := FORCED_SKILL.match(text):
                    self.out.add("skill", text, skill=forced[1])
                elif not _CONTEXT.match(text):
                    self.out.text("notice" if self.out.subagent else "user", text)

    def answer(self, id: str, text: str, unreported: bool = False) -> None:
        """A call's output as the model got it: JSON, or text below a header."""
        fields = obj(embedded(text))
        exit_code = integer(fields.get("exit_code", obj(fields.get("metadata")).get("exit_code")))
        head, mark, body = text.partition("Output:\n")
        if type(fields.get("output")) is str:
            text = fields["output"]
        elif stated := _STATED_EXIT.search(head, 0, 300):
            exit_code, text = int(stated[1]), body if mark else text
        call = self.out.calls.get(id)
        if call and call.kind == "shell" and ("session_id" in fields or "Process running with session" in head[:300]):
            return
        # Codex reports no item for a command that its sandbox stopped.
        blocked = bool(exit_code and _BLOCKED.search(text) and (unreported or self.has_items))
        own = call is not None and call.kind in ("shell", "edit") and exit_code != 0
        denied = own and (blocked or bool(_REFUSED.search(text, 0, 200) and exit_code is None))
        failed = call is not None and call.kind == "edit" and exit_code != 0 and "Success" not in text[:200]
        self.out.result(id, text, not failed, exit_code, denied)

    def end_script(self, outputs: list[str]) -> None:
        """Add the script's calls that Codex did not report: those that were blocked, failed or are still running."""
        if not (script := self.script):
            return
        self.script = None
        asked = [
            tool_call(
                f"{script.id}/{n}", patch or "command_execution", {"input" if patch else "command": _unquote(text)}
            )
            for n, (patch, text) in enumerate(_SCRIPTED_CALL.findall(string(script.arguments.get("input"))))
        ]
        if not asked and not self.reported:
            self.out.call(script)
            if outputs:
                self.out.result(script.id, "\n".join(outputs), not outputs[0].startswith("Script failed"))
        chunks = iter([text for text in outputs if "output" in obj(embedded(text))])
        for call in asked:
            chunk = next(chunks, None) if call.kind == "shell" else None
            if any(seen.kind == call.kind and seen.command == call.command for seen in self.reported):
                continue
            if call.kind == "shell" and self.reported and "${" in (call.command or ""):
                continue  # a template, whose filled-in commands were reported
            self.call(call)
            if chunk or (outputs and (call.kind == "edit" or outputs[0].startswith("Script failed"))):
                self.answer(call.id, chunk or "\n".join(outputs[1:] or outputs), unreported=True)


def _unquote(literal: str) -> str:
    """The value of a JavaScript string."""
    body = re.sub(r"""\\(['`$])|(\\.)|(")""", lambda m: m[1] or m[2] or '\\"', literal[1:-1], flags=re.DOTALL)
    try:
        return str(json.loads(f'"{body}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return literal[1:-1]
