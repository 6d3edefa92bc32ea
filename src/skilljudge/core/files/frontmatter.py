"""Markdown with a YAML header, as in `SKILL.md` and `prompt.md`."""

import re
from dataclasses import dataclass
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, parse_yaml
from skilljudge.core.files.text import read_text

_OPENING = re.compile(r"[\s\ufeff]*+---[ \t\xa0]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t\xa0]*$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """`header.data` is a mapping, and is empty where the file has no header."""

    header: Document
    body: str
    body_line: int


def read_page(path: Path) -> Page:
    text = read_text(path)
    if not (opening := _OPENING.match(text)):
        return Page(Document(path, {}), text, 1)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise InputError("the frontmatter is never closed. End it with a line of ---", path, 1)
    header = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]  # keeps the file's line numbers
    data = parse_yaml(header, path)
    if not isinstance(data, dict | None):
        raise InputError("the frontmatter should be lines of `key: value`", path, 2)
    return Page(Document(path, data or {}, header), text[closing.end() :], text.count("\n", 0, closing.end()) + 1)
