"""Who answers the agent after the query."""

from dataclasses import dataclass
from typing import Protocol


class User(Protocol):
    @property
    def follow_ups(self) -> tuple[str, ...]:
        """The turns that are sent whatever the agent says."""


@dataclass(frozen=True)
class ScriptedUser:
    """With no follow-ups, nobody answers."""

    follow_ups: tuple[str, ...] = ()
