"""CSV as spreadsheets save it: any usual separator, a title above the header, empty rows and columns.

clevercsv splits a single column of sentences at their spaces, and knows neither `sep=` nor a title above the header.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.text import MAX_DOCUMENT_BYTES

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # rows
_COLUMN_NAME = re.compile(r"[^\W\d][\w ()./#?-]{0,40}|#")

Row = tuple[int, list[str]]


def table_rows(text: str, path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line. Column names are in lower case, with `_` for a space."""
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    if declared := re.match(r'"?sep=(.)"?\n', text):
        text, separator = text[declared.end() - 1 :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _header(text, candidate)[0])
    header_line = _header(text, separator)[1]
    rows = [row for row in _rows(text, separator, path) if row[0] >= header_line]
    if not rows:
        return []
    header = rows[0][1]
    names = ["_".join(cell.lower().split()) for cell in header]
    if repeated := next((name for index, name in enumerate(names) if name and name in names[:index]), None):
        raise InputError(f'the column "{repeated}" is there twice. Rename one', path, header_line)
    return [(line, _named(names, cells, path, line)) for line, cells in rows[1:] if cells != header]


def _named(names: list[str], cells: list[str], path: Path, line: int) -> dict[str, str]:
    if any(cells[len(names) :]):
        cause = f"{len(cells)} cells under {len(names)} columns. Put quotes around a cell that holds the separator"
        raise InputError(cause, path, line)
    return {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name}


def _header(text: str, separator: str) -> tuple[int, int]:
    """The width and line of the first row that reads as several column names, or else of the first row."""
    rows = list(islice(_rows(text, separator), _HEADER_WITHIN))
    widths = [(len([cell for cell in cells if cell]), line, cells) for line, cells in rows]
    widest = max((width for width, _, _ in widths), default=0)
    for width, line, cells in widths:
        if width > max(1, widest // 2) and all(_COLUMN_NAME.fullmatch(cell) for cell in cells if cell):
            return width, line
    return 1, rows[0][0] if rows else 1


def _rows(text: str, separator: str, path: Path | None = None) -> Iterator[Row]:
    """Rows that hold something. With a path, a quote that is never closed is an error."""
    end = "\n\0"  # stays a row of its own unless an open quote swallows it
    reader = csv.reader(io.StringIO(text.replace("\0", "") + end), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells and cells[-1].endswith("\0"):
            if path and cells != ["\0"]:
                raise InputError("not valid CSV: a quote is opened and never closed", path, line)
            return
        stripped = [cell.strip() for cell in cells]
        if any(stripped) and not (stripped[0].startswith("# ") and not any(stripped[1:])):
            yield line, stripped
        line = reader.line_num + 1
