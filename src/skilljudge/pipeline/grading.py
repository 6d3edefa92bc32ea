"""From a transcript to a trial's result."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skilljudge.checks.tool_calls import with_tool_uses
from skilljudge.core.environment import REFERENCE_AGENTS
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.events import Ending
from skilljudge.core.facts import Facts
from skilljudge.core.metadata import Arm
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import NOTHING_MEASURED, CheckResult, TrialResult, trial_status
from skilljudge.core.scenario import Check, GradingContext, Scenario
from skilljudge.judge.base import Judgement
from skilljudge.judge.panel import Panel
from skilljudge.judge.view import build_view
from skilljudge.llm.prices import cost_of
from skilljudge.pipeline.eligibility import admitted, in_place_of, left_out, void
from skilljudge.pipeline.executor import Executor, grade_safely
from skilljudge.pipeline.identity import as_written
from skilljudge.pipeline.notes import notes_on
from skilljudge.suites.checklist import Checklist
from skilljudge.suites.project import Project
from skilljudge.suites.task.model import VERIFIER
from skilljudge.suites.task.spec import task_of
from skilljudge.suites.task.versions import verifier_version
from skilljudge.transcripts.extract.extraction import read_facts

_GRADING_KEYS = {"tiers", "strict", "toolchains", "machine", "sandbox"}


@dataclass(frozen=True)
class Slot:
    """Which trial of a run a result is for."""

    key: str
    scenario: Scenario | None
    arm: Arm
    agent: str
    number: int = 1
    transcript: Path | None = None


class Grading:
    """Grades trials for one command."""

    def __init__(self, project: Project, panel: Panel, executor: Executor, cache: Cache) -> None:
        self._project, self._config = project, project.config
        self._panel, self._executor, self._cache = panel, executor, cache
        self._digests: dict[str, str] = {}
        self.judge_failure: str | None = None  # set once the judge can never answer; it is not asked again

    def criteria_digest(self, scenario: Scenario) -> str:
        """Of everything but the transcript that a result depends on. The same on every machine."""
        if scenario.id not in self._digests:
            self._digests[scenario.id] = digest(
                as_written(scenario),
                *([verifier_version(task_of(scenario)), task_of(scenario).must_load] if task_of(scenario) else []),
                self._config.model_dump(mode="json", include=_GRADING_KEYS, exclude_defaults=True),
                self._panel.fingerprint() if self._project.checklist(scenario).questions else None,
            )
        return self._digests[scenario.id]

    def slow_checks(self, scenario: Scenario, arm: Arm, agent: str) -> tuple[Check, ...]:
        checks = self._project.checklist(scenario).checks
        return tuple(check for check in checks if check.slow and not left_out(check, arm, agent, self._config))

    async def grade(
        self, slot: Slot, facts: Facts | None = None, known: Mapping[str, Outcome] | None = None
    ) -> TrialResult:
        """`facts` spares reading the transcript again; `known` outcomes were graded where the trial ran."""
        assert slot.scenario and slot.transcript
        try:
            facts = facts or read_facts(slot.transcript)
        except InputError as error:
            return self.unmeasured(slot, Outcome.broke("input", str(error)))
        checklist = self._project.checklist(slot.scenario)
        context = GradingContext(
            slot.scenario, facts, self._config, self._cache, self._project.skills_of(slot.scenario)
        )
        outcomes: dict[str, Outcome] = {}
        if error_for_all := void(context, slot.arm, names := self._project.skill_names):
            if (others := in_place_of(error_for_all, context, slot.arm, names, checklist.checks)) is None:
                return self.unmeasured(slot, error_for_all, facts=facts)
            outcomes = others
        facts = with_tool_uses(facts, slot.scenario.tools)
        context = replace(context, facts=facts)

        outcomes |= {
            check.id: outcome
            for check in checklist.checks
            if (outcome := left_out(check, slot.arm, slot.agent, self._config))
        }
        outcomes |= known or {}
        if slow := [check for check in checklist.checks if check.slow and check.id not in outcomes]:
            examining = self._executor.examine(context, slow)
            examined, judgement = await asyncio.gather(examining, self._judge(checklist, facts, outcomes))
            outcomes |= examined
        else:
            judgement = await self._judge(checklist, facts, outcomes)
        outcomes |= judgement.outcomes
        checks = tuple(
            _record(
                check,
                admitted(outcomes.get(check.id) or grade_safely(check, context), facts.transcript.ending, self._config),
            )
            for check in checklist.checks
        )
        reason = "" if any(check.status != "skipped" for check in checks) else NOTHING_MEASURED
        if task_of(slot.scenario):  # only a new launch can mend a verifier that broke, as the state is gone
            reason = next((c.reason for c in checks if c.id == VERIFIER and c.status == "error"), reason)
        return self._result(slot, checks, reason, judge_usage=judgement.usage, **self._observed(facts))

    def unmeasured(
        self, slot: Slot, outcome: Outcome, ending: Ending = "error", facts: Facts | None = None
    ) -> TrialResult:
        """A trial that is no measurement: each check that it was to get is that error."""
        planned = self._project.checklist(slot.scenario).checks if slot.scenario else ()
        checks = tuple(
            _record(check, left_out(check, slot.arm, slot.agent, self._config) or outcome) for check in planned
        )
        return self._result(slot, checks, outcome.reason, **(self._observed(facts) if facts else {"ending": ending}))

    async def _judge(self, checklist: Checklist, facts: Facts, settled: Mapping[str, Outcome]) -> Judgement:
        questions = [question for question in checklist.questions.values() if question.id not in settled]
        if not questions:
            return Judgement({})
        if self.judge_failure is None:
            names = (*self._project.skill_names, *checklist.scenario.skills)
            try:
                return await self._panel.grade(build_view(checklist.scenario.query, facts, names), questions)
            except FatalError as error:
                self.judge_failure = str(error)
        return Judgement({question.id: Outcome.broke("judge", self.judge_failure) for question in questions})

    def _observed(self, facts: Facts) -> dict[str, Any]:
        transcript, metadata = facts.transcript, facts.transcript.metadata
        usage = transcript.usage
        if usage.cost_usd is None and transcript.model:
            usage = replace(usage, cost_usd=cost_of(transcript.model, usage, self._config))
        relaunches = metadata.retries if metadata else 0
        return {
            "ending": transcript.ending,
            "model": transcript.model,
            "skills_loaded": facts.loaded_names,
            "notes": tuple(notes_on(facts)),
            "usage": usage,
            "seconds": transcript.seconds,
            "seconds_to_first_call": transcript.seconds_to_first_call,
            "tool_calls": None if "tool_events" in transcript.blind_spots else len(facts.calls),
            "retries": (transcript.retries or 0) + relaunches if relaunches else transcript.retries,
            **(metadata.model_dump(include={"skills_version", "scripted", "settings"}) if metadata else {}),
        }

    def _result(self, slot: Slot, checks: tuple[CheckResult, ...], reason: str, **observed: Any) -> TrialResult:
        if slot.scenario and task_of(slot.scenario):
            if self._project.skills_of(slot.scenario) != self._project.skills:
                observed.pop("skills_version", None)  # reports would rank each task's own skills as a rival version
            if slot.agent in REFERENCE_AGENTS:
                checks = tuple(check for check in checks if check.id == VERIFIER)
        return TrialResult(
            key=slot.key,
            scenario=slot.scenario.id if slot.scenario else None,
            arm=slot.arm,
            agent=slot.agent,
            trial=slot.number,
            transcript=str(slot.transcript) if slot.transcript else None,
            status=trial_status(checks),
            reason=reason,
            checks=checks,
            **observed,
        )


def _record(check: Check, outcome: Outcome) -> CheckResult:
    described = {name: value for name, value in vars(check).items() if name in CheckResult.model_fields}
    return CheckResult(**described, **vars(outcome))
