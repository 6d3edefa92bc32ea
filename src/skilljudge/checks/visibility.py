"""What a transcript cannot show. Not finding something there is no measurement."""

from skilljudge.core.events import BlindSpot
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import Outcome

_WORDS: dict[BlindSpot, str] = {
    "tool_events": "the agent's tool calls",
    "subagent_calls": "its subagents' calls",
    "file_contents": "what its files hold",
    "forced_loads": "skills that were loaded by name",
    "lost_events": "the events that were dropped from it",
}


def unseen(facts: Facts, *also: BlindSpot) -> Outcome | None:
    """A skip, if the agent may have made calls that the transcript hides."""
    spots: tuple[BlindSpot, ...] = ("tool_events", "subagent_calls", *also)
    for spot in spots:
        if spot in facts.transcript.blind_spots:
            return Outcome.skipped("unreadable", f"this transcript does not show {_WORDS[spot]}")
    return None


def unseen_files(facts: Facts) -> Outcome | None:
    """A skip, if the agent may have written files that we do not know of."""
    metadata = facts.transcript.metadata
    return None if metadata and metadata.files is not None else unseen(facts)


def unseen_content(path: str) -> Outcome:
    return Outcome.skipped("unreadable", f"this transcript does not show what {path} holds")
