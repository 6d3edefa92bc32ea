"""What a result says of its trial beyond the checks: what it used, and what a reader should know."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skilljudge.core.config import Config
from skilljudge.core.facts import Facts
from skilljudge.core.metadata import Metadata
from skilljudge.llm.prices import cost_of

_SHORT_ANSWER = 700


def observations(facts: Facts, config: Config) -> dict[str, Any]:
    """Fields of a `TrialResult`."""
    transcript, metadata = facts.transcript, facts.transcript.metadata
    usage = transcript.usage
    if usage.cost_usd is None and transcript.model:
        usage = replace(usage, cost_usd=cost_of(transcript.model, usage, config))
    observed = {
        "ending": transcript.ending,
        "model": transcript.model,
        "skills_loaded": facts.loaded_names,
        "notes": tuple(_notes(facts)),
        "usage": usage,
        "seconds": transcript.seconds,
        "seconds_to_first_call": transcript.seconds_to_first_call,
        "tool_calls": None if "tool_events" in transcript.blind_spots else len(facts.calls),
        "retries": transcript.retries,
    }
    if metadata:
        observed |= metadata.model_dump(include={"skills_version", "scripted", "settings"})
        if metadata.retries:
            observed["retries"] = (transcript.retries or 0) + metadata.retries
    return observed


def _notes(facts: Facts) -> Iterator[str]:
    transcript = facts.transcript
    calls = (event.call for event in facts.calls if event.call)
    refused = Counter(call.skill or call.name for call in calls if call.result and call.result.denied)
    if refused:
        names = ", ".join(name if count == 1 else f"{name} ({count} times)" for name, count in refused.items())
        yield f"The harness refused {names}. That was not the model's choice."
    if transcript.ending == "limit":
        yield f"The run stopped at a limit{f' ({transcript.ending_reason})' if transcript.ending_reason else ''}."
    elif _only_asks(facts):
        yield 'The answer is only a question back. Make the query complete, or add "follow_ups" that answer it.'
    metadata = transcript.metadata or Metadata()
    settings, verification = metadata.settings, metadata.verification
    yield from metadata.notes
    if settings.get("tools") == "live":
        yield "Its tools were live: a call that no mock answers was really run."
    elif settings.get("tools_asked_for") == "live":
        yield "The scenario says `mock: false`, but --live was not passed, so its tools were mocked."
    if doubts := settings.get("approximate"):
        yield f"The environment is approximate: {doubts}."
    if transcript.ending == "interrupted" and verification and verification.reward is not None:
        yield f"The agent was stopped ({transcript.ending_reason}), and the verifier graded what it left."
    if "subagent_calls" in transcript.blind_spots:
        yield "A subagent ran, and this transcript does not show its calls."
    if settings.get("skills_changed"):
        yield "The agent changed its copy of the skills during the run."


def _only_asks(facts: Facts) -> bool:
    answer = (facts.transcript.final_answer or "").strip()
    if facts.files or not answer or len(answer) > _SHORT_ANSWER or "```" in answer:
        return False
    sentences = [part for part in _sentences(answer) if part.strip()]
    asking = sum(len(part) for part in sentences if part.rstrip("*_) ").endswith(("?", "？")))
    return asking * 2 >= len(answer) and not _offers_more(sentences)


def _sentences(text: str) -> list[str]:
    for mark in ("? ", ". ", "! ", "？", "。"):
        text = text.replace(mark, mark + "\n")
    return text.split("\n")


def _offers_more(sentences: list[str]) -> bool:
    """An answer that ends by offering more help has answered."""
    offers = ("anything else", "would you like me to", "want me to", "shall i")
    return len(sentences) > 1 and any(offer in sentences[-1].lower() for offer in offers)
