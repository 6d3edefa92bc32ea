"""Golden cases as scenarios: the subjects are the agent, and the expected output is the grader."""

import json
import logging
import os
import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, cast

from skilljudge.agents.allowlist import allowed
from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial
from skilljudge.core.concurrency import together
from skilljudge.core.config import Config
from skilljudge.core.environment import EnvironmentSpec
from skilljudge.core.errors import InputError
from skilljudge.core.events import ToolCall
from skilljudge.core.facts import Facts
from skilljudge.core.readiness import Readiness
from skilljudge.core.results.cache import digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import Check, EndStateGrader, GradingContext, Scenario, Selection
from skilljudge.core.trial import AgentSpec
from skilljudge.sandbox.confine import choose_backend
from skilljudge.sandbox.process import Excerpt
from skilljudge.sandbox.redact import redact
from skilljudge.suites.golden.case import GoldenCase
from skilljudge.suites.golden.chain import Call, Chain
from skilljudge.suites.golden.match import OutputMatches
from skilljudge.suites.golden.subject import Conditions
from skilljudge.transcripts.formats.atif_writer import to_atif
from skilljudge.transcripts.formats.builder import Builder

log = logging.getLogger(__name__)

_USUAL_TIMEOUT = 30
_MOST_USUAL_JOBS = 8
_QUERY_LENGTH = 2000
_PRINTED_BYTES = 16_000
# The project's settings for agents and judges are not meant for these runs.
_SETTINGS = {"tiers": ("machine",), "judge": ("none",), "executor": "local", "batch": False, "cache": False}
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
        calls = await self._chain.run(case, self._conditions)
        out.write(_transcript_text(self.spec.name, case.input, calls).encode())
        environment.end_state = last = calls[-1]  # as it was before redaction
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
        last = cast(Call, context.end_state)
        if last.reply.problem:
            return Outcome.broke("agent", _safe(_problem(last)))
        # Evidence is taken from the file as any reader will see it.
        results = [event for event in context.facts.events if event.kind == "tool_result"]
        outcome = self.expected.grade(last.reply.output, results[-1])
        return replace(outcome, reason=_safe(outcome.reason))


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
