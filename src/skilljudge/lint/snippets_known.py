"""Errors in snippets that were recorded as known, so that only new ones fail."""

from collections import Counter
from pathlib import Path

import orjson

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import read_data
from skilljudge.lint.snippets_blocks import Fault

DEFAULT_NAME = "known-snippet-errors.json"
FORMAT_VERSION = 1

_FIELDS = ("file", "language", "code", "text")

Entry = tuple[str, ...]


def known_file(config: Config) -> Path:
    return config.snippets.known or config.root / DEFAULT_NAME


def entry_of(fault: Fault, config: Config) -> Entry:
    """By the line's text and not its number, so that an edit elsewhere in the file changes nothing."""
    path = fault.snippet.path
    file = path.relative_to(config.root) if path.is_relative_to(config.root) else Path(*path.parts[-2:])
    return file.as_posix(), fault.snippet.language, fault.code, fault.text


def read_known(path: Path) -> Counter[Entry]:
    if not path.exists():
        return Counter()
    stored = read_data(path)
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"has format version {stored['format_version']}; upgrade skilljudge to read it", path)
        return Counter(tuple(str(error[name]) for name in _FIELDS) for error in stored["errors"])
    except (KeyError, TypeError):
        raise InputError("is no record of known errors. Remove it, and record them again.", path) from None


def write_known(path: Path, entries: Counter[Entry]) -> None:
    errors = [dict(zip(_FIELDS, entry, strict=True)) for entry in sorted(entries.elements())]
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps({"format_version": FORMAT_VERSION, "errors": errors}, option=options))
