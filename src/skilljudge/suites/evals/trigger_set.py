"""Trigger sets with two lists of queries. One list of `{query, should_trigger}` is read as `evals.json` is."""

from collections.abc import Iterator
from dataclasses import replace

from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.entry import Entry, Layout, find_cases
from skilljudge.suites.evals.evals_json import read_cases
from skilljudge.suites.source import Source

_LISTS = {
    True: (
        *("should_trigger", "should_trigger_queries", "should_trigger_prompts"),
        *("should_activate", "positive", "positives"),
    ),
    False: (
        *("should_not_trigger", "should_not_trigger_queries", "should_not_trigger_prompts"),
        *("should_not_activate", "negative", "negatives"),
    ),
}
_HOLDERS = ("triggers", "trigger_tests", "trigger_evals", "triggering", "queries")


def recognises(source: Source) -> bool:
    data = source.document.data
    if not isinstance(data, dict) or (top := Entry(source.document, data)).has("query", "prompt", "question"):
        return False
    is_about_triggers = source.named or "trigger" in (source.path.name + "".join(data)).lower()
    return is_about_triggers and next(_cases(top), None) is not None


def read(source: Source) -> list[Scenario]:
    layout = find_cases(source.document)
    if not layout.lists:
        layout = Layout(layout.cases[0], [])
    return read_cases(replace(layout, cases=[*layout.cases, *_cases(layout.top)]), source)


def _cases(top: Entry) -> Iterator[Entry]:
    holders = [top, *(top.table(name) for name in _HOLDERS if isinstance(top.peek(name), dict))]
    for holder in holders:
        for should, names in _LISTS.items():
            for name in (name for name in names if isinstance(holder.peek(name), list)):
                for number, (keys, item) in enumerate(holder.items(name), 1):
                    case = item if isinstance(item, dict) else {"query": item}
                    given = {"name": f"{'should' if should else 'should not'} trigger {number}"}
                    yield holder.apart(keys, given | {"should_trigger": should} | case)
