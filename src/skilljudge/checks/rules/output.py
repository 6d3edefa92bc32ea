"""Rules about what the agent wrote: text and files that are there or are not, and JSON that fits a schema."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

import orjson

from skilljudge.checks.rules.matching import Span, find
from skilljudge.checks.visibility import (
    FinalFile,
    final_files,
    is_glob,
    left_unread,
    lost_events,
    unseen,
    unseen_contents,
)
from skilljudge.core.events import Event, Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import CheckStatus, Outcome
from skilljudge.core.rules import FileRule, SchemaRule, TextRule
from skilljudge.core.scenario import GradingContext

_SHOWN = 3
_QUOTE_LENGTH = 300


def grade_text(rule: TextRule, context: GradingContext) -> Outcome:
    events, others, hidden = _passages(rule, context)
    if not (events or others or hidden):
        return _nothing_to_search(rule)
    evidence = [
        Evidence.of(event, left, min(right, left + _QUOTE_LENGTH))
        for event in events
        for left, right in _search(rule, event.text, bool(event.product))
    ]
    elsewhere = [(file, left) for file in others for left, _ in _search(rule, file.content or "", bool(file.product))]
    found, shown = len(evidence) + len(elsewhere), tuple(evidence[:_SHOWN])
    times = f"found {found} time{'s' * (found != 1)}"
    place = f"; see {_line_at(*elsewhere[0])}" if elsewhere else ""
    count = 0 if rule.type == "lacks" else rule.count
    if count is None and evidence:
        return Outcome.passed(evidence[0])
    if count is None and elsewhere:
        return Outcome.passed_by_absence(times + place)
    if count is None:
        return hidden or Outcome.failed(f"not in {place_of(rule)}")
    if found > count:
        return Outcome.failed(times + (f", not {count}" if count else "") + place, *shown)
    if hidden:
        return hidden
    if found < count:
        return Outcome("fail", f"{times}, not {count}", shown, by_absence=True)
    return Outcome("pass", times + place if found else f"not in {place_of(rule)}", shown, by_absence=True)


def grade_file(rule: FileRule, context: GradingContext) -> Outcome:
    only_changed = is_glob(rule.file) if rule.changed is None else rule.changed
    files, hidden = final_files(context, rule.file, untouched=not only_changed)
    if not is_glob(rule.file):  # a given file of the same name in another folder is not the one
        files = [file for file in files if not file.untouched or file.path == posixpath.normpath(rule.file)]
    reason = f"wrote no {rule.file}"
    if not files and rule.type == "file_exists":
        return hidden or Outcome.failed(reason)
    if not files:
        return hidden or Outcome.passed_by_absence(reason)
    reason = f"wrote {files[0].path}" if files[0].event else f"there is {_described(files[0])}"
    return _about(files[:1], "pass" if rule.type == "file_exists" else "fail", reason)


def _about(files: list[FinalFile], status: CheckStatus, reason: str) -> Outcome:
    """A file that is not the agent's own work is in no event, so the reason must name it."""
    evidence = tuple(Evidence.of(file.event) for file in files if file.event)
    return Outcome(status, reason, evidence[:_SHOWN], by_absence=not evidence)


def _described(file: FinalFile) -> str:
    return f"{file.path}, which " + ("the agent left as it was given" if file.untouched else "a command made")


def _line_at(file: FinalFile, offset: int) -> str:
    line = (file.content or "").count("\n", 0, offset) + 1
    return f"line {line} of {_described(file)}"


def place_of(rule: TextRule) -> str:
    return rule.file or {"answer": "the answer", "files": "the agent's files", "work": "the agent's work"}[rule.where]


def _nothing_to_search(rule: TextRule) -> Outcome:
    if rule.file:
        return Outcome.failed(f"wrote no {rule.file}")
    reason = "the agent wrote no file" if rule.where == "files" else "the agent gave no answer"
    forbids = rule.type == "lacks" or rule.count == 0
    return Outcome.skipped("not_applicable", reason) if forbids else Outcome.failed(reason)


def _passages(rule: TextRule, context: GradingContext) -> tuple[list[Event], list[FinalFile], Outcome | None]:
    """The events to search, the files that are in no event, and a skip to give if some of it is hidden."""
    facts = context.facts
    if rule.where == "answer" and not rule.file:
        hidden = lost_events(facts)
        return ([] if hidden else facts.transcript.answers), [], hidden
    files, hidden = final_files(context, rule.file, untouched=True)
    hidden = unseen_contents(files) or hidden or _uncalculated(rule, files)
    events = [file.event for file in files if file.event and file.content is not None]
    if rule.file or rule.where == "files":
        return events, [file for file in files if not file.event], hidden
    # Writes and edits count as their files ended: an edit also holds the text that it took out.
    for event in facts.events:
        if event.kind == "message" or (
            event.kind == "tool_call" and event.call and event.call.kind not in ("write", "edit")
        ):
            events.append(event)
    return events, [], hidden or unseen(facts)


def _uncalculated(rule: TextRule, files: list[FinalFile]) -> Outcome | None:
    """A formula's result is a number or an error such as #REF!. Any words in it stand in the workbook already."""
    may_be_a_result = rule.pattern or rule.type == "matches" or re.search(r"[\d#]", rule.value or "")
    for file in files if may_be_a_result else ():
        if file.product and file.product.uncalculated:
            return left_unread(f"not found, but the formulas of {file.path} were saved without their results")
    return None


def _search(rule: TextRule, text: str, is_document: bool) -> list[Span]:
    """A document's lines break where its page ends, so there any space in a literal stands for any other."""
    value = rule.value or ""
    literal = r"\s+".join(map(re.escape, re.split(r"\s+", value))) if is_document else re.escape(value)
    pattern = rule.pattern or (value if rule.type == "matches" else literal)
    return find(pattern, text, ignore_case=rule.ignore_case)


def grade_schema(rule: SchemaRule, context: GradingContext) -> Outcome:
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    facts = context.facts
    try:
        validator = _validator(rule.json_schema)
        return _grade_files(validator, rule.file, context) if rule.file else _grade_answer(validator, facts)
    except SchemaError as error:
        return Outcome.broke("input", f"not a valid JSON Schema: {error.message}")
    except Unresolvable as error:
        return Outcome.broke("input", f"the schema refers to {error.ref}, which is not in it; nothing is fetched")
    except RecursionError:
        return Outcome.broke("input", "the schema refers to itself without end, or the JSON is nested too deeply")


def _grade_files(validator: Any, glob: str, context: GradingContext) -> Outcome:
    files, hidden = final_files(context, glob, untouched=True)
    if not files:
        return hidden or Outcome.failed(f"wrote no {glob}")
    for file in files:
        if file.content is not None and (fault := _fault(validator, file.content)):
            return _about([file], "fail", f"{file.path}: {fault}")
    if is_glob(glob) and hidden:
        return hidden
    return unseen_contents(files) or _about(files, "pass", "" if files[0].event else f"checked {_described(files[0])}")


def _grade_answer(validator: Any, facts: Facts) -> Outcome:
    if hidden := lost_events(facts):
        return hidden
    if not (answer := facts.answer):
        return Outcome.failed("the agent gave no answer")
    with_json = [one for one in facts.transcript.answers if "{" in one.text or "[" in one.text]
    answer = with_json[-1] if with_json else answer  # an afterword holds none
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
