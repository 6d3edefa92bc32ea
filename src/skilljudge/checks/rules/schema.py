"""The rule that a file, or the answer, is JSON that fits a schema."""

from collections.abc import Iterator
from typing import Any

import orjson

from skilljudge.checks.rules.patterns import find
from skilljudge.checks.rules.text import written
from skilljudge.checks.rules.unseen import unseen_content, unseen_files
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.rules import SchemaRule


def grade_schema(rule: SchemaRule, facts: Facts) -> Outcome:
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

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
