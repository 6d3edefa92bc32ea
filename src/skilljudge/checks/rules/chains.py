"""The rule that one call's output reaches the next."""

from collections.abc import Iterator
from typing import Any

import orjson

from skilljudge.checks.rules.calls import never_made
from skilljudge.checks.rules.matching import Match, brief, calls_made
from skilljudge.checks.visibility import unseen
from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import PassesOnRule, holds
from skilljudge.core.scenario import GradingContext, Scenario
from skilljudge.core.tools import NO_CANNED_RESULT

_SHORTEST_TELLING = 4  # characters; a shorter value recurs by chance
_ENVELOPE = ("status", "action")  # every result says such things
_MISSING = object()


def grade_passes_on(rule: PassesOnRule, context: GradingContext) -> Outcome:
    sources, calls = calls_made(rule.source, context), calls_made(rule.call, context)
    if not sources or not calls:
        return never_made(rule.call if sources else rule.source, context)
    outcomes = [
        _compare(rule, source, _parsed(context.facts.events[result.event].text), call, context.scenario)
        for source in sources
        for call in calls
        if (result := source.call.result) and result.ok and result.event < call.event.number
    ]
    too_early = Outcome.failed(
        f"{rule.call.name} was called before {rule.source.name} had given a result", calls[0].evidence
    )
    best = min(outcomes, key=lambda outcome: ("pass", "fail", "error").index(outcome.status), default=too_early)
    return best if best.status == "pass" else unseen(context.facts) or best


def _compare(rule: PassesOnRule, source: Match, output: Any, call: Match, scenario: Scenario) -> Outcome:
    if output == NO_CANNED_RESULT:
        return Outcome.broke("input", f'no entry of "mocks" answered {source.action}, so it had no output to pass on')
    for argument, path in rule.takes.items():
        value = _field(output, path)
        if value is _MISSING:
            return Outcome.broke("input", f'the output of {source.action} has no "{path}"')
        if not _carries(call.call.arguments.get(argument), value):
            return Outcome.failed(f'"{argument}" does not hold {brief(value)}', call.evidence)
    if rule.takes:
        return Outcome.passed(call.evidence)
    known = "\n".join((scenario.query, *scenario.user.lines, source.event.text))
    telling = [value for value in _values(output) if len(value) >= _SHORTEST_TELLING and value not in known]
    if not telling:
        return Outcome.broke("input", f'{source.action} put out nothing new. Say under "takes" what is passed on')
    given = list(_values(call.call.arguments))
    for value in sorted(telling, key=len, reverse=True):
        if any(value in argument for argument in given):
            start = max(0, call.event.text.find(value))
            evidence = Evidence.of(call.event, start, start + min(len(value), 300))
            return Outcome.passed(evidence, reason=f"passed on {brief(value)}")
    return Outcome.failed(f"nothing that {source.action} put out is in the arguments of {call.action}", call.evidence)


def _parsed(text: str) -> Any:
    """Some harnesses wrap a tool's JSON in words of their own."""
    for candidate in (text, text[text.find("{") : text.rfind("}") + 1]):
        try:
            return orjson.loads(candidate)
        except orjson.JSONDecodeError:
            continue
    return text.strip()


def _field(output: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        if isinstance(output, list):
            output = {str(index): item for index, item in enumerate(output)}
        output = output.get(key, _MISSING) if isinstance(output, dict) else _MISSING
    return output


def _carries(argument: Any, value: Any) -> bool:
    """The argument is the value, or a text, list or object that holds it."""
    if holds(argument, value):
        return True
    if isinstance(argument, list | dict):
        return any(_carries(item, value) for item in (argument.values() if isinstance(argument, dict) else argument))
    if isinstance(argument, str) and isinstance(value, str):
        return bool(value.strip()) and value.strip() in argument
    return isinstance(argument, str) and holds(_parsed(argument), value)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (text for key, item in value.items() if key not in _ENVELOPE for text in _values(item))
    elif isinstance(value, list):
        yield from (text for item in value for text in _values(item))
    elif value is not None and not isinstance(value, bool):
        yield str(value).strip()
