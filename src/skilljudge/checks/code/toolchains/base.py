"""What a toolchain is given, and what the rest of the program asks of it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from skilljudge.checks.code.packages.vouching import Registry, Vouched, vouched_for
from skilljudge.checks.code.project.given import fixture_files, setup_files
from skilljudge.checks.code.project.layout import Project, lay_out
from skilljudge.checks.code.project.source import Source, file_language
from skilljudge.checks.code.report import Report, remembered
from skilljudge.core.config import Config
from skilljudge.core.scenario import GradingContext


@dataclass(frozen=True)
class Job:
    """One `machine_checkable` string, and the project to hold to it."""

    context: GradingContext
    text: str

    @cached_property
    def project(self) -> Project:
        return lay_out(self.context.facts, self.fixtures)

    @property
    def config(self) -> Config:
        return self.context.config

    @cached_property
    def fixtures(self) -> dict[str, bytes]:
        return fixture_files(self.context)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The agent's files over those that it was given."""
        own = {path: source.text.encode(errors="replace") for path, source in self.project.sources.items()}
        return {**(setup_files(self.context) or self.fixtures), **own}

    def vouched(self, registry: Registry) -> Vouched:
        return vouched_for(registry, self.context, self.text, self.fixtures)

    def remembered(self, key: object, examine: Callable[[], Report]) -> Report:
        """`key` holds all that bears on the report, other than the files and the limits."""
        files = {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()}
        own = {path: (source.named, source.elides) for path, source in self.project.sources.items()}
        limits = (self.config.sandbox == "none", self.config.machine.memory_mb)
        return remembered(self.context.cache, (key, files, own, limits), examine)


class Toolchain(ABC):
    """A way to check code. Its module also has `bind(text, config)`, which gives those that a string names."""

    name: str
    subject: str  # what it checks, as in "no TypeScript found"
    languages: tuple[str, ...] = ()
    executes = False  # it runs the agent's code, so it needs confinement
    stands_alone = False  # it looks at each file by itself

    def takes(self, path: str, text: str | None = None) -> bool:
        return file_language(path, text) in self.languages

    def sources(self, job: Job) -> list[Source]:
        """The agent's code that it would check."""
        return [source for source in job.project.sources.values() if self.takes(source.path, source.text)]

    def parts(self) -> list["Toolchain"]:
        """What `doctor` gives a line each."""
        return [self]

    @abstractmethod
    def probe(self, config: Config) -> str:
        """The version that is installed. Raises Missing."""

    @abstractmethod
    def examine(self, job: Job, sources: list[Source]) -> Report:
        """Raises Unmeasured."""
