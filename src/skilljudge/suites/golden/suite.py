"""Golden cases as scenarios: the subjects are the agent, and the expected output is the grader."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import takewhile
from os.path import commonprefix
from typing import Any, cast
from unicodedata import normalize

from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial
from skilljudge.agents.logins import allowed
from skilljudge.core.concurrency import together
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.events import Event, Evidence, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import (
    AgentSpec,
    Check,
    EndStateGrader,
    EnvironmentSpec,
    GradingContext,
    Scenario,
    Selection,
)
from skilljudge.sandbox.confine import choose_backend
from skilljudge.sandbox.process import Excerpt
from skilljudge.sandbox.redact import Secrets, redact
from skilljudge.suites.golden.case import GoldenCase, Match, Tolerance, as_written
from skilljudge.suites.golden.subject import Call, Chain, Conditions
from skilljudge.transcripts.formats.atif import to_atif
from skilljudge.transcripts.formats.builder import Builder

Place = tuple[str | int, ...]

_MOST_SHOWN = 8
_VALUE_LENGTH = 100
_QUOTE_LENGTH = 300
_LEAD_IN = 20  # characters of a long text that are shown before its first difference
_KINDS = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", str: "text"}

log = logging.getLogger(__name__)

_USUAL_TIMEOUT = 30
_MOST_USUAL_JOBS = 8
_QUERY_LENGTH = 2000
_PRINTED_BYTES = 16_000
# The project's settings for agents and judges are not meant for these runs.
_SETTINGS = {"tiers": ("machine",), "judge": ("none",), "executor": "local", "batch": False, "cache": False}


@dataclass(frozen=True)
class Difference:
    place: Place
    text: str
    absent: bool = False  # the output has nothing at this place

    def __str__(self) -> str:
        steps = (f".{step}" if str(step).isidentifier() else f"[{_brief(step)}]" for step in self.place)
        return f"output{''.join(steps)}: {self.text}"


@dataclass(frozen=True)
class OutputMatches:
    """The output equals this value, or holds it."""

    expected: Any
    match: Match = "exact"
    tolerance: Tolerance | None = None

    @property
    def text(self) -> str:
        within = f", within {self.tolerance.written}" if self.tolerance else ""
        verb = "holds" if self.match == "subset" and isinstance(self.expected, dict | list) else "is"
        return f"The output {verb} {_brief(self.expected, _QUOTE_LENGTH)}{within}"

    def grade(self, output: Any, event: Event) -> Outcome:
        """The event's text is the output as JSON, indented so that each value starts a line."""
        if found := list(self.differences(self.expected, output)):
            shown = found[:_MOST_SHOWN]
            more = [f"and {len(found) - len(shown)} more"] if len(found) > len(shown) else []
            places = dict.fromkeys(one.place[:-1] if one.absent else one.place for one in shown)
            return Outcome.failed("\n".join([*map(str, shown), *more]), *(_quote(output, p, event) for p in places))
        if self.match == "subset" and isinstance(output, dict):
            return Outcome.passed(*(_quote(output, (key,), event) for key in list(self.expected)[:_MOST_SHOWN]))
        return Outcome.passed(_quote(output, (), event))

    def differences(self, expected: Any, actual: Any, place: Place = ()) -> Iterator[Difference]:
        if isinstance(expected, dict) and isinstance(actual, dict):
            # An empty object would hold in any other, so it means an empty one even in a subset.
            whole = self.match == "exact" or not expected
            yield from self._in_members(expected, actual, place, whole)
        elif isinstance(expected, list) and isinstance(actual, list):
            yield from self._in_members(dict(enumerate(expected)), dict(enumerate(actual)), place, True)
        elif not self._same(expected, actual):
            yield Difference(place, _contrast(expected, actual))

    def _in_members(
        self, expected: dict[Any, Any], actual: dict[Any, Any], place: Place, whole: bool
    ) -> Iterator[Difference]:
        for key, value in expected.items():
            if key in actual:
                yield from self.differences(value, actual[key], (*place, key))
            else:
                yield Difference((*place, key), f"missing; expected {_brief(value)}", absent=True)
        for key in actual if whole else ():
            if key not in expected:
                yield Difference((*place, key), f"not expected; got {_brief(actual[key])}")

    def _same(self, expected: Any, actual: Any) -> bool:
        if type(expected) in (int, float) and type(actual) in (int, float):
            numbers = as_written(expected), as_written(actual)
            return self.tolerance.allows(*numbers) if self.tolerance else numbers[0] == numbers[1]
        return type(expected) is type(actual) and bool(expected == actual)


def _brief(value: Any, length: int = _VALUE_LENGTH) -> str:
    text = redact(json.dumps(value, ensure_ascii=False))  # before the cut, which would disguise a key
    return text if len(text) <= length else text[: length - 3] + "..."


def _contrast(expected: Any, actual: Any) -> str:
    if isinstance(expected, str) and isinstance(actual, str):
        if normalize("NFKC", expected) == normalize("NFKC", actual):  # they would look alike
            expected, actual = (re.sub(r"[^\x00-\x7f]", _code_point, text) for text in (expected, actual))
        same = len(commonprefix([expected, actual]))  # noqa: RUF071 (these are no paths)
        if same > _VALUE_LENGTH // 2:
            wanted, got = (_brief("..." + text[same - _LEAD_IN :]) for text in (expected, actual))
            return f"differs from character {same + 1}: expected {wanted}, got {got}"
    kinds = _KINDS.get(type(expected)), _KINDS.get(type(actual))
    why = f" ({kinds[1]}, not {kinds[0]})" if all(kinds) and kinds[0] != kinds[1] and "null" not in kinds else ""
    return f"expected {_brief(expected)}, got {_brief(actual)}{why}"


def _code_point(character: re.Match[str]) -> str:
    return f"<U+{ord(character[0]):04X}>"


def _quote(output: Any, place: Sequence[Any], event: Event) -> Evidence:
    """The lines of the value at this place. Lines are counted, since redaction may have changed their length."""
    first = 0
    for step in place:
        keys = output if isinstance(output, dict) else range(len(output))
        first += 1 + sum(_height(output[key]) for key in takewhile(lambda key: key != step, keys))  # noqa: B023
        output = output[step]
    lines = event.text.split("\n")
    text = "\n".join(lines[first : first + _height(output)])
    start = sum(len(line) + 1 for line in lines[:first]) + len(text) - len(text.lstrip(" "))
    return Evidence.of(event, start, start + min(len(text.lstrip(" ").removesuffix(",")), _QUOTE_LENGTH))


def _height(value: Any) -> int:
    if not value or not isinstance(value, dict | list):
        return 1
    return 2 + sum(map(_height, value.values() if isinstance(value, dict) else value))


_SETTINGS |= {"until_settled": False, "max_cost": None}


async def golden_suite(
    config: Config, cases: Sequence[GoldenCase], chain: Chain, live: bool = False, pass_env: Sequence[str] = ()
) -> tuple[Selection, Agent]:
    """A subject that cannot be loaded is refused here, and is no error of each case."""
    conditions = _conditions(config, cases, chain, live, pass_env)
    await together(subject.require(cases[0].settings, conditions) for subject in chain.subjects)
    jobs = config.jobs or min(os.cpu_count() or 1, _MOST_USUAL_JOBS)
    config = config.model_copy(update={**_SETTINGS, "jobs": jobs, "sandbox": "none"})
    return Selection(config, tuple(map(_scenario, cases))), _Subjects(config, chain, conditions)


def _conditions(
    config: Config, cases: Sequence[GoldenCase], chain: Chain, live: bool, pass_env: Sequence[str]
) -> Conditions:
    only_commands = all(subject.kind == "command" for subject in chain.subjects)
    if not live and only_commands and (mocked := next((case for case in cases if case.settings.http), None)):
        raise InputError(
            f'{mocked.id} has "http" mocks, and a command\'s requests cannot be mocked. '
            "Use a python: subject, or pass --live to let it send them."
        )
    for name in pass_env:
        if not allowed([name], os.environ):
            log.warning("--pass-env %s: no such variable is set", name)
    backend = choose_backend("none" if live or only_commands else config.sandbox, warn=False)
    return Conditions(config.timeout or _USUAL_TIMEOUT, live, pass_env, backend)


class _CaseScenario(Scenario):
    @property
    def category(self) -> str:
        """Reports list the cases as one table."""
        return ""


def _scenario(case: GoldenCase) -> Scenario:
    expected = OutputMatches(case.expected, case.settings.match or "exact", case.settings.tolerance)
    return _CaseScenario(
        id=case.id,
        query=redact(_indented(case.input))[:_QUERY_LENGTH],
        tags=case.tags,
        environment=_InPlace(case=case),
        checks=(Check("expected", "machine", _safe(expected.text), _LastOutput(expected), slow=True),),
    )


@dataclass(frozen=True, kw_only=True)
class _InPlace(EnvironmentSpec):
    """A subject is called from the current folder, with the case's own mocks and variables."""

    case: GoldenCase

    def open(self, trial: Trial, config: Config, out: Recording) -> AbstractAsyncContextManager[Environment]:
        return nullcontext(Environment(trial, config, out))


class _Subjects(Agent):
    reusable = False  # nothing tells whether a subject's code has changed

    def __init__(self, config: Config, chain: Chain, conditions: Conditions) -> None:
        super().__init__(AgentSpec(_safe(chain.name)), config)
        self._chain, self._conditions = chain, conditions

    def readiness(self) -> Readiness:
        return Readiness(self.spec.name, True, "loaded")

    def key_of(self, trial: Trial) -> str:
        """A case's id may be any text."""
        case = trial.scenario.id
        name = re.sub(r"[^A-Za-z0-9]+", "-", case).strip("-")[-60:] or "case"
        return f"{name}-{digest(case, self.spec.name)[:12]}.json"

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        case = cast(_InPlace, trial.scenario.environment).case
        out.secrets.learn_given(allowed(self._conditions.pass_env, os.environ))
        calls = await self._chain.run(case, self._conditions)
        out.write(_transcript_text(self.spec.name, case.input, calls).encode())
        last = calls[-1]
        environment.end_state = last, out.secrets  # the call is as it was before redaction
        out.metadata.query = None  # the transcript has the whole of it
        out.metadata.notes = [_safe(note) for call in calls for note in call.reply.notes]
        if self._conditions.live:
            out.metadata.settings["network"] = "live"
        if last.reply.problem:
            out.metadata.seconds = None
            return Stop("interrupted" if last.reply.timed_out else "error", _safe(_problem(last)))
        out.metadata.seconds = sum(call.reply.seconds or 0 for call in calls)
        return Stop("completed")


@dataclass(frozen=True)
class _LastOutput(EndStateGrader):
    expected: OutputMatches

    def has_end_state(self, facts: Facts) -> bool:
        return True

    def grade(self, context: GradingContext) -> Outcome:
        last, secrets = cast(tuple[Call, Secrets], context.end_state)
        if last.reply.problem:
            return Outcome.broke("agent", _safe(secrets.scrub(_problem(last))))
        # Evidence is taken from the file as any reader will see it.
        results = [event for event in context.facts.events if event.kind == "tool_result"]
        outcome = self.expected.grade(last.reply.output, results[-1])
        return replace(outcome, reason=_safe(secrets.scrub(outcome.reason)))


def _problem(call: Call) -> str:
    return f"{call.subject.name} {call.reply.problem}"


def _safe(text: str) -> str:
    return redact(text).encode(errors="replace").decode()


def _indented(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _transcript_text(agent: str, given: Any, calls: Sequence[Call]) -> str:
    """The input is the query. Each subject is a tool call, followed by its requests and what it printed."""
    out = Builder("atif", agent, "completed")
    out.text("user", _indented(given))
    for number, call in enumerate(calls, 1):
        id, reply = f"call-{number}", call.reply
        # As text, since transcript readers round integers of more than 64 bits.
        out.call(ToolCall(id, call.subject.name, "other", {"input": _indented(call.input)}))
        out.result(id, reply.problem or _indented(reply.output), ok=not reply.problem)
        out.text("notice", "\n".join(f"Mocked {request}" for request in reply.requests))
        if reply.printed.strip():
            printed = Excerpt(_PRINTED_BYTES)
            printed.add(redact(reply.printed).encode())
            out.text("notice", f"Printed:\n{printed}")
        if reply.problem:
            out.end("interrupted" if reply.timed_out else "error", _problem(call))
    return _safe(_indented(to_atif(out.finish()))) + "\n"
