"""The Agent Trajectory Interchange Format, version 1: reading it, and writing a transcript as it."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from skilljudge.core.errors import InputError
from skilljudge.core.events import BlindSpot, Ending, Event, Usage
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.chat import bare_result, note_stop, user_turn
from skilljudge.transcripts.formats.claude_messages import SYNTHETIC, Conversation, is_filler
from skilljudge.transcripts.formats.codex import file_change
from skilljudge.transcripts.formats.vendors import (
    Row,
    add_usage,
    integer,
    number,
    obj,
    objs,
    string,
    strings,
    text_of,
    tool_call,
)

OURS = "skilljudge"  # the key in `extra` for what version 1 has no field for

METRICS = ("prompt_tokens", "cached_tokens", "completion_tokens")

VERSION = "ATIF-v1.7"  # v1.8 adds only audio, and older readers check the label


def is_trajectory(row: Row) -> bool:
    version = row.get("schema_version") or obj(row.get("meta")).get("schema_version")
    return string(version).startswith("ATIF") or (
        "agent" in row and any("step_id" in s for s in objs(row.get("steps")))
    )


def other_files(path: Path, rows: list[Row]) -> list[Path]:
    """The subagents' trajectories and the run's continuation, where they lie beside this file."""
    results = [r for step in objs(rows[0].get("steps")) for r in objs(obj(step.get("observation")).get("results"))]
    names = [ref.get("trajectory_path") for result in results for ref in objs(result.get("subagent_trajectory_ref"))]
    beside = (
        {file.name: file for file in path.parent.iterdir() if file != path}
        if names or "continued_trajectory_ref" in rows[0]
        else {}
    )
    wanted = dict.fromkeys(strings([*names, rows[0].get("continued_trajectory_ref")]))
    return [beside[name] for name in (name.removeprefix("./") for name in wanted) if name in beside]


def has_parent(path: Path) -> bool:
    return (
        path.name.startswith("trajectory.") and path.name.count(".") > 1 and path.with_name("trajectory.json").is_file()
    )


def read_trajectory(rows: list[Row]) -> Transcript:
    root = next(filter(is_trajectory, rows))
    version = string(root.get("schema_version") or obj(root.get("meta")).get("schema_version"))
    if version and not version.startswith("ATIF-v1."):
        raise InputError(f"is {version}, and skilljudge reads ATIF 1.x")
    if type(root.get("steps", [])) is not list:
        raise InputError('an ATIF trajectory needs a list of "steps"')
    if (count := sum(is_trajectory(row) and "subagent_log" not in row for row in rows)) > 1:
        raise InputError(f"holds {count} trajectories; save each in a file of its own")
    agent = obj(root.get("agent"))
    out = Builder("atif", string(agent.get("name")) or None, "unknown")
    transcript = out.transcript
    transcript.model, transcript.session = (
        string(agent.get("model_name")) or None,
        string(root.get("session_id")) or None,
    )
    transcript.cwd = next(iter(strings(obj(agent.get("extra")).get("cwds"))), None)
    sequel = Path(string(root.get("continued_trajectory_ref"))).stem
    others = {string(row.get("subagent_log")): row for row in rows if row is not root}
    parts = [root, *([others.pop(sequel)] if sequel and sequel in others else [])]
    for part in parts:
        _steps(Conversation(out), part, others, None)
    if (sequel and len(parts) == 1) or any(map(_has_gaps, parts)):
        out.lost_events()
    out.end_of_export()
    steps = [step for part in parts for step in objs(part.get("steps")) if not step.get("is_copied_context")]
    transcript.usage = _usage(obj(parts[-1].get("final_metrics")), "total_")
    if transcript.usage == Usage():
        transcript.usage = add_usage(_usage(obj(step.get("metrics")), "") for step in steps)
    transcript = out.finish(steps)
    if ours := obj(obj(root.get("extra")).get(OURS)):
        transcript.ending = next((e for e in get_args(Ending) if e == ours.get("ending")), "unknown")
        transcript.ending_reason, transcript.cwd = string(ours.get("reason")) or None, string(ours.get("cwd")) or None
        transcript.blind_spots = {spot for spot in get_args(BlindSpot) if spot in strings(ours.get("blind_spots"))}
    return transcript


def _has_gaps(trajectory: Row) -> bool:
    """Steps are numbered one by one."""
    ids = {id for step in objs(trajectory.get("steps")) if (id := integer(step.get("step_id"))) is not None}
    return bool(ids) and max(ids) - min(ids) >= len(ids)


def _usage(metrics: Row, prefix: str) -> Usage:
    given, cached, produced = (integer(metrics.get(prefix + key)) for key in METRICS)
    return Usage(given, cached, produced, number(metrics.get(f"{prefix}cost_usd")))


def _steps(talk: Conversation, trajectory: Row, others: dict[str, Row], subagent: str | None) -> None:
    out = talk.out
    embedded = {string(t.get("trajectory_id")): t for t in objs(trajectory.get("subagent_trajectories"))}
    for step in objs(trajectory.get("steps")):
        if step.get("is_copied_context"):
            continue
        extra = obj(step.get("extra"))
        ours = obj(extra.get(OURS))
        out.subagent = subagent or string(ours.get("subagent")) or ("subagent" if extra.get("is_sidechain") else None)
        out.stamp, text = step.get("timestamp"), text_of(step.get("message"))
        if skill := string(ours.get("skill")):
            out.add("skill", text, out.calls.get(string(ours.get("call"))), skill)
        elif step.get("source") == "user":
            user_turn(talk, text)
        elif step.get("model_name") == SYNTHETIC and not is_filler(text):
            out.trouble(text)
        elif step.get("source") == "agent":
            _agent_step(talk, step, text)
            if ours.get("early_answer"):
                out.woken()
        elif step.get("source") in ("system", None):
            out.text("notice", text)
        else:
            raise InputError(f"step {step.get('step_id')} has the source {step['source']!r}, not system, user or agent")
        for result in _results(out, step):
            for ref in objs(result.get("subagent_trajectory_ref")):
                name = string(ref.get("trajectory_id")) or Path(string(ref.get("trajectory_path"))).stem
                stem = Path(string(ref.get("trajectory_path"))).stem
                _steps(talk, embedded.pop(name, {}) or others.pop(stem, {}), others, name or "subagent")
    for name, unreferenced in embedded.items():
        _steps(talk, unreferenced, others, name or "subagent")


def _agent_step(talk: Conversation, step: Row, text: str) -> None:
    out = talk.out
    out.text("thinking", string(step.get("reasoning_content")))
    out.text("message", text)
    out.end("unknown")
    note_stop(out, {"stop_reason": obj(step.get("extra")).get("stop_reason")})
    for used in objs(step.get("tool_calls")):
        call = tool_call(used.get("tool_call_id"), used.get("function_name"), used.get("arguments"))
        if call.name == "file_change":
            changes = objs(call.arguments.get("changes"))
            listed = {
                string(c.get("path")): {**c, "content": c.get("text"), "unified_diff": c.get("text")} for c in changes
            }
            call = replace(file_change(call.id, listed), arguments=call.arguments)
        ours = obj(obj(used.get("extra")).get(OURS))
        call.cwd, call.original = call.cwd or string(ours.get("cwd")) or None, string(ours.get("original")) or None
        talk.expect_text(out.call(call))


def _results(out: Builder, step: Row) -> list[Row]:
    """Add a step's results. One that names no call answers those of the step that have no other answer."""
    results = objs(obj(step.get("observation")).get("results"))
    named = {string(result.get("source_call_id")) for result in results}
    waiting = [id for call in objs(step.get("tool_calls")) if (id := string(call.get("tool_call_id"))) not in named]
    for position, result in enumerate(results):
        text, extra = text_of(result.get("content")), obj(result.get("extra"))
        ids = strings([result.get("source_call_id")])
        if not ids:
            last = position == len(results) - 1
            ids, waiting = (waiting, []) if last else (waiting[:1], waiting[1:])
        if not ids:
            out.text("notice", text)
        for id in ids:
            if ours := obj(extra.get(OURS)):
                out.result(id, text, ours.get("ok") is True, integer(ours.get("exit_code")), ours.get("denied") is True)
            else:
                failed = extra.get("is_error") or extra.get("tool_result_is_error")
                failed = failed or (len(results) == 1 and obj(step.get("extra")).get("tool_result_is_error"))
                bare_result(out, id, text, bool(failed))
    return results


def to_atif(transcript: Transcript) -> Row:
    """The transcript as one ATIF document. Reading it back gives the same facts."""
    events, usage, metadata = transcript.events, transcript.usage, transcript.metadata
    steps = [step for event in events if (step := _step(event, events))]
    if transcript.query and not any(event.kind == "user" for event in events[:3] if event.text == transcript.query):
        steps.insert(0, {"source": "user", "message": transcript.query})
    steps = steps or [{"source": "system", "message": transcript.ending_reason or ""}]  # the format wants one
    counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    totals = {f"total_{key}": count for key, count in zip(METRICS, counts, strict=True)}
    ours = {"ending": transcript.ending, "reason": transcript.ending_reason, "cwd": transcript.cwd}
    agent = {"name": transcript.agent or "unknown", "version": (metadata and metadata.agent_version) or "unknown"}
    return {
        "schema_version": VERSION,
        "session_id": transcript.session or "unknown",
        "agent": _stated({**agent, "model_name": transcript.model}),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _stated({**totals, "total_cost_usd": usage.cost_usd, "total_steps": len(steps)}),
        "extra": {OURS: _stated({**ours, "blind_spots": sorted(transcript.blind_spots)})},
    }


def _stated(fields: Row) -> Row:
    return {key: value for key, value in fields.items() if value is not None}


def _extra(**fields: object) -> Row:
    return {"extra": {OURS: ours}} if (ours := _stated(fields)) else {}


def _step(event: Event, events: list[Event]) -> Row | None:
    call, step = event.call, {"source": "agent", "message": "", **_extra(subagent=event.subagent)}
    if event.kind == "message":
        ours = _extra(subagent=event.subagent, early_answer=event.early_answer or None)
        return step | {"message": event.text, **ours}
    if event.kind == "thinking":
        return step | {"reasoning_content": event.text}
    if event.kind == "skill":
        ours = _extra(subagent=event.subagent, skill=event.skill, call=call and call.id)
        return {"source": "system", "message": event.text, **ours}
    if event.kind in ("user", "notice"):
        return step | {"source": "user" if event.kind == "user" else "system", "message": event.text}
    if event.kind != "tool_call" or call is None:
        return None
    id = call.id or f"call-{event.number}"
    used = {"tool_call_id": id, "function_name": call.name, "arguments": call.arguments}
    step["tool_calls"] = [used | _extra(cwd=call.cwd, original=call.original)]
    if result := call.result:
        ours = _extra(ok=result.ok, exit_code=result.exit_code, denied=result.denied or None)
        step["observation"] = {"results": [{"source_call_id": id, "content": events[result.event].text, **ours}]}
    return step
