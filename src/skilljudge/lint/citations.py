"""The lines of a skill that checks cite, looked up as a judge's quotes are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilljudge.core.files.text import MEGABYTE, read_text
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill, staged_files
from skilljudge.judge.base import Passage, View
from skilljudge.judge.proof import locate

_WRITTEN = re.compile(r"(?P<file>[^\n:]+):\d+: (?P<quote>.+)", re.DOTALL)
_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst")
_LEGAL = ("LICENSE", "LICENCE", "NOTICE", "COPYING")


@dataclass(frozen=True)
class Citation:
    """A span of one of a skill's pages. `quote` is the page's own text."""

    file: str
    line: int
    start: int
    quote: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.quote}"

    def overlaps(self, other: "Citation") -> bool:
        ends = (self.start + len(self.quote), other.start + len(other.quote))
        return self.file == other.file and max(self.start, other.start) < min(ends)


@dataclass(frozen=True)
class Pages:
    """A skill's prose by its path in the skill, with `SKILL.md` first."""

    texts: dict[str, str]

    @classmethod
    def of(cls, skill: Skill) -> "Pages":
        files = [skill.file, *filter(_is_prose, staged_files(skill))]
        return cls({file.relative_to(skill.folder).as_posix(): read_text(file) for file in dict.fromkeys(files)})

    def find(self, quote: str, file: str = "") -> Citation | None:
        """In that file if it is there, and else in any. Of a quote with gaps, its longest part."""
        for name in sorted(self.texts, key=lambda name: name != file):
            text = self.texts[name]
            if spans := locate(quote, View("", (Passage(0, "file", text, label=name),))):
                span = max(spans, key=lambda span: len(span.quote))
                return Citation(name, text.count("\n", 0, span.start) + 1, span.start, span.quote)
        return None

    def cited_by(self, cites: str) -> Citation | None:
        """Where a check's `cites` stands today. Its line number is only for readers, since edits move it."""
        if written := _WRITTEN.fullmatch(cites):
            return self.find(written["quote"], written["file"])
        return self.find(cites)


def _is_prose(file: Path) -> bool:
    is_legal = file.stem.upper() in _LEGAL
    return file.suffix.lower() in _PROSE and not is_legal and file.stat().st_size <= MEGABYTE


def cites_of(scenario: Scenario) -> Iterator[str]:
    yield from (assertion.cites for assertion in scenario.expected_behavior if assertion.cites)
    yield from (rule.cites for rule in scenario.rules if rule.cites)
