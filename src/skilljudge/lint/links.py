"""Links in a skill's Markdown that an agent could not follow. Nothing on the network is asked."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import absolute
from skilljudge.core.files.text import read_text
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import staged_files
from skilljudge.lint.findings import Finding, Level

# An address, a path from a site's root, or a placeholder such as `{name}.md`, `...` or `URL`.
_NO_FILE = re.compile(r"^[a-z][a-z0-9+.-]*:|^[/~]|^www\.|[{}<>$*…]|\.\.\.|^[^./#]*$", re.IGNORECASE)
_FOR_OUTPUT = {"assets", "templates", "examples", "node_modules"}  # their links are meant for another place
_PARSER = MarkdownIt("commonmark").enable("table")


def check_links(skills: Sequence[Skill]) -> list[Finding]:
    findings: list[Finding] = []
    pages: list[tuple[Skill, Path]] = []
    staged: set[Path] = set()
    for skill in skills:
        try:
            files = staged_files(skill)
        except InputError as error:
            findings.append(Finding.of(error, "skill-size"))
            continue
        findings += [
            Finding("note", "nested-skill", f"read as a file of {skill.name}, not as a skill with evals", file)
            for file in files
            if file.name == "SKILL.md" and file != skill.file
        ]
        staged.update(place for file in files for place in (file, *file.parents) if place.is_relative_to(skill.folder))
        pages += [
            (skill, file)
            for file in files
            if file.suffix == ".md" and _FOR_OUTPUT.isdisjoint(file.relative_to(skill.folder).parts)
        ]
    return findings + [finding for skill, page in pages for finding in _check_page(page, skill, staged)]


def _check_page(page: Path, skill: Skill, staged: set[Path]) -> Iterator[Finding]:
    for line, link in _links(_text(page)):
        if _NO_FILE.search(link):
            continue
        name, _, anchor = link.partition("#")
        places = [absolute(base / name.partition("?")[0]) for base in (page.parent, skill.folder)] if name else [page]
        target = next((place for place in places if place in staged), None)
        if target is None and not any(map(os.path.exists, places)):
            level: Level = "warning" if skill.bundle else "error"  # an agent gets none of a bundle's files anyway
            yield Finding(level, "dead-link", f"the link to {link} leads nowhere", page, line)
        elif target is None and page.name.lower() != "readme.md":
            message = f"{name} is no part of a skill, so an agent that has only the skills cannot follow the link"
            yield Finding("warning", "outside-link", message, page, line)
        elif target and target.suffix == ".md" and _plain(anchor) not in _anchors(_text(target)):
            yield Finding("warning", "dead-anchor", f"the link to {link} names no heading there", page, line)


def _text(page: Path) -> str:
    try:
        return read_text(page)
    except InputError:
        return ""  # too large or unreadable: if it is the SKILL.md, the check of the specification says so


@lru_cache(maxsize=64)
def _tokens(text: str) -> list[Token]:
    return _PARSER.parse(text)


def _links(text: str) -> Iterator[tuple[int, str]]:
    for block in _tokens(text):
        line = block.map[0] + 1 if block.map else 1
        for token in block.children or ():
            line += token.type in ("softbreak", "hardbreak")
            if link := token.attrGet("href") or token.attrGet("src"):
                yield line, unquote(str(link))


@lru_cache(maxsize=64)
def _anchors(text: str) -> set[str]:
    tokens = _tokens(text)
    anchors = {"", "top", *map(_plain, re.findall(r"""(?:\b(?:id|name)=["']|\{#)([\w.:-]+)""", text))}
    seen: list[str] = []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            title = _plain("".join(part.content for part in heading.children or () if part.type != "html_inline"))
            anchors.add(f"{title}{seen.count(title) or ''}")
            seen.append(title)
    return anchors


def _plain(title: str) -> str:
    """Only letters and digits count, since renderers differ in what they make of the rest."""
    return re.sub(r"[\W_]+", "", title).lower()
