"""Claude Code: its stream, `--output-format json`, and the session logs that it keeps."""

import re
from dataclasses import replace
from pathlib import Path

from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.claude_messages import Conversation, is_api_error, is_prompt, message_usage
from skilljudge.transcripts.formats.rewinds import live_claude_rows
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    integer,
    number,
    obj,
    objs,
    once,
    seconds,
    string,
    strings,
    total,
)

_BOOKKEEPING = re.compile(
    "stream_event|rate_limit_event|tool_progress|tool_use_summary|auth_status|control_.*|keep_alive|prompt_suggestion"
    "|summary|file-history-.*|queue-operation|api-request.*|call-started|tools-used|last-prompt|atis-latch|progress"
    "|(custom|ai)-title|agent-.*|tag|(permission-)?mode|pr-link"
)
_LIMITS = ("error_max_turns", "error_max_budget_usd", "max_turns")


def is_stream(row: Row) -> bool:
    kind = row.get("type")
    if kind == "result":
        return "subtype" in row and ("is_error" in row or "session_id" in row)
    if kind == "system":
        return row.get("subtype") == "init"
    return kind in ("assistant", "user") and "content" in obj(row.get("message")) and not is_session(row)


def is_session(row: Row) -> bool:
    return row.get("type") in ("assistant", "user") and "message" in row and ("sessionId" in row or "parentUuid" in row)


def subagent_logs(path: Path, rows: list[Row]) -> list[Path]:
    return sorted((path.parent / path.name.partition(".jsonl")[0] / "subagents").glob("**/agent-*.jsonl*"))


def has_parent(path: Path) -> bool:
    if "subagents" not in path.parts[:-1]:
        return False
    session = next(folder.parent for folder in path.parents if folder.name == "subagents")
    return any(Path(f"{session}{end}").is_file() for end in (".jsonl", ".jsonl.gz"))


def read_stream(rows: list[Row]) -> Transcript:
    out = Builder("claude-stream", "claude")
    talk = Conversation(out)
    launches: list[list[Row]] = [[]]  # the results of each start of the CLI
    rows = once(rows, "uuid")
    results = [row for row in rows if row.get("type") == "result"]
    talk.denied = {string(d.get("tool_use_id")) for row in results for d in objs(row.get("permission_denials"))}
    done = 0
    failure: str | None = None  # of this launch
    for row in rows:
        kind = row.get("type")
        out.subagent, out.stamp = string(row.get("parent_tool_use_id")) or None, row.get("timestamp")
        if out.subagent and (parent := out.calls.get(out.subagent)) and parent.kind not in ("subagent", "skill"):
            out.subagent = None  # other CLIs that write this format put a result's own call here
        if kind == "assistant":
            talk.assistant(row)
            out.end("interrupted")
        elif kind == "user":
            talk.user(row)
        elif kind == "result":
            launches[-1].append(row)
            done += 1
            _result(out, row, talk.failed)
            if out.transcript.ending == "error":
                failure = out.transcript.ending_reason
            elif failure:  # a background task that reports back afterwards mends nothing
                out.end("error", failure)
        elif kind == "system":
            if row.get("subtype") == "init" and launches[-1] and not _carries_on(results[done : done + 1]):
                launches.append([])
                out.next_turn()
                failure = None
            elif row.get("subtype") == "init":
                out.woken()
            _system(out, talk, row)
        elif not _BOOKKEEPING.fullmatch(string(kind)):
            out.unknown(row)
    _sum_up(out.transcript, talk, rows, launches)
    out.finish(rows).blind_spots.discard("subagent_calls")  # a subagent with no events here made no calls
    return out.transcript


def _sum_up(transcript: Transcript, talk: Conversation, rows: list[Row], launches: list[list[Row]]) -> None:
    results = [row for launch in launches for row in launch]
    if (server := _failed_server(rows)) and transcript.ending in ("completed", "limit"):
        transcript.ending = "error"
        transcript.ending_reason = f'the MCP server "{server}" failed to start, so the agent lacked its tools'
    transcript.usage = _stream_usage(launches) if results else replace(talk.usage(), output_tokens=None)
    transcript.seconds = seconds(total(row.get("duration_ms") for row in results))
    transcript.blind_spots.add("forced_loads")
    if not any(row.get("type") in ("system", "assistant", "user") for row in rows):
        transcript.format = "claude-json"
    if transcript.format == "claude-json" or (results and not any(row.get("type") == "assistant" for row in rows)):
        transcript.blind_spots.add("tool_events")


def _failed_server(rows: list[Row]) -> str | None:
    servers = (server for row in rows if "mcp_servers" in row for server in objs(row["mcp_servers"]))
    return next((string(server.get("name")) for server in servers if server.get("status") == "failed"), None)


def _carries_on(next_result: list[Row]) -> bool:
    """A background task that reports back opens with an `init` too, but the user has said nothing."""
    return any(
        row.get("result_index") or obj(row.get("origin")).get("kind") == "task-notification" for row in next_result
    )


def _system(out: Builder, talk: Conversation, row: Row) -> None:
    subtype, transcript = row.get("subtype"), out.transcript
    if subtype == "init":
        transcript.cwd = transcript.cwd or string(row.get("cwd")) or None
        transcript.model = string(row.get("model")) or transcript.model
        transcript.session = string(row.get("session_id")) or None
        if "skills" in row:
            transcript.skills_offered = strings(row["skills"]) + [string(s.get("name")) for s in objs(row["skills"])]
    elif subtype in ("api_retry", "api_error"):
        out.retried(f"request retried: {row.get('error_status') or ''} {string(row.get('error'))}".strip())
    elif subtype == "permission_denied":
        talk.denied.add(string(row.get("tool_use_id")))
    elif subtype == "compact_boundary":
        out.text("notice", "the conversation was compacted")


def _result(out: Builder, row: Row, refused: bool) -> None:
    """A `success` says only that the CLI did not crash: the API may have `refused`, or the model been cut short."""
    cause, stop_reason = string(row.get("terminal_reason")) or "completed", string(row.get("stop_reason"))
    subtype, text = string(row.get("subtype")), string(row.get("result"))
    reason = "; ".join(strings(row.get("errors"))) or text or subtype
    if subtype in _LIMITS or cause in _LIMITS:
        out.end("limit", reason)
    elif refused or row.get("is_error") is True or subtype not in ("success", ""):
        out.end("error", reason)
    elif cause != "completed":
        out.end("error", f"Claude Code ended it: {cause}")
    else:
        # A run that was asked for structured output ends on a call.
        out.stopped(stop_reason if stop_reason not in ("", "tool_use") else "end_turn")
        if not any(event.kind == "message" and not event.subagent for event in reversed(out.events)):
            out.text("message", text)


def _stream_usage(launches: list[list[Row]]) -> Usage:
    """A result's totals run on from the one before, and newer versions carry them into a resumed session too."""
    results = [row for launch in launches for row in launch]
    if len(launches) > 1 and all(obj(row.get("model_usage_since_last_result")) for row in results):
        return add_usage(_by_model(row["model_usage_since_last_result"]) for row in results)
    return add_usage(_launch_usage(launch) for launch in launches if launch)


def _launch_usage(results: list[Row]) -> Usage:
    last = results[-1]
    usage = _by_model(last.get("modelUsage"))
    if usage.input_tokens is None:
        usage = add_usage(message_usage(obj(row.get("usage"))) for row in results)
    return replace(usage, cost_usd=number(last.get("total_cost_usd", last.get("cost_usd"))))


def _by_model(models: object) -> Usage:
    return add_usage(
        Usage(
            total(map(used.get, ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"))),
            integer(used.get("cacheReadInputTokens")),
            integer(used.get("outputTokens")),
            number(used.get("costUSD")),
        )
        for used in map(obj, obj(models).values())
    )


def read_session(rows: list[Row]) -> Transcript:
    out = Builder("claude-session", "claude", "unknown")
    talk, transcript = Conversation(out), out.transcript
    rows = once(rows, "uuid")
    if _has_gaps(rows):
        out.lost_events()
    rows = live_claude_rows(rows, is_prompt)
    has_main = any(is_session(row) and not row.get("isSidechain") for row in rows)
    totals: Row = {}
    for row in rows:
        kind, out.stamp = row.get("type"), row.get("timestamp")
        out.subagent = (string(row.get("agentId")) or "subagent") if has_main and row.get("isSidechain") else None
        if kind == "assistant":
            talk.assistant(row)
            _session_ending(out, row)
        elif kind == "user":
            transcript.cwd = transcript.cwd or string(row.get("cwd")) or None
            transcript.session = transcript.session or string(row.get("sessionId")) or None
            talk.user(row)
        elif kind == "cost-state":
            totals = row
        elif kind == "attachment":
            _attachment(out, obj(row.get("attachment")))
        elif kind == "system":
            _system(out, talk, row)
        elif not _BOOKKEEPING.fullmatch(string(kind)):
            out.unknown(row)
    usage = _by_model(totals.get("modelUsage"))
    out.end_of_log()
    transcript.usage = talk.usage() if usage.input_tokens is None else usage
    return out.finish(rows)


def _session_ending(out: Builder, row: Row) -> None:
    """A log has no end marker, but its last reply says whether the model had more to do."""
    message = obj(row.get("message"))
    if is_api_error(row):
        out.end("error", out.events[-1].text if out.events else None)
    elif message.get("stop_reason") == "tool_use" or (out.events and out.events[-1].kind == "tool_call"):
        out.end("interrupted", "the log stops in the middle of the agent's work")
    elif stop_reason := string(message.get("stop_reason")):
        out.stopped(stop_reason)
    else:
        out.end("unknown")


def _has_gaps(rows: list[Row]) -> bool:
    """Each row names the one before it. The first may follow one of the session that this one resumed."""
    linked = [row for row in rows if "parentUuid" in row and not row.get("isSidechain")]
    known = {string(row.get("uuid")) for row in rows} | {""}
    return any(string(row["parentUuid"]) not in known for row in linked[1:])


def _attachment(out: Builder, attachment: Row) -> None:
    if attachment.get("type") == "skill_listing" and "names" in attachment:
        offered = [*(out.transcript.skills_offered or ()), *strings(attachment["names"])]
        out.transcript.skills_offered = list(dict.fromkeys(offered))
    elif attachment.get("type") == "max_turns_reached":
        out.end("limit", "reached the turn limit")
