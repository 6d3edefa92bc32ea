"""Where a trial runs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.readiness import Readiness
from skilljudge.core.skills.model import Skill

REFERENCE_AGENTS = ("oracle", "nop")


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


@dataclass(frozen=True, kw_only=True)
class EnvironmentSpec:
    """A new workspace with the scenario's files.

    A kind of suite that runs elsewhere brings a subclass with a method `open`: see `agents.base.OpensEnvironment`.
    """

    files: tuple[Fixture, ...] = ()
    setup: str | None = None  # a shell command, run in the workspace before the agent starts
    skills: tuple[Skill, ...] = ()  # those that come with it, in place of the suite's

    self_contained: ClassVar[bool] = False  # it brings its own skills, files and grader

    def launch_inputs(self, agent: str) -> dict[str, object]:
        """What a launch by this agent depends on, each under the name that a user is told when it changes."""
        return {"the files": ([fixture.version() for fixture in self.files], self.setup)}

    def grading_inputs(self) -> list[object]:
        """What the grading of its end state depends on."""
        return []

    def sources(self) -> list[Path]:
        """The files that another machine needs in order to make it."""
        return [fixture.source for fixture in self.files if fixture.source]

    def obstacle(self, config: Config, agents: Sequence[str]) -> InputError | None:
        """Why these agents cannot be launched in it. An error that names no file is the scenario's."""
        if agents and set(agents) <= set(REFERENCE_AGENTS):
            return InputError(f"{min(agents)} runs only task folders, and this is none")
        return None

    def readiness(self, config: Config) -> list[Readiness]:
        """What it needs of this machine."""
        return []
