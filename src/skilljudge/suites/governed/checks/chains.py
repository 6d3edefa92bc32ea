"""One step's output reaching the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from skilljudge.checks.rules.unseen import unseen
from skilljudge.core.events import Evidence
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.core.tools import NO_CANNED_RESULT, holds
from skilljudge.suites.governed.checks.calls import BundleCall, made
from skilljudge.suites.governed.checks.steps import brief, never_made
from skilljudge.suites.governed.tool_use import Link

_SHORTEST_TELLING = 4  # characters; a shorter value recurs by chance
_ENVELOPE = ("status", "action")  # every result says such things
_MISSING = object()


@dataclass(frozen=True)
class OutputReaches:
    """`link` was called after `source` had answered, with something that only the answer could have told it."""

    source: Link
    link: Link

    def grade(self, context: GradingContext) -> Outcome:
        sources, calls = made(context, self.source), made(context, self.link)
        if not sources or not calls:
            return never_made(context, self.link if sources else self.source)
        outcomes = [
            self._compare(context, source, context.facts.events[source.result.event].text, call)
            for source in sources
            for call in calls
            if source.result and source.result.ok and source.result.event < call.event.number
        ]
        for status in ("pass", "fail", "error"):
            if outcome := next((outcome for outcome in outcomes if outcome.status == status), None):
                return outcome if status == "pass" else unseen(context.facts) or outcome
        reason = f"{self.link.name} was called before {self.source.name} had given a result"
        return unseen(context.facts) or Outcome.failed(reason, calls[0].evidence)

    def _compare(self, context: GradingContext, source: BundleCall, text: str, call: BundleCall) -> Outcome:
        output = _parsed(text)
        if output == NO_CANNED_RESULT:
            return Outcome.broke("input", f'no entry of "mocks" answered {source.step}, so it had no output to pass on')
        for argument, path in self.link.takes.items():
            if (value := _field(output, path)) is _MISSING:
                return Outcome.broke("input", f'the output of {source.step} has no "{path}"')
            if not _carries(call.arguments.get(argument), value):
                return Outcome.failed(f'"{argument}" does not hold {brief(value)}', call.evidence)
        if self.link.takes:
            return Outcome.passed(call.evidence)
        scenario = context.scenario
        known = "\n".join((scenario.query, *scenario.user.follow_ups, source.event.text))
        telling = [value for value in _values(output) if len(value) >= _SHORTEST_TELLING and value not in known]
        if not telling:
            return Outcome.broke("input", f'{source.step} put out nothing new. Say under "takes" what is passed on')
        given = list(_values(call.arguments))
        for value in sorted(telling, key=len, reverse=True):
            if any(value in argument for argument in given):
                start = max(0, call.event.text.find(value))
                evidence = Evidence.of(call.event, start, start + min(len(value), 300))
                return Outcome.passed(evidence, reason=f"passed on {brief(value)}")
        return Outcome.failed(f"nothing that {source.step} put out is in the arguments of {call.step}", call.evidence)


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
