"""What tells the trials of a scenario apart: the agent that is named, and the arm."""

from dataclasses import dataclass, field
from typing import Self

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
class Arm:
    """A named set of skills. A trial is given exactly these."""

    name: str
    skills: tuple[Skill, ...] = ()
    compared_with: str | None = None
    # Whether it gets the help that is not a skill's folder: the guidance of bundles, and the files beside a task's
    # skills. A baseline does not.
    guided: bool = field(kw_only=True)
