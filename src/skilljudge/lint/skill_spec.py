"""Skills against the Agent Skills specification. What only some hosts refuse is a warning, and advice is a note."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.files.data import Page, read_page
from skilljudge.core.files.lenient_yaml import is_strict_yaml
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.files.text import read_bytes, read_text
from skilljudge.core.skills.model import Skill, staged_files
from skilljudge.lint.bundles import Fault, check_bundles
from skilljudge.lint.findings import Finding, Level

LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
TAG_IN_DESCRIPTION = re.compile(r"</?[A-Za-z][^<>]*>")
_ADVISED_LINES = 500
_SPECIFIED = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_CLAUDE_CODE = (
    *("argument-hint", "arguments", "disable-model-invocation", "user-invocable", "when_to_use"),
    *("model", "effort", "context", "agent", "hooks", "paths", "shell", "background"),
    *("disallowed-tools", "disallowedTools"),
)
_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")

# An address, a path from a site's root, or a placeholder such as `{name}.md`, `...` or `URL`.
_NO_FILE = re.compile(r"^[a-z][a-z0-9+.-]*:|^[/~]|^www\.|[{}<>$*…]|\.\.\.|^[^./#]*$", re.IGNORECASE)
_FOR_OUTPUT = {"assets", "templates", "examples", "node_modules"}  # their links are meant for another place
_PARSER = MarkdownIt("commonmark").enable("table")


def check_skills(skills: Sequence[Skill]) -> list[Finding]:
    pages, bundles = [skill for skill in skills if not skill.bundle], [skill.bundle for skill in skills if skill.bundle]
    return [*(finding for skill in pages for finding in _check(skill)), *_duplicates(pages), *check_bundles(bundles)]


def _check(skill: Skill) -> Iterator[Finding]:
    try:
        page = read_page(skill.file)
    except InputError as error:
        yield Finding.of(error, "frontmatter")
        return
    header = page.header.data
    if not header:
        message = "no frontmatter. Start the file with `name` and `description` between two lines of ---"
        yield Finding("error", "frontmatter", message, skill.file, 1)
        return
    for level, code, message, key in (*_values(header), *_name(header, skill), *_keys(header), *_file(page, skill)):
        yield Finding(level, code, message, skill.file, page.header.line([key]) if key else None)


def _values(header: dict[str, Any]) -> Iterator[Fault]:
    for key, longest in LONGEST.items():
        value = header.get(key)
        if value is None or not str(value).strip():
            if key != "compatibility":
                yield "error", f"skill-{key}", f'"{key}" is missing', key
        elif not isinstance(value, str):
            yield "error", f"skill-{key}", f'"{key}" should be text. Put it in quotes', key
        elif len(value.strip()) > longest:
            yield "error", f"skill-{key}", f'"{key}" has {len(value.strip()):,} characters, over {longest:,}', key
    if tag := TAG_IN_DESCRIPTION.search(str(header.get("description"))):
        message = f"the description holds {tag[0]}, and Anthropic's platform refuses tags there"
        yield "warning", "skill-description", message, "description"
    metadata = header.get("metadata") or {}
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        yield "warning", "skill-metadata", '"metadata" should map keys to text. Put its values in quotes', "metadata"


def _name(header: dict[str, Any], skill: Skill) -> Iterator[Fault]:
    if not isinstance(header.get("name"), str) or not (name := unicodedata.normalize("NFKC", header["name"].strip())):
        return
    if not _NAME.fullmatch(name) or name != name.lower():
        message = f'the name "{name}" should be lower-case letters and digits, with single hyphens between words'
        yield "error", "skill-name", message, "name"
    elif name != unicodedata.normalize("NFKC", skill.folder.name):
        if _is_whole_repository(skill):
            yield "note", "skill-name", f'this repository must be installed in a folder named "{name}"', "name"
        else:
            yield "error", "skill-name", f'the name "{name}" should be its folder\'s, "{skill.folder.name}"', "name"
    if reserved := re.search("anthropic|claude", name):
        yield "note", "skill-name", f'Anthropic\'s platform refuses a name with "{reserved[0]}" in it', "name"


def _is_whole_repository(skill: Skill) -> bool:
    """Whoever clones or unpacks one chooses its folder's name."""
    folder = real(skill.folder)
    is_project = skill.project is not None and folder == real(skill.project)
    return (folder / ".git").exists() or (is_project and folder.parent.name != "skills")


def _keys(header: dict[str, Any]) -> Iterator[Fault]:
    for key in header:
        if key not in _SPECIFIED + _CLAUDE_CODE:
            near = suggest(key, _SPECIFIED + _CLAUDE_CODE)
            way_out = near if near.startswith("Did") else 'Move it under "metadata"'
            yield "warning", "skill-key", f'the specification has no key "{key}". {way_out}', key


def _file(page: Page, skill: Skill) -> Iterator[Fault]:
    if skill.file_name != "SKILL.md":
        yield "warning", "skill-file", "most agents look only for a file named SKILL.md, in capitals", None
    if not is_strict_yaml(page.header.text):
        message = "a value needs quotes, as one with a colon in it does. An agent with a strict parser drops the skill"
        yield "warning", "frontmatter", message, None
    if not read_bytes(skill.file).startswith(b"---"):
        marked = read_bytes(skill.file).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        start = "a byte-order mark" if marked else "something other than ---"
        yield "note", "skill-file", f"it starts with {start}, so an agent may miss its frontmatter", None
    if not page.body.strip():
        yield "warning", "skill-body", "there are no instructions below the frontmatter", None
    elif (lines := page.body_line + page.body.rstrip().count("\n")) > _ADVISED_LINES:
        yield "note", "skill-body", f"{lines:,} lines; the specification advises under {_ADVISED_LINES}", None


def _duplicates(skills: Sequence[Skill]) -> Iterator[Finding]:
    seen: dict[str, Skill] = {}
    for skill in skills:
        if name := next((name for name in skill.names if name in seen), None):
            message = f'{display_path(seen[name].folder)} is called "{name}" too, so an agent would get only one'
            yield Finding("error", "duplicate-skill", message, skill.file)
        seen = dict.fromkeys(skill.names, skill) | seen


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
