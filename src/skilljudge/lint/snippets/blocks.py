"""The code blocks in a skill that are meant to compile, and the errors found in them."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.source import fence_language, file_language
from skilljudge.core.code_blocks import code_blocks
from skilljudge.core.config import Config
from skilljudge.core.files.text import read_text
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import staged_files

_SKIP_COMMENT = re.compile(r"<!--\s*skilljudge:\s*skip\b.*-->\s*$")
_SKIP_WORD = re.compile(r"[\s,](skip|ignore|no-?check|compile_fail)\b")


@dataclass(frozen=True)
class Snippet:
    path: Path
    line: int  # of the Markdown file, from 1, on which the code starts
    language: str
    fence: str
    code: str

    @property
    def is_fragment(self) -> bool:
        return excerpts.is_fragment(self.code, self.language, named=False)


@dataclass(frozen=True)
class Fault:
    """An error in a snippet."""

    snippet: Snippet
    line: int  # of the snippet, from 1
    message: str
    code: str = ""

    @property
    def text(self) -> str:
        return "".join(self.snippet.code.split("\n")[self.line - 1 : self.line]).strip()


def snippets_of(skill: Skill) -> Iterator[Snippet]:
    """Without those that are marked as wrong or to be skipped."""
    for path in (path for path in staged_files(skill) if path.suffix == ".md"):
        text = read_text(path)
        lines = text.split("\n")
        for block in code_blocks(text):
            language = fence_language(block.language)
            skipped = _SKIP_COMMENT.search(block.lead_in) or _SKIP_WORD.search(lines[block.line - 1])
            code = textwrap.dedent(excerpts.without_wrong_parts(block.code))
            if language and code.strip() and not skipped and not excerpts.is_introduced_as_wrong(block.lead_in):
                yield Snippet(path, block.line + 1, language, block.language or "", code)


def preamble_of(skill: Skill, language: str, config: Config) -> Path | None:
    """The skill's own preamble in this language, or else the one for all skills."""
    paths = (config.snippets.preambles.get(name) for name in (*skill.names, "*"))
    return next((path for path in paths if path and file_language(path.name) == language), None)
