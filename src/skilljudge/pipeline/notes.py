"""What a reader should know of a trial, beyond its checks."""

from collections import Counter
from collections.abc import Iterator

from skilljudge.core.facts import Facts
from skilljudge.suites.task.verifier import verification_in

_SHORT_ANSWER = 700


def notes_on(facts: Facts) -> Iterator[str]:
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
    settings = transcript.metadata.settings if transcript.metadata else {}
    if settings.get("tools") == "live":
        yield "Its tools were live: a call that no mock answers was really run."
    elif settings.get("tools_asked_for") == "live":
        yield "The scenario says `mock: false`, but --live was not passed, so its tools were mocked."
    if doubts := settings.get("approximate"):
        yield f"The environment is approximate: {doubts}."
    if transcript.ending == "interrupted" and (found := verification_in(facts)) and found.reward is not None:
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
