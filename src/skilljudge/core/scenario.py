"""The scenario, as every kind of suite hands it to the runner, and the checks that its trials get."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from skilljudge.core.config import Config, Tier
from skilljudge.core.environment import EnvironmentSpec
from skilljudge.core.errors import InputError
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

    @property
    def questions(self) -> list["Question"]:
        return [check.question for check in self.checks if check.question]

    @property
    def exempt(self) -> bool:
        """No run without the skill could tell us anything."""
        return self.negative or all(check.skilled_only for check in self.checks)


@dataclass(frozen=True)
class Selection:
    """All that the runner is told of a suite: the scenarios of one command, with their checks, and the skills."""

    config: Config
    scenarios: tuple[Scenario, ...]
    skills: tuple[Skill, ...] = ()
    skill_names: tuple[str, ...] = ()  # known from the scenarios even where the skills are not at hand
    unreadable: tuple[InputError, ...] = ()  # files that were meant too, and must not drop out of a run unseen
    obstacles: Mapping[str, InputError] = field(default_factory=dict)  # why a scenario cannot be launched, by its id

    def skills_of(self, scenario: Scenario) -> tuple[Skill, ...]:
        """What its skilled arm gets."""
        return scenario.environment.skills or self.skills


@dataclass(frozen=True)
class GradingContext:
    """What an agent made of a scenario, and the means to examine it."""

    scenario: Scenario
    facts: Facts
    config: Config
    cache: Cache
    skills: tuple[Skill, ...] = ()  # the suite's; `grade` may have none
    workspace: Path | None = None  # only while the trial that was launched still has it
    end_state: object = None  # likewise, what the agent left that is no file


class Grader(Protocol):
    def grade(self, context: GradingContext) -> Outcome:
        """May block. What goes wrong is returned as an outcome, not raised."""


class EndStateGrader(ABC):
    """It grades what the agent left, which may stand where the transcript is no measurement."""

    @abstractmethod
    def has_end_state(self, facts: Facts) -> bool: ...

    @abstractmethod
    def grade(self, context: GradingContext) -> Outcome: ...


@dataclass(frozen=True)
class Question:
    """An assertion, with what its wording says about the proof that it needs."""

    id: str
    text: str
    forbids: bool = False
    conditional: bool = False
    pass_examples: tuple[str, ...] = ()
    fail_examples: tuple[str, ...] = ()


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
    slow: bool = False  # it is graded where the trial ran, while its environment lasts, and in a thread
    facet: Facet | None = None  # the part of the Skill-Use score that it counts in
    question: Question | None = None  # the judge decides it, in place of the grader
    optional: bool = False  # it only explains the end state, so a broken transcript skips it

    @property
    def needs(self) -> Literal["transcript", "end_state", "judge"]:
        if self.question:
            return "judge"
        return "end_state" if isinstance(self.grader, EndStateGrader) else "transcript"
