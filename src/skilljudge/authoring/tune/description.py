"""Putting another description in a `SKILL.md`, and leaving every other byte of it alone."""

import difflib
import json
import re
import stat
import tempfile
from pathlib import Path

import yaml

from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import read_page
from skilljudge.core.files.paths import real, write_whole
from skilljudge.core.files.text import decode
from skilljudge.core.skills.model import Skill

# The key's line, and the indented lines that carry its value on.
_ENTRY = re.compile(r"""(?<![^\r\n])["']?description["']?[ \t]*:[^\r\n]*(?:[\r\n]+[ \t][^\r\n]*)*""")


class SkillFile:
    """A `SKILL.md` as it was when the command began."""

    def __init__(self, skill: Skill) -> None:
        self._path = skill.file
        self._page = read_page(skill.file)
        self._content = skill.file.read_bytes()
        if "description" not in self._page.header.data:
            raise InputError("has no description to tune. Write a first one in its frontmatter", skill.file)
        self.with_description("A file that cannot be edited is refused before anything is spent.")

    def with_description(self, description: str) -> bytes:
        """The file's content. Where its encoding lacks a character, that is escaped."""
        encoding = json.detect_encoding(self._content)
        text = self._content.decode(encoding, "surrogateescape")
        for allow_unicode in (True, False):
            entry = yaml.safe_dump({"description": description}, allow_unicode=allow_unicode, width=float("inf"))
            if old := _ENTRY.search(text):
                edited = text[: old.start()] + entry.rstrip("\n") + text[old.end() :]
                content = edited.encode(encoding, "surrogateescape")
                if self._differs_only_in(content, description):
                    return content
        raise InputError("its description cannot be replaced. Put `description:` at the start of a line", self._path)

    def diff(self, description: str) -> str:
        before, after = (decode(content).split("\n") for content in (self._content, self.with_description(description)))
        name = display_path(self._path)
        return "\n".join(difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", n=1, lineterm="")) + "\n"

    def write(self, description: str) -> None:
        if self._path.read_bytes() != self._content:
            raise InputError("has changed since the trials began, so it is left as it is", self._path)
        write_whole(real(self._path), self.with_description(description), stat.S_IMODE(self._path.stat().st_mode))

    def _differs_only_in(self, content: bytes, description: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self._path.name)
            copy.write_bytes(content)
            try:
                page = read_page(copy)
            except InputError:
                return False
        return (page.header.data, page.body) == (self._page.header.data | {"description": description}, self._page.body)
