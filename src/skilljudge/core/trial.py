"""What tells the trials of a scenario apart: the agent that is named, and the arm."""

import re
from dataclasses import dataclass, field
from typing import Self

from skilljudge.core.results.cache import digest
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

    @property
    def folder_name(self) -> str:
        """A name that any file system takes, and that no other agent has."""
        text = str(self)
        plain = text.replace(":", "_")
        if "_" not in text and re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,80}", plain):
            return plain
        return f"{re.sub(r'[^A-Za-z0-9.-]+', '_', text)[:60]}-{digest(text)[:6]}"


@dataclass(frozen=True)
class Arm:
    """A named set of skills. A trial is given exactly these."""

    name: str
    skills: tuple[Skill, ...] = ()
    compared_with: str | None = None
    # Whether it gets the help that is not a skill's folder: the guidance of bundles, and the files beside a task's
    # skills. A baseline does not.
    guided: bool = field(kw_only=True)
