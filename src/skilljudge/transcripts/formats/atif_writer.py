"""Writes a transcript as ATIF."""

from skilljudge.core.events import Event
from skilljudge.core.facts import Transcript
from skilljudge.transcripts.formats.atif import METRICS, OURS
from skilljudge.transcripts.formats.fields import Row

VERSION = "ATIF-v1.7"  # v1.8 adds only audio, and older readers check the label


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
        return step | {"message": event.text}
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
