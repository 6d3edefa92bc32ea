"""A skill in parts that can be left out: the sections of its page, and its companion files."""

import re
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from shutil import copy

from markdown_it import MarkdownIt

from skilljudge.core.files.text import read_text
from skilljudge.core.skills.model import Skill, staged_files

_CHARACTERS_A_TOKEN = 4
_FEWEST_SECTIONS = 3  # with fewer, the next level of headings divides the page too
_MOST_FILES = 24  # with more, a folder is one part
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n.*?\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Part:
    heading: str  # a file's or a folder's path stands for one
    tokens: int  # roughly
    lines: range = range(0)  # of the page
    files: tuple[Path, ...] = ()


def parts_of(skill: Skill) -> list[Part]:
    """The frontmatter is no part: without it the skill would not load."""
    return [*_sections(_page(skill)), *_companions(skill)]


def _page(skill: Skill) -> str:
    return re.sub(r"\r\n?", "\n", read_text(skill.file))


def _sections(page: str) -> list[Part]:
    lines, header = page.split("\n"), _FRONTMATTER.match(page)
    first = header[0].count("\n") if header else 0
    tokens = MarkdownIt().parse("\n".join(lines[first:]))
    headings = [
        (first + token.map[0], int(token.tag[1]), title.content)
        for token, title in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    for deepest in range(2, 7):
        starts = {line: title for line, level, title in headings if level <= deepest}
        if len(starts) >= _FEWEST_SECTIONS:
            break
    starts = {first: "(before the first heading)"} | starts
    sections = []
    for start, end in zip(starts, [*list(starts)[1:], len(lines)], strict=True):
        if text := "\n".join(lines[start:end]).strip():
            sections.append(Part(starts[start], _tokens(len(text)), range(start, end)))
    return sections


def _companions(skill: Skill) -> list[Part]:
    files = [file for file in staged_files(skill) if file != skill.file]
    groups: dict[str, list[Path]] = {}
    for file in files:
        name = file.relative_to(skill.folder)
        is_grouped = len(files) > _MOST_FILES and len(name.parts) > 1
        groups.setdefault(f"{name.parts[0]}/" if is_grouped else name.as_posix(), []).append(file)
    return [Part(name, _tokens(sum(map(_text_size, own))), files=tuple(own)) for name, own in groups.items()]


def _text_size(file: Path) -> int:
    with file.open("rb") as content:
        return 0 if b"\0" in content.read(4096) else file.stat().st_size


def _tokens(characters: int) -> int:
    return -(-characters // _CHARACTERS_A_TOKEN)


def without(skill: Skill, removed: Sequence[Part], folder: Path) -> Skill:
    """A copy of the skill in this folder, which must be named for what it is to hold."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _write_copy(skill, removed, Path(scratch, "copy"))
            with suppress(OSError):  # another command has just done the same
                Path(scratch, "copy").rename(folder)
    return replace(skill, folder=folder, staged_name=skill.staged_as, project=None, withheld=())


def _write_copy(skill: Skill, removed: Collection[Part], folder: Path) -> None:
    for file in set(staged_files(skill)).difference(*(part.files for part in removed)):
        target = folder / file.relative_to(skill.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        copy(file, target)
    if gone := {number for part in removed for number in part.lines}:
        kept = (line for number, line in enumerate(_page(skill).split("\n")) if number not in gone)
        (folder / skill.file_name).unlink()  # it may be read-only
        (folder / skill.file_name).write_text("\n".join(kept) + "\n", encoding="utf-8")
