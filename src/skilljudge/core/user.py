"""Who answers the agent after the query."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from skilljudge.core.facts import Transcript


class User(Protocol):
    @property
    def follow_ups(self) -> tuple[str, ...]:
        """The turns that are sent whatever the agent says."""

    async def next_turn(self, turns_taken: int, so_far: Callable[[], Transcript]) -> str | None:
        """What to say next, or None to end the trial. `so_far` reads the transcript, so call it only if need be."""


@dataclass(frozen=True)
class ScriptedUser:
    """With no follow-ups, nobody answers."""

    follow_ups: tuple[str, ...] = ()

    async def next_turn(self, turns_taken: int, so_far: Callable[[], Transcript]) -> str | None:
        remaining = self.follow_ups[turns_taken - 1 :]
        return remaining[0] if remaining else None
