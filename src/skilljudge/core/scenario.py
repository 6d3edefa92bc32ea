"""The scenario, as every kind of suite hands it to the runner, and the checks that its trials get."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ConfigDict, Field

from skilljudge.core.config import Config, Tier
from skilljudge.core.environment import EnvironmentSpec
from skilljudge.core.facts import Facts
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.rules import Facet, Rule
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Toolset
from skilljudge.core.user import ScriptedUser, User


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Assertion(_Value):
    """One claim of `expected_behavior`."""

    id: str
    text: str
    weight: float = 1
    forbids: bool | None = None  # None: told from the wording
    skilled_only: bool | None = None  # None: told from the wording
    pass_examples: tuple[str, ...] = ()
    fail_examples: tuple[str, ...] = ()
    facet: Facet | None = Field(default=None, exclude_if=lambda facet: facet is None)


class Unsupported(_Value):
    """Something that an eval file asks for and we cannot honour. It becomes a skipped check."""

    text: str
    reason: str
    tier: Tier = "machine"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A query, the skills that should load, and what is expected."""

    id: str
    query: str
    source: Path | None = None
    skills: tuple[str, ...] = ()
    negative: bool = False
    must_not_load: tuple[str, ...] = ()  # narrows a negative control from all of the suite's skills to these
    tags: tuple[str, ...] = ()
    timeout: float | None = None
    max_turns: int | None = None

    user: User = field(default_factory=ScriptedUser)
    environment: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    tools: Toolset = field(default_factory=Toolset)

    # What is expected, as its author wrote it.
    expected_behavior: tuple[Assertion, ...] = ()
    machine_checkable: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    unsupported: tuple[Unsupported, ...] = ()
    packages: tuple[str, ...] = ()  # vouched for, so a machine check may install them

    checks: tuple["Check", ...] = ()  # all of that, compiled when the scenario is chosen for a run

    @property
    def category(self) -> str:
        """What reports group it under: the first part of its id."""
        return self.id.partition("/")[0]


@dataclass(frozen=True)
class GradingContext:
    """What an agent made of a scenario, and the means to examine it."""

    scenario: Scenario
    facts: Facts
    config: Config
    cache: Cache
    skills: tuple[Skill, ...] = ()  # the suite's; `grade` may have none
    workspace: Path | None = None  # only while the trial that was launched still has it


class Grader(Protocol):
    def grade(self, context: GradingContext) -> Outcome:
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
