"""Codex's stream, `codex exec --json`: today's items, and the `msg` events of older versions."""

import re

from skilljudge.core.events import Change, ToolCall, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    error_text,
    integer,
    obj,
    objs,
    set_changes,
    string,
    text_of,
    tool_call,
    unwrap_shell,
)

_OPENINGS = ("thread.started", "turn.started", "item.started", "item.completed", "turn.completed", "turn.failed")
_DROPPED = re.compile(r"\b(?:dropped|skipped|lost) \d+ (?:\w+ )?(?:event|message|item)|stream lagged", re.IGNORECASE)
_QUIET_MESSAGES = re.compile(r".*_delta|agent_reasoning_.*|turn_diff|plan_update|shutdown_complete|web_search_begin")


def is_stream(row: Row) -> bool:
    return row.get("type") in _OPENINGS or (row.get("type") == "session.created" and "session_id" in row)


def is_old_stream(row: Row) -> bool:
    return "id" in row and "type" in obj(row.get("msg"))


def usage_of(counts: Row) -> Usage:
    return Usage(*(integer(counts.get(key)) for key in ("input_tokens", "cached_input_tokens", "output_tokens")))


def read_stream(rows: list[Row]) -> Transcript:
    out = Builder("codex-exec", "codex")
    usages: list[Usage] = []
    turn, resumed = 0, False
    done: dict[str, Row] = {}
    for row in rows:
        kind = row.get("type")
        if kind in ("item.started", "item.updated", "item.completed"):
            item = obj(row.get("item"))
            id = f"{turn}/{string(item.get('id')) or len(out.events)}"
            if kind != "item.completed":
                _item(out, item, id, done=False)
            elif done.get(id) != item:
                done[id] = item
                _item(out, item, id, done=True)
        elif kind in ("thread.started", "session.created"):
            session = string(row.get("thread_id") or row.get("session_id")) or None
            resumed, out.transcript.session = session == out.transcript.session, session
        elif kind == "turn.started":
            if out.transcript.ending != "interrupted":
                out.next_turn()
            turn += 1  # item ids start again
        elif kind == "turn.completed":
            usage = usage_of(obj(row.get("usage")))
            # A resumed thread reports its totals so far.
            runs_on = resumed and usages and (usage.output_tokens or 0) >= (usages[-1].output_tokens or 0)
            usages = [*(usages[:-1] if runs_on else usages), usage]
            out.end("completed")
        elif kind == "turn.failed":
            out.end("error", error_text(row.get("error")))
        elif kind == "error":
            _error(out, error_text(row), may_be_fatal=True)
        else:
            out.unknown(row)
    out.transcript.usage = add_usage(usages)
    out.transcript.blind_spots.add("forced_loads")
    return out.finish()


def _error(out: Builder, text: str, may_be_fatal: bool = False) -> None:
    """Errors occur in good runs too. One that is an item is a mere warning."""
    if _DROPPED.search(text):
        out.lost_events()
        out.text("notice", text)
    elif may_be_fatal:
        out.trouble(text)
    else:
        out.text("notice", text)
    if text.startswith("Reconnecting"):
        out.transcript.retries = (out.transcript.retries or 0) + 1


def _item(out: Builder, item: Row, id: str, done: bool) -> None:
    kind, status = item.get("type") or item.get("item_type"), item.get("status")
    output, exit_code = "", None
    if kind == "command_execution":
        call = tool_call(id, kind, {"command": unwrap_shell(string(item.get("command")))})
        output, exit_code = string(item.get("aggregated_output")), integer(item.get("exit_code"))
    elif kind == "file_change":
        call = file_change(id, {string(change.get("path")): change for change in objs(item.get("changes"))})
    elif kind == "mcp_tool_call":
        call = mcp_call(id, item)
        output = error_text(item.get("error")) or text_of(obj(item.get("result")).get("content"))
    elif kind == "collab_tool_call":
        call = tool_call(id, item.get("tool"), {"prompt": item["prompt"]} if item.get("prompt") else {})
        output = "\n".join(string(obj(state).get("message")) for state in obj(item.get("agents_states")).values())
    elif kind == "web_search" and done:
        call = tool_call(id, kind, {"query": item.get("query")})
    else:
        if done:
            _words(out, kind, item)
        return
    if id not in out.calls:
        out.call(call)
    if done and status != "in_progress":
        item_result(out, out.calls[id], status, output, exit_code)


def item_result(out: Builder, call: ToolCall, status: object, output: str, exit_code: int | None) -> None:
    """Older versions close a command that is still running as completed, with no exit code. It never came back."""
    ok = status not in ("failed", "declined")
    if ok and call.kind == "shell" and exit_code is None:
        out.text("notice", output)
    else:
        out.result(call.id, output, ok, exit_code, status == "declined")


def _words(out: Builder, kind: object, item: Row) -> None:
    if kind in ("agent_message", "assistant_message"):
        out.text("message", string(item.get("text")))
    elif kind == "reasoning":
        out.text("thinking", string(item.get("text")))
    elif kind == "error":
        _error(out, error_text(item))
    elif kind == "todo_list":
        out.text("thinking", "\n".join(string(step.get("text")) for step in objs(item.get("items"))))
    else:
        out.unknown(item)


def mcp_call(id: str, item: Row) -> ToolCall:
    return tool_call(id, f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}", item.get("arguments"))


def file_change(id: str, by_path: Row) -> ToolCall:
    """A patch as Codex reports it. Versions differ in where they put its kind, and in whether they show its text."""
    changes, shown = [], []
    for path, reported in by_path.items():
        details = obj(reported)
        kind = string(details.get("type") or obj(details.get("kind")).get("type") or details.get("kind"))
        if not kind:
            kind = string(reported) or next(iter(details), "")
            details = obj(details.get(kind))
        content = details.get("content") if kind == "add" and type(details.get("content")) is str else None
        diff = string(details.get("unified_diff")) or None
        changes.append(Change(path, kind == "delete", content, diff, string(details.get("move_path")) or None))
        shown.append({"path": path, "kind": kind} | ({"text": content or diff} if content or diff else {}))
    call = tool_call(id, "file_change", {"changes": shown})
    set_changes(call, changes)
    return call


def tool_message(out: Builder, message: Row) -> bool:
    """Read an old-style event if it is about a tool. Older logs hold these too."""
    kind, id = string(message.get("type")), string(message.get("call_id"))
    family = kind.rpartition("_")[0]
    if family not in ("exec_command", "patch_apply", "mcp_tool_call", "web_search") or kind == "web_search_begin":
        return False
    if id not in out.calls:
        if family == "patch_apply":
            out.call(file_change(id, obj(message.get("changes"))))
        elif family == "mcp_tool_call":
            out.call(mcp_call(id, obj(message.get("invocation")) or message))
        else:
            name = "command_execution" if family == "exec_command" else family
            out.call(tool_call(id, name, {key: message[key] for key in ("command", "cwd", "query") if key in message}))
    if kind.endswith("_end"):
        result = obj(message.get("result"))
        output = string(message.get("aggregated_output")) or string(message.get("stdout")) + string(
            message.get("stderr")
        )
        output = output or text_of(obj(result.get("Ok")).get("content") or result.get("Err"))
        ok = message.get("success") is not False and "Err" not in result
        out.result(id, output, ok, integer(message.get("exit_code")), message.get("status") == "declined")
    return True


def read_old_stream(rows: list[Row]) -> Transcript:
    """These versions print no end marker of their own, unless `task_complete` slips through."""
    out = Builder("codex-exec", "codex", "unknown")
    transcript = out.transcript
    usages: list[Usage] = []
    for row in rows:
        message = obj(row.get("msg"))
        kind = string(message.get("type"))
        if not message:
            transcript.cwd = transcript.cwd or string(row.get("workdir")) or None
            transcript.model = transcript.model or string(row.get("model")) or None
            out.text("user", string(row.get("prompt")))
        elif kind in ("agent_message", "agent_reasoning"):
            out.text("message", string(message.get("message")))
            out.text("thinking", string(message.get("text")))
            out.end("unknown")
        elif kind == "token_count":
            running = obj(message.get("info")).get("total_token_usage")
            usages = [usage_of(obj(running))] if running else [*usages, usage_of(message)]
        elif kind == "task_complete" and transcript.ending != "error":
            out.end("completed")
        elif kind in ("error", "turn_aborted"):
            out.end("error" if kind == "error" else "interrupted", string(message.get("message")))
        elif kind in ("stream_error", "background_event"):
            _error(out, string(message.get("message")), may_be_fatal=kind == "stream_error")
        elif _QUIET_MESSAGES.fullmatch(kind) or kind in ("task_started", "task_complete", "session_configured"):
            continue
        elif tool_message(out, message):
            out.end("interrupted")
        else:
            out.unknown(row)
    out.end_of_log()
    transcript.usage = add_usage(usages)
    return out.finish()
