"""From a file's bytes to the JSON values in it, however they were saved."""

import gzip
import io
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from skilljudge.core.errors import InputError
from skilljudge.core.files.lenient_json import plain_json
from skilljudge.core.files.text import MEGABYTE, decode

MAX_NESTING = 200
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_OPENING = re.compile(r'\{\s*(?:"|\Z)|\[\s*(?:\{\s*(?:"|\Z)|\Z)|\[{200}')
_BETWEEN = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")
_EVENT_START = re.compile(r'^\{ ?"', re.MULTILINE)
_UNFINISHED = re.compile(r'[^\s"}\]]{0,12}[\s\x00]*\Z')


@dataclass
class Rows:
    """The top-level JSON values of a file, and what else was in it."""

    values: list[Any] = field(default_factory=list)
    noise: list[str] = field(default_factory=list)  # lines that are no JSON, such as standard error
    cut_off: InputError | None = None  # the file ends inside a value
    rest: str = ""  # that value, as far as it goes
    damage: InputError | None = None  # a value before the end that does not parse


def parse_rows(data: bytes, path: Path) -> Rows:
    """Read JSON Lines, one JSON document, or values that follow one another with other text between them."""
    rows = Rows()
    previous = b""
    for line in map(bytes.rstrip, io.BytesIO(data)):
        if line and line != previous:
            try:
                rows.values.append(orjson.loads(line))
            except orjson.JSONDecodeError:
                break
            previous = line
    else:
        return rows
    if not rows.values:
        try:
            return Rows([orjson.loads(data)])
        except orjson.JSONDecodeError:
            pass
    return _parse_untidy(decode(data), path)


def salvage(rows: Rows) -> Rows:
    """What can be read of a document that was cut off."""
    from pydantic_core import from_json

    try:
        return Rows([_storable(from_json(rows.rest, allow_partial=True))])
    except ValueError:
        return Rows()


def first_row(path: Path) -> dict[str, Any]:
    """The object on a log's first line, read without the rest. Empty if there is none."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            row = orjson.loads(file.readline(MEGABYTE))
    except (OSError, EOFError, zlib.error, orjson.JSONDecodeError):
        return {}
    return row if type(row) is dict else {}


def _parse_untidy(text: str, path: Path) -> Rows:
    rows, at = Rows(), 0
    while (at := _skip(text, at)) < len(text):
        line_end = text.find("\n", at) + 1 or len(text)
        if _OPENING.match(text, at):
            at = _take_value(rows, text, at, line_end, path)
            continue
        # Standard error may stop short of its line's end, so that an event follows on the same line.
        noise, brace, rest = text[at:line_end].partition('{"')
        try:
            value = orjson.loads(brace + rest)
        except orjson.JSONDecodeError:
            value = {}
        line = text[at:line_end].strip()
        if value.get("type") not in (None, "error"):
            rows.values.append(value)
            line = noise.strip()
        elif line.endswith("}") and '":' in line and line.count("}") > line.count("{"):
            rows.damage = rows.damage or InputError(
                "broken JSON: the start of this event is missing", path, _line(text, at)
            )
        rows.noise.append(line)
        at = line_end
    rows.values = [value for n, value in enumerate(rows.values) if not n or value != rows.values[n - 1]]
    return rows


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _take_value(rows: Rows, text: str, at: int, line_end: int, path: Path) -> int:
    """Add the value that opens at `at`, or note what is wrong with it. Returns where to go on."""
    try:
        rows.values.append(orjson.loads(text[at:line_end]))
        return line_end
    except orjson.JSONDecodeError:
        pass
    try:
        value, end = _DECODER.raw_decode(text, at)
        rows.values.append(_storable(value))
        return end
    except json.JSONDecodeError as error:
        failure = error
    except RecursionError:
        raise InputError(TOO_DEEP, path, _line(text, at)) from None
    except ValueError:
        raise InputError("holds a number too long to read", path, _line(text, at)) from None
    if failure.msg.startswith("Unterminated string") or _UNFINISHED.match(text, failure.pos):
        rows.cut_off = InputError("the file is cut off inside a JSON value", path, failure.lineno)
        rows.rest = text[at:]
        return len(text)
    following = _EVENT_START.search(text, line_end)
    end = following.start() if following else len(text)
    try:
        rows.values.append(orjson.loads(plain_json(text[at:end])))
        return end
    except orjson.JSONDecodeError:
        line = _line(text, min(failure.pos, len(text[:end].rstrip())))
        rows.damage = InputError(f"broken JSON: {failure.msg.removesuffix(' at').lower()}", path, line)
        rows.rest = text[at:end]
        return len(text)


def _storable(value: Any) -> Any:
    """Without the lone surrogates and huge numbers that Python's parser lets through and nothing else can write."""
    with suppress(orjson.JSONEncodeError):
        return orjson.loads(orjson.dumps(value))
    return orjson.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
