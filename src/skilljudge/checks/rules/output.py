"""Rules about what the agent wrote: text and files that are there or are not, and JSON that fits a schema."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from skilljudge.checks.rules.matching import find, path_matches
from skilljudge.checks.visibility import unseen, unseen_content, unseen_files
from skilljudge.core.events import Event, Evidence
from skilljudge.core.facts import Facts, WrittenFile
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import FileRule, SchemaRule, TextRule
from skilljudge.core.scenario import GradingContext

_SHOWN = 3
_QUOTE_LENGTH = 300


def grade_text(rule: TextRule, context: GradingContext) -> Outcome:
    facts = context.facts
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


def grade_file(rule: FileRule, context: GradingContext) -> Outcome:
    facts = context.facts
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


def grade_schema(rule: SchemaRule, context: GradingContext) -> Outcome:
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    facts = context.facts
    try:
        validator = _validator(rule.json_schema)
        return _grade_files(validator, rule.file, facts) if rule.file else _grade_answer(validator, facts)
    except SchemaError as error:
        return Outcome.broke("input", f"not a valid JSON Schema: {error.message}")
    except Unresolvable as error:
        return Outcome.broke("input", f"the schema refers to {error.ref}, which is not in it; nothing is fetched")
    except RecursionError:
        return Outcome.broke("input", "the schema refers to itself without end, or the JSON is nested too deeply")


def _grade_files(validator: Any, glob: str, facts: Facts) -> Outcome:
    files = written(facts, glob)
    if not files:
        return unseen_files(facts) or Outcome.failed(f"wrote no {glob}")
    for file in files:
        if file.content is not None and (fault := _fault(validator, file.content)):
            return Outcome.failed(f"{file.relative}: {fault}", Evidence.of(facts.events[file.event]))
    if hidden := [file for file in files if file.content is None]:
        return unseen_content(hidden[0].relative)
    return Outcome.passed(*(Evidence.of(facts.events[file.event]) for file in files[:3]))


def _grade_answer(validator: Any, facts: Facts) -> Outcome:
    if not (answer := facts.answer):
        return Outcome.failed("the agent gave no answer")
    blocks = [block for block in facts.code_blocks if block.event == answer.number]
    blocks = [block for block in blocks if block.language == "json"] or [b for b in blocks if not b.language]
    text = blocks[-1].code if blocks else answer.text
    start = sum(map(len, answer.text.split("\n")[: blocks[-1].line])) + blocks[-1].line if blocks else 0
    evidence = Evidence.of(answer, start, start + min(len(text.rstrip()), 300))
    fault = _fault(validator, text)
    return Outcome.failed(fault, evidence) if fault else Outcome.passed(evidence)


def _fault(validator: Any, text: str) -> str | None:
    from jsonschema.exceptions import best_match

    try:
        value = orjson.loads(text.removeprefix("\ufeff"))
    except orjson.JSONDecodeError as error:
        return f"not JSON: {error}"
    misfit = best_match(validator.iter_errors(value))
    return f"{misfit.json_path}: {misfit.message[:300]}" if misfit else None


def _validator(schema: dict[str, Any]) -> Any:
    """A validator that fetches nothing, and whose patterns have a time limit."""
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    base = validators.validator_for(schema, default=Draft202012Validator)
    base.check_schema(schema)

    def pattern(_: Any, expression: str, instance: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not find(expression, instance, lines=False):
            yield ValidationError(f"{instance!r} does not match {expression!r}")

    def by_name(checker: Any, schemas: Any, instance: Any, _: Any) -> Iterator[ValidationError]:
        for expression, inner in schemas.items():
            for name in instance if isinstance(instance, dict) else ():
                if find(expression, name, lines=False):
                    yield from checker.descend(instance[name], inner, path=name)

    def additional(checker: Any, inner: Any, instance: Any, outer: Any) -> Any:
        names = instance if isinstance(instance, dict) else ()
        matched = {n: True for n in names for e in outer.get("patternProperties", ()) if find(e, n, lines=False)}
        known = {"properties": {**matched, **outer.get("properties", {})}}
        return base.VALIDATORS["additionalProperties"](checker, inner, instance, known)

    keywords = {"pattern": pattern, "patternProperties": by_name, "additionalProperties": additional}
    bounded = validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    # With `$schema` left in, a reference to the root would bring the stock validator back.
    return bounded({key: value for key, value in schema.items() if key != "$schema"}, registry=Registry())
