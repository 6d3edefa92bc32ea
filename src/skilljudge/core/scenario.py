"""The scenario, as every kind of suite hands it to the runner: its user, environment and checks, and the arms."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Protocol, Self

from pydantic import Field

from skilljudge.core.config import Config, Strict, Tier
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.facts import Facts
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import Facet, Rule
from skilljudge.core.skills.model import Skill, skills_version
from skilljudge.core.tools import Toolset
from skilljudge.core.user import User

REFERENCE_AGENTS = ("oracle", "nop")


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
    source: str | None = None  # the ref or folder that its skills came from
    diffs: Mapping[str, str] = field(default_factory=dict)  # from its skills to the skilled arm's, by name

    @cached_property
    def version(self) -> str:
        return skills_version(self.skills)


@dataclass(frozen=True)
class Fixture:
    """A file or folder that the workspace starts with."""

    target: str  # below the workspace
    source: Path | None = None
    content: str | None = None  # for a file that the scenario holds inline

    def version(self) -> tuple[str, object]:
        """Its place and its content, the same on every machine."""
        if self.source is None:
            return self.target, self.content
        files = sorted(self.source.rglob("*")) if self.source.is_dir() else [self.source]
        digests = [(file.relative_to(self.source).as_posix(), _digest(file)) for file in files if file.is_file()]
        return self.target, digests


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Repository:
    """A git repository that the workspace starts as. `tree` and `start` are known once it has been fetched."""

    source: Path | str  # a folder or a URL
    ref: str = "HEAD"
    tree: str | None = None  # git's id of its files, without the suite's
    start: Path | None = None  # a bare repository with just that tree


@dataclass(frozen=True, kw_only=True)
class EnvironmentSpec:
    """A new workspace with the scenario's files.

    A kind of suite that runs elsewhere brings a subclass with a method `open`: see `agents.base.OpensEnvironment`.
    """

    repository: Repository | None = None
    files: tuple[Fixture, ...] = ()
    setup: str | None = None  # a shell command, run in the workspace before the agent starts
    skills: tuple[Skill, ...] = ()  # those that come with it, in place of the suite's

    self_contained: ClassVar[bool] = False  # it brings its own skills, files and grader

    def launch_inputs(self, agent: str) -> dict[str, object]:
        """What a launch by this agent depends on, each under the name that a user is told when it changes."""
        inputs: dict[str, object] = {"the files": ([fixture.version() for fixture in self.files], self.setup)}
        if self.repository:
            inputs["the repository"] = self.repository.tree
        return inputs

    @property
    def start(self) -> Path | None:
        """Our copy of its repository. Only a command that can launch has fetched one."""
        return self.repository.start if self.repository else None

    @property
    def has_unlisted_files(self) -> bool:
        """Whether the workspace starts with more than `files`."""
        return bool(self.setup or self.repository)

    def image_inputs(self, config: Config) -> object:
        """What tells the image or container that a launch would get from another. None if it would get neither."""
        return config.container.model_dump() if config.sandbox == "docker" else None

    def grading_inputs(self) -> list[object]:
        """What the grading of its end state depends on."""
        return []

    def sources(self) -> list[Path]:
        """The files that another machine needs in order to make it."""
        return list(filter(None, [self.start, *(fixture.source for fixture in self.files)]))

    def obstacle(self, config: Config, agents: Sequence[str]) -> InputError | None:
        """Why these agents cannot be launched in it. An error that names no file is the scenario's."""
        if agents and set(agents) <= set(REFERENCE_AGENTS):
            return InputError(f"{min(agents)} runs only task folders, and this is none")
        return None

    def readiness(self, config: Config) -> list[Readiness]:
        """What it needs of this machine."""
        return []


class Assertion(Strict):
    """One claim of `expected_behavior`."""

    id: str
    text: str
    weight: float = 1
    forbids: bool | None = None  # None: told from the wording
    skilled_only: bool | None = None  # None: told from the wording
    pass_examples: tuple[str, ...] = ()
    fail_examples: tuple[str, ...] = ()
    facet: Facet | None = Field(default=None, exclude_if=lambda facet: facet is None)
    cites: str | None = Field(default=None, exclude=True, repr=False)  # a skill's text, so in no digest or prompt


class Unsupported(Strict):
    """Something that an eval file asks for and we cannot honour. It becomes a skipped check."""

    text: str
    reason: str
    tier: Tier = "machine"

    @property
    def notice(self) -> str:
        return f"{self.reason.rstrip('.')}. Only that part is skipped; the rest of the scenario is used"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A query, the skills that should load, and what is expected."""

    id: str
    query: str
    name: str | None = None
    source: Path | None = None
    notes: tuple[str, ...] = ()  # keys of its file that were read as descriptions, and so are not checked
    skills: tuple[str, ...] = ()
    negative: bool = False
    must_not_load: tuple[str, ...] = ()  # narrows a negative control from all of the suite's skills to these
    tags: tuple[str, ...] = ()
    timeout: float | None = None
    max_turns: int | None = None

    user: User = field(default_factory=User)
    environment: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    tools: Toolset = field(default_factory=Toolset)

    # What is expected, as its author wrote it.
    expected_behavior: tuple[Assertion, ...] = ()
    machine_checkable: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    unsupported: tuple[Unsupported, ...] = ()
    packages: tuple[str, ...] = ()  # vouched for, so a machine check may install them

    checks: tuple["Check", ...] = ()  # all of that, compiled when the scenario is chosen for a run
    needs_baseline: bool = True  # False where a run leaves out all that one could measure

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
        return self.negative or not self.needs_baseline or all(check.skilled_only for check in self.checks)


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
    read_by: str | None = "key"  # what settled `forbids`: "key", "wording" or a judge's name. None: it is in doubt.

    @property
    def disputable(self) -> bool:
        return self.read_by == "wording"

    def for_cache(self) -> "Question":
        """Without what cannot change its verdict."""
        return replace(self, id="", read_by="wording" if self.disputable else "key")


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
    skilled_only_by: str | None = "key"  # what settled `skilled_only`, as `Question.read_by` has it
    optional: bool = False  # it only explains the end state, so a broken transcript skips it

    @property
    def needs(self) -> Literal["transcript", "end_state", "judge"]:
        if self.question:
            return "judge"
        return "end_state" if isinstance(self.grader, EndStateGrader) else "transcript"
