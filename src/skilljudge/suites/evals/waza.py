"""waza's suites: an `eval.yaml` that names task files, whose graders hold for each of them. A task may stand alone."""

import logging
import re
from typing import Any

from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import read_document
from skilljudge.core.files.text import read_text
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.draft import Draft, build, build_cases
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.evals_json import draft_of
from skilljudge.suites.source import Source

log = logging.getLogger(__name__)

_TASK_FILE = re.compile(r".*(\.ya?ml|\*)")


def recognises(source: Source) -> bool:
    data = source.document.data
    return isinstance(data, dict) and (_is_task(data) or _names_tasks(data))


def read(source: Source) -> list[Scenario]:
    top = Entry(source.document, source.document.data)
    if _is_task(source.document.data):
        drafts = _drafts([top], Entry(source.document, {}), source)
        return [build(draft, source, source.id) for draft in drafts]
    files = dict.fromkeys(file for glob in top.texts("tasks") for file in source.parts_matching(glob))
    tasks = [Entry(document, {}).apart((), document.data) for document in map(read_document, files)]
    return build_cases(_drafts(tasks, top, source), source)


def _is_task(data: dict[str, Any]) -> bool:
    inputs = data.get("inputs")
    return isinstance(inputs, dict) and not {"prompt", "prompt_file"}.isdisjoint(inputs) and "prompt" not in data


def _names_tasks(data: dict[str, Any]) -> bool:
    tasks = data.get("tasks")
    if not tasks or not isinstance(tasks, list):
        return False
    return all(isinstance(task, str) and _TASK_FILE.fullmatch(task) for task in tasks)


def _drafts(tasks: list[Entry], top: Entry, source: Source) -> list[Draft]:
    drafts = []
    for task in tasks:
        if task.flag("enabled") is False:
            log.warning('%s is left out, for it says "enabled: false".', display_path(task.document.path))
        else:
            drafts.append(draft_of(_as_a_case(task, source), top, source))
    return drafts


def _as_a_case(task: Entry, source: Source) -> Entry:
    task.flatten("inputs", "expected", "behavior")
    case = dict(task.data)
    if not task.peek("prompt") and (name := task.text("prompt_file")):
        files = source.parts_matching(str(task.document.path.parent / name))
        if files[1:]:
            raise InputError('"prompt_file" should name one file', task.document.path)
        case["prompt"] = read_text(files[0])
    checks = [item for _, item in task.items("outcomes")]
    if any_of := task.texts("output_contains_any"):
        checks.append({"type": "output_contains_any", "values": any_of})
    case["checks"] = [*(item for _, item in task.items("checks")), *checks]
    task.rewrite(case)
    return task
