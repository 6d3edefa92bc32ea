"""What every check that needs no judge is given, and what it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from skilljudge.config import Config, Tier
from skilljudge.extract.facts import Facts
from skilljudge.results.cache import Cache
from skilljudge.results.outcome import Outcome
from skilljudge.scenarios.model import Scenario
from skilljudge.scenarios.rules import Facet
from skilljudge.skills.model import Skill


@dataclass(frozen=True)
class Attempt:
    """What an agent made of a scenario, and the means to examine it."""

    scenario: Scenario
    facts: Facts
    config: Config
    cache: Cache
    skills: tuple[Skill, ...] = ()  # the suite's; `grade` may have none
    workspace: Path | None = None  # only while the trial that was launched still has it


class Grader(Protocol):
    def grade(self, attempt: Attempt) -> Outcome:
        """May block. What goes wrong is returned as an outcome, not raised."""


@dataclass(frozen=True)
class Check:
    """One thing to grade in a trial."""

    id: str
    tier: Tier
    text: str
    grader: Grader
    weight: float = 1
    skilled_only: bool = False
    forbids: bool = False
    slow: bool = False  # it starts programs, so it is graded in a thread
    facet: Facet | None = None  # the part of the Skill-Use score that it counts in
