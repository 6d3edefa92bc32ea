"""What a toolchain is given, what is asked of it, and what those that only parse have in common."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilljudge.checks.code.layout import NOT_THE_PROJECT, Project, lay_out
from skilljudge.checks.code.packages import Registry, Vouched, vouched_for
from skilljudge.checks.code.programs import scratch_project
from skilljudge.checks.code.report import Problem, Report, cached_report, counted
from skilljudge.checks.code.source import Source, file_language
from skilljudge.core.config import Config
from skilljudge.core.files.paths import read_plain_file
from skilljudge.core.files.text import MAX_DOCUMENT_BYTES
from skilljudge.core.scenario import GradingContext
from skilljudge.sandbox.repository import check_out
from skilljudge.sandbox.workspace import place_fixtures

_PARSES = re.compile(r"\b(pars(es?|able|eable)|valid|well[- ]formed|syntax|syntactically|compiles?)\b", re.I)
# To parse would prove only a part of such a claim, and pass the whole.
_CLAIMS_MORE = re.compile(
    r"\b(schema|contains?|match(es)?|against|conforms?|has(?! (no|valid))|prints?|outputs)\b", re.I
)


@dataclass(frozen=True)
class Submission:
    """One `machine_checkable` string, and the project to hold to it."""

    context: GradingContext
    text: str
    heeds_prose: bool = True  # False: no block is left out for the words around it

    @cached_property
    def project(self) -> Project:
        return lay_out(self.context.facts, self.fixtures, heeds_prose=self.heeds_prose)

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

    def cached_report(self, key: object, examine: Callable[[], Report]) -> Report:
        """`key` holds all that bears on the report, other than the files and the limits."""
        files = {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()}
        own = {path: (source.named, source.elides) for path, source in self.project.sources.items()}
        limits = (self.config.sandbox == "none", self.config.machine.memory_mb)
        return cached_report(self.context.cache, (key, files, own, limits), examine)


class Toolchain(ABC):
    """A way to check code. Its module also has `bind(text, config)`, which gives those that a string names."""

    name: str
    subject: str  # what it checks, as in "no TypeScript found"
    languages: tuple[str, ...] = ()
    executes = False  # it runs the agent's code, so it needs confinement
    per_file = False  # it looks at each file by itself

    def takes(self, path: str, text: str | None = None) -> bool:
        return file_language(path, text) in self.languages

    def sources(self, submission: Submission) -> list[Source]:
        """The agent's code that it would check."""
        return [source for source in submission.project.sources.values() if self.takes(source.path, source.text)]

    def parts(self) -> list["Toolchain"]:
        """What `doctor` gives a line each."""
        return [self]

    def suite_files(self, config: Config) -> dict[str, Path]:
        """The user's own files that decide its verdicts, each under the name that the config gives it."""
        return {}

    def versions(self, config: Config) -> list[tuple[str, str]]:
        """The content of those files, the same on every machine."""
        files = self.suite_files(config).items()
        return [(name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in files]

    @abstractmethod
    def probe(self, config: Config) -> str:
        """The version that is installed. Raises Missing."""

    @abstractmethod
    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        """Raises Unmeasured."""


def asks_to_parse(text: str, language: str) -> bool:
    """Whether the string says that code in this language, a regular expression, parses."""
    return bool(re.search(rf"\b({language})\b", text, re.I) and _PARSES.search(text) and not _CLAIMS_MORE.search(text))


class Parser(Toolchain):
    """Checks the syntax of each file, and runs none."""

    per_file = True

    @abstractmethod
    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        """The file's first error."""

    def completions(self, text: str) -> Iterable[str]:
        """What a block may be a piece of. If one of these parses, the block is a fragment and no mistake."""
        return ()

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        version = self.probe(submission.config)

        def parse_all() -> Report:
            problems = {
                source: found
                for source in sources
                if (found := self.parse(source.path, source.text, submission.config))
            }
            sound = [source for source in sources if source not in problems]
            fragments = [source for source in problems if sound and self._is_fragment(source, sound, submission.config)]
            checked = [source.path for source in sources if source not in fragments]
            return Report(
                checked,
                [problem for source, problem in problems.items() if source not in fragments],
                {self.name: version},
                fragments=len(fragments),
                summary=f"valid syntax in {counted(len(checked), 'file')}",
            )

        return submission.cached_report((self.name, version, [source.text for source in sources]), parse_all)

    def _is_fragment(self, source: Source, sound: list[Source], config: Config) -> bool:
        if source.elides and any(len(other.text) > len(source.text) for other in sound):
            return True
        wholes = self.completions(source.text) if source.elides or not source.named else ()
        return any(self.parse(source.path, whole, config) is None for whole in wholes)


def fixture_files(context: GradingContext) -> dict[str, bytes]:
    """The scenario's `repository` and `files`, as its author gave them."""
    environment = context.scenario.environment
    if not (environment.files or environment.start):
        return {}
    with scratch_project({}) as folder:
        if environment.start:
            check_out(environment.start, folder)
        place_fixtures(environment.files, folder)
        return _read(folder)


def setup_files(context: GradingContext) -> dict[str, bytes]:
    """What is left of the scenario's `setup` and `repository`. Only the workspace has that."""
    return _read(context.workspace) if context.scenario.environment.has_unlisted_files and context.workspace else {}


def _read(folder: Path) -> dict[str, bytes]:
    files = {}
    for parent, folders, names in os.walk(folder):
        is_agents_own = Path(parent).name.startswith(".")  # where an agent's CLI is given the skills
        folders[:] = [
            name for name in folders if name not in NOT_THE_PROJECT and not (is_agents_own and name == "skills")
        ]
        for name in names:
            path = Path(parent, name).relative_to(folder).as_posix()
            if (data := read_plain_file(folder, path, MAX_DOCUMENT_BYTES)) is not None:
                files[path] = data
    return files
