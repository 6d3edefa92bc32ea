"""The scenario, as every dialect is read into it."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from skilljudge.config import Tier
from skilljudge.scenarios.rules import Facet, Rule
from skilljudge.scenarios.task import Task
from skilljudge.scenarios.tool_use import Expectations, Mock
from skilljudge.skills.bundle import Bundle


def _is_unset(value: object) -> bool:
    """Keys that few scenarios have stay out of the others' dumps, and so of the digests that baselines record."""
    return not value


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
    facet: Facet | None = Field(default=None, exclude_if=_is_unset)


class Fixture(_Value):
    """A file or folder that the workspace starts with."""

    target: str  # below the workspace
    source: Path | None = None
    content: str | None = None  # for a file that the scenario holds inline


class Unsupported(_Value):
    """Something that an eval file asks for and we cannot honour. It becomes a skipped check."""

    text: str
    reason: str
    tier: Tier = "machine"


class Scenario(_Value):
    """A query, the skills that should load, and what is expected."""

    id: str
    query: str
    source: Path | None = None
    skills: tuple[str, ...] = ()
    negative: bool = False
    must_not_load: tuple[str, ...] = ()  # narrows a negative control from all of the suite's skills to these
    expected_behavior: tuple[Assertion, ...] = ()
    machine_checkable: tuple[str, ...] = ()
    checks: tuple[Rule, ...] = ()
    unsupported: tuple[Unsupported, ...] = ()
    files: tuple[Fixture, ...] = ()
    setup: str | None = None  # a shell command, run in the workspace before the agent starts
    follow_ups: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # vouched for, so a machine check may install them
    tags: tuple[str, ...] = ()
    timeout: float | None = None
    max_turns: int | None = None
    task: Task | None = Field(default=None, exclude_if=_is_unset)  # it has a sandbox and a verifier of its own
    bundles: tuple[InstanceOf[Bundle], ...] = Field(default=(), exclude=True)  # on offer as tools, in both arms
    mock: bool = Field(default=True, exclude_if=bool)  # False lets `--live` really run them
    mocks: tuple[Mock, ...] = Field(default=(), exclude_if=_is_unset)
    expect: Expectations | None = Field(default=None, exclude_if=_is_unset)
    skillware_version: str | None = Field(default=None, exclude_if=_is_unset)

    def bundle_named(self, name: str) -> Bundle | None:
        return next((bundle for bundle in self.bundles if name in bundle.names), None)

    @property
    def category(self) -> str:
        """What reports group it under: the first part of its id."""
        return self.id.partition("/")[0]
