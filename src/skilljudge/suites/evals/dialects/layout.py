"""Where a file keeps its cases: it is one, it is a list of them, or it has a list beside keys that they share."""

from dataclasses import dataclass

from skilljudge.core.files.data import Document
from skilljudge.suites.evals.entry import Entry

CASE_LISTS = (
    *("scenarios", "cases", "evals", "evaluations", "tests", "test_cases", "eval_cases", "evalcases"),
    *("queries", "prompts", "trigger_evals", "trigger_tests", "triggers", "stimuli", "tasks"),
)
QUERY_KEYS = (
    *("query", "prompt", "question", "user_prompt", "user_input", "user_message", "user_query", "user_request"),
    *("input", "task", "turns", "messages"),
)


@dataclass(frozen=True)
class Layout:
    """`top` is empty unless the cases lie under keys of it, which `lists` names."""

    top: Entry
    cases: list[Entry]
    lists: tuple[str, ...] = ()
    many: bool = True

    def any_has(self, *names: str) -> bool:
        return any(case.has(*names) for case in self.cases)


def find_cases(document: Document) -> Layout:
    """A file with no objects where cases would be has no cases."""
    data, nothing = document.data, Entry(document, {})
    if isinstance(data, list):
        return Layout(nothing, _objects(nothing, [((index,), item) for index, item in enumerate(data)]))
    if not isinstance(data, dict):
        return Layout(nothing, [])
    top = Entry(document, data)
    lists = tuple(name for name in CASE_LISTS if _holds_objects(top.peek(name)))
    if not lists or any(isinstance(top.peek(key), str) for key in ("query", "prompt")):
        return Layout(nothing, [top], many=False)
    return Layout(top, [case for name in lists for case in _cases_under(top, name)], lists)


def _holds_objects(value: object) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(isinstance(item, dict) for item in value.values())
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _cases_under(top: Entry, name: str) -> list[Entry]:
    if isinstance(by_id := top.peek(name), dict):
        top.take(name)
        return [top.below((top.key(name), key), {"id": key} | case) for key, case in by_id.items()]
    return _objects(top, top.items(name))


def _objects(top: Entry, items: list[tuple[tuple[str | int, ...], object]]) -> list[Entry]:
    if not any(isinstance(item, dict) and Entry(top.document, item).has(*QUERY_KEYS) for _, item in items):
        items = [(keys, item) for keys, item in items if isinstance(item, dict)]
    return [top.below(keys, item) for keys, item in items if item is not None]
