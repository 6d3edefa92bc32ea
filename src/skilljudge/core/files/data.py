"""Data files, and Markdown with a YAML header, read leniently. What cannot be read is an InputError with its line.

python-frontmatter refuses an unquoted colon, and takes a header that ends in `...`, or never ends, for the body.
"""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.lenient_json import json_values, plain_json
from skilljudge.core.files.table import table_rows
from skilljudge.core.files.text import read_text

JSON_SUFFIXES = (".json", ".jsonc", ".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
TABLE_SUFFIXES = (".csv", ".tsv")
DATA_SUFFIXES = JSON_SUFFIXES + YAML_SUFFIXES + TABLE_SUFFIXES

_FENCED = re.compile(r"\s*+```\w*(\n.*\n)```\s*", re.DOTALL)  # as it is pasted from a chat

_OPENING = re.compile(r"[\s\ufeff]*+---[ \t\xa0]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t\xa0]*$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """A file's data, which can say where in the file a value stands. A file of rows is a list."""

    path: Path
    data: Any
    text: str = ""
    row_lines: tuple[int, ...] = ()

    @property
    def rows(self) -> list[Any]:
        """Its items. One value is one row."""
        if self.data is None:
            return []
        return self.data if isinstance(self.data, list) else [self.data]

    def line(self, keys: Sequence[str | int]) -> int | None:
        """The line that these keys and indexes lead to. It parses the file again, so it is for messages."""
        from skilljudge.core.files.lenient_yaml import line_of

        if self.row_lines:
            return self.row_lines[keys[0]] if keys and isinstance(keys[0], int) else None
        return line_of(self._as_yaml, keys, self.path)

    @cached_property
    def _as_yaml(self) -> str:
        if data_suffix(self.path) not in JSON_SUFFIXES:
            return self.text
        # But for tabs and escaped surrogates, JSON is YAML.
        return plain_json(self.text).replace("\t", " ").replace("\\ud", "\\u0")


def data_suffix(path: Path) -> str:
    """The extension that tells a file's format, whether it is gzipped or not."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (a new Path is slow)


def parse_json(text: str, path: Path) -> Any:
    """The one JSON value in the text. Comments and trailing commas are allowed."""
    values = json_values(text, path)
    if not values:
        raise InputError("not valid JSON: it is empty", path)
    if len(values) > 1:
        raise InputError("not valid JSON: more follows the first value", path, values[1][0])
    return values[0][1]


def parse_yaml(text: str, path: Path) -> Any:
    """The YAML in the text: None if there is none, and a list if there are several documents."""
    return _document(path, text, _yaml_values(text, path)).data


def read_document(path: Path) -> Document:
    """The file, read as its extension says. Under any other name it is JSON if it starts like JSON, or else YAML."""
    text, suffix = _unfenced(read_text(path)), data_suffix(path)
    if suffix in TABLE_SUFFIXES:
        return _rows_document(path, table_rows(text, path))
    if suffix in (".jsonl", ".ndjson"):
        values = json_values(text, path)
        is_one_list = len(values) == 1 and isinstance(values[0][1], list)
        return _document(path, text, values) if is_one_list else _rows_document(path, values)
    is_json = suffix in JSON_SUFFIXES or (suffix not in YAML_SUFFIXES and text.lstrip().startswith(("{", "[")))
    return _document(path, text, json_values(text, path) if is_json else _yaml_values(text, path))


def read_data(path: Path) -> Any:
    """The file's data: None if it is empty, and a list if it is a file of rows."""
    return read_document(path).data


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The objects in a JSON Lines, JSON, YAML or CSV file. One object is one row."""
    document = read_document(path)
    for index, row in enumerate(document.rows):
        if not isinstance(row, dict):
            raise InputError(f"row {index + 1} should be an object with keys", path, document.line([index]))
    return document.rows


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _yaml_values(text: str, path: Path) -> list[tuple[int, Any]]:
    from skilljudge.core.files.lenient_yaml import yaml_values

    return yaml_values(text, path)


def _document(path: Path, text: str, values: Sequence[tuple[int, Any]]) -> Document:
    if len(values) > 1:
        return _rows_document(path, values)
    return Document(path, values[0][1] if values else None, text)


def _rows_document(path: Path, rows: Sequence[tuple[int, Any]]) -> Document:
    return Document(path, [row for _, row in rows], row_lines=tuple(line for line, _ in rows))


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_unfenced(text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r" \(at line (\d+), column \d+\)", str(error))
        cause = str(error).replace(place[0], "") if place else str(error)
        line = int(place[1]) if place else None
        if line and "\xa0" in text.split("\n")[line - 1]:
            cause = "this line holds a no-break space, as text from a web page does. Type a plain one"
        raise InputError(f"not valid TOML: {cause}", path, line) from None
    except RecursionError:
        raise InputError("nested too deeply", path) from None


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
