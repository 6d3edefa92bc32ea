"""Rules about what the agent wrote: text and files that are there, or are not."""

import re
from collections.abc import Iterator

from skilljudge.checks.rules.patterns import find, path_matches
from skilljudge.checks.rules.unseen import unseen, unseen_content, unseen_files
from skilljudge.core.events import Event, Evidence
from skilljudge.core.facts import Facts, WrittenFile
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.rules import FileRule, TextRule

_SHOWN = 3
_QUOTE_LENGTH = 300


def grade_text(rule: TextRule, facts: Facts) -> Outcome:
    passages, hidden = _passages(rule, facts)
    if not passages and not hidden:
        return _nothing_to_search(rule)
    found = [evidence for passage in passages for evidence in _search(rule, passage)]
    times = f"found {len(found)} time{'s' * (len(found) != 1)}"
    count = 0 if rule.type == "lacks" else rule.count
    if count is None:
        return Outcome.passed(found[0]) if found else hidden or Outcome.failed(f"not in {place_of(rule)}")
    if len(found) > count:
        return Outcome.failed(times + (f", not {count}" if count else ""), *found[:_SHOWN])
    if hidden:
        return hidden
    if len(found) < count:
        return Outcome("fail", f"{times}, not {count}", tuple(found[:_SHOWN]), by_absence=True)
    return Outcome("pass", times if found else f"not in {place_of(rule)}", tuple(found[:_SHOWN]), by_absence=True)


def grade_file(rule: FileRule, facts: Facts) -> Outcome:
    wanted = rule.type == "file_exists"
    if files := written(facts, rule.file):
        reason, evidence = f"wrote {files[0].relative}", Evidence.of(facts.events[files[0].event])
        return Outcome.passed(evidence, reason=reason) if wanted else Outcome.failed(reason, evidence)
    reason = f"wrote no {rule.file}"
    return unseen_files(facts) or (Outcome.failed(reason) if wanted else Outcome.passed_by_absence(reason))


def written(facts: Facts, glob: str | None) -> list[WrittenFile]:
    return [file for file in facts.files.values() if glob is None or path_matches(glob, file.relative)]


def place_of(rule: TextRule) -> str:
    return rule.file or {"answer": "the answer", "files": "the agent's files", "work": "the agent's work"}[rule.where]


def _nothing_to_search(rule: TextRule) -> Outcome:
    if rule.file:
        return Outcome.failed(f"wrote no {rule.file}")
    reason = "the agent wrote no file" if rule.where == "files" else "the agent gave no answer"
    forbids = rule.type == "lacks" or rule.count == 0
    return Outcome.skipped("not_applicable", reason) if forbids else Outcome.failed(reason)


def _passages(rule: TextRule, facts: Facts) -> tuple[list[Event], Outcome | None]:
    """The events to search, and a skip to give if some of it is hidden."""
    if rule.where == "answer" and not rule.file:
        return ([facts.answer] if facts.answer else []), None
    files = written(facts, rule.file)
    passages = [facts.events[file.event] for file in files if file.content is not None]
    hidden = next((unseen_content(file.relative) for file in files if file.content is None), None)
    if rule.file or rule.where == "files":
        return passages, hidden or unseen_files(facts)
    # Writes and edits count as their files ended: an edit also holds the text that it took out.
    for event in facts.events:
        if event.kind == "message" or (
            event.kind == "tool_call" and event.call and event.call.kind not in ("write", "edit")
        ):
            passages.append(event)
    return passages, hidden or unseen(facts)


def _search(rule: TextRule, event: Event) -> Iterator[Evidence]:
    value = rule.value or ""
    pattern = rule.pattern or (value if rule.type == "matches" else re.escape(value))
    for left, right in find(pattern, event.text, ignore_case=rule.ignore_case):
        yield Evidence.of(event, left, min(right, left + _QUOTE_LENGTH))
