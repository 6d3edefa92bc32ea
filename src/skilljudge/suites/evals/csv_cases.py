"""A CSV with a case in each row. Its columns are the keys of the other dialects."""

import re
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import TABLE_SUFFIXES, Document, data_suffix, parse_json
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals import evals_json
from skilljudge.suites.evals.checks import CLAIM_LISTS, PROHIBITION_LISTS
from skilljudge.suites.evals.entry import Entry, Layout, find_cases, plain_key
from skilljudge.suites.source import Source

_LIST_COLUMNS = (*CLAIM_LISTS, *PROHIBITION_LISTS, "machine_checkable", "follow_ups", "files", "skills")
_BULLET = re.compile(r"^(?:[-*•]|[0-9]+[.)])\s+")


def recognises(source: Source) -> bool:
    if data_suffix(source.path) not in TABLE_SUFFIXES:
        return False
    layout = _layout(source.document)
    return evals_json.holds_cases(layout, source) or (layout.any_has("query") and layout.any_has("skills", "negative"))


def read(source: Source) -> list[Scenario]:
    return evals_json.read_cases(_layout(source.document), source)


def _layout(document: Document) -> Layout:
    layout = find_cases(document)
    return Layout(layout.top, [Entry(document, _with_lists(case), case.at) for case in layout.cases])


def _with_lists(row: Entry) -> dict[str, Any]:
    """A list is a cell with an item on each line, a cell that holds JSON, or columns such as `assertion_1`."""
    case: dict[str, Any] = {}
    for column, cell in row.data.items():
        stem = re.sub(r"_?[0-9]+$", "", plain_key(column))
        if name := next((name for name in (stem, stem + "s") if name in _LIST_COLUMNS), None):
            case.setdefault(name, []).extend(_items(cell.replace(";", "\n") if name == "files" else cell, row))
        else:
            case[column] = cell
    return case


def _items(cell: str, row: Entry) -> list[Any]:
    if cell.startswith("["):
        try:
            return list(parse_json(cell, row.document.path))
        except InputError:
            pass  # a sentence may start with a bracket
    return [_BULLET.sub("", line.strip()) for line in cell.split("\n")]
