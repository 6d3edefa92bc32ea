"""A trial before it is launched: a plain value, which can be sent to another machine."""

from dataclasses import dataclass
from typing import Self

from skilljudge.core.metadata import Arm
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill


@dataclass(frozen=True)
class AgentSpec:
    """`NAME[:MODEL]`."""

    name: str
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, model = text.strip().partition(":")
        return cls(name, model or None)

    def __str__(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name


@dataclass(frozen=True)
class Trial:
    """One attempt at one scenario by one agent in one arm."""

    scenario: Scenario
    agent: AgentSpec
    arm: Arm
    number: int
    skills: tuple[Skill, ...]  # the whole suite's, in both arms; only the skilled arm is given them
