"""From a transcript to a trial's result, whether it was launched just now or handed to `grade`."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from skilljudge.checks.tool_calls import with_tool_uses
from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.events import Ending
from skilljudge.core.facts import Facts
from skilljudge.core.files.products import is_document
from skilljudge.core.metadata import Metadata
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.records import (
    NEEDS_WORKSPACE,
    NOTHING_MEASURED,
    OPEN,
    CheckResult,
    Outcome,
    TrialResult,
    trial_status,
)
from skilljudge.core.scenario import REFERENCE_AGENTS, Check, GradingContext, Scenario, Selection
from skilljudge.core.skills.model import Skill
from skilljudge.judge.base import Judgement
from skilljudge.judge.panel import Panel
from skilljudge.judge.reading import with_readings
from skilljudge.llm.base import cost_of, total_usage
from skilljudge.pipeline.eligibility import admitted, breakage, leak, left_end_state, left_out, unfair_fails
from skilljudge.pipeline.executor import Executor, grade_safely
from skilljudge.sandbox.redact import Secrets, config_secrets, redact
from skilljudge.transcripts.extract.arrivals import with_known_skills
from skilljudge.transcripts.extract.extraction import read_facts

_TOO_SHORT = Outcome.skipped("unreadable", "the transcript is too short to show that")

_STOPPED = Outcome.skipped("unreadable", "the trial was stopped once its triggers were decided, so it cannot show that")
_STOPPED = _STOPPED.with_details(**{OPEN: True, NEEDS_WORKSPACE: True})
_SHORT_ANSWER = 700
_QUOTED_ANSWER = 300
_NAMES = {"key", "scenario", "arm", "agent", "model", "transcript", "id", "tier", "status", "ending"}  # never masked


@dataclass(frozen=True)
class Entry:
    """A trial's place among a run's results."""

    key: str
    scenario: Scenario | None  # None: a transcript that pairs with none, or a file that cannot be read
    arm: str
    agent: str
    number: int = 1
    transcript: Path | None = None
    skills: tuple[Skill, ...] = ()  # those that its arm was given, if they are known


class Grading:
    """Grades trials for one command."""

    def __init__(self, selection: Selection, panel: Panel, executor: Executor, cache: Cache) -> None:
        self._selection, self._config = selection, selection.config
        self._panel, self._executor, self._cache = panel, executor, cache
        self._known_secrets: dict[str | None, Secrets] = {}
        self.judge_failure: str | None = None  # set once the judge can never answer; it is not asked again

    async def grade(
        self, entry: Entry, facts: Facts | None = None, known: Mapping[str, Outcome] | None = None
    ) -> TrialResult:
        """`facts` spares reading the transcript again; `known` outcomes were graded where the trial ran."""
        assert entry.scenario and entry.transcript
        scenario = self.as_read(entry.scenario)
        try:
            facts = facts or read_facts(entry.transcript)
        except InputError as error:
            return self.unmeasured(entry, Outcome.broke("input", str(error)))
        facts = with_known_skills(facts, entry.skills or self._selection.skills_of(scenario), scenario.query)
        broken = breakage(facts)
        if broken and not left_end_state(scenario, facts):
            return self.unmeasured(entry, broken, facts=facts)
        if leaked := leak(facts, scenario, entry.arm, self._selection.skill_names):
            return self.unmeasured(entry, broken or leaked, facts=facts)

        settled = dict(known or {})
        stopped = bool(facts.transcript.metadata and facts.transcript.metadata.stopped_early)
        for check in scenario.checks:
            if skipped := self._left_out(check, entry):
                settled[check.id] = skipped
            elif broken and check.needs != "end_state":
                settled[check.id] = _TOO_SHORT if check.optional else broken
            elif stopped and check.tier != "trigger":
                settled[check.id] = _STOPPED
        facts = with_tool_uses(facts, scenario.tools)
        context = GradingContext(scenario, facts, self._config, self._cache, self._selection.skills_of(scenario))
        judgement = await self._grade_the_rest(context, settled)
        outcomes = {id: admitted(one, facts.transcript.ending, self._config) for id, one in judgement.outcomes.items()}
        if stopped:
            outcomes |= {id: _STOPPED for id, one in judgement.outcomes.items() if one.by_absence}
        outcomes |= unfair_fails(scenario, entry.arm, outcomes)
        observed = observations(facts, self._config) | {"judge_usage": judgement.usage}
        if facts.answer and any(one.status != "pass" and not one.evidence for one in outcomes.values()):
            observed["answer"] = redact(facts.answer.text[: 2 * _QUOTED_ANSWER])[:_QUOTED_ANSWER]
        return self._result(entry, outcomes, _reason(scenario, outcomes), observed)

    def unmeasured(
        self, entry: Entry, error: Outcome, ending: Ending = "error", facts: Facts | None = None
    ) -> TrialResult:
        """A trial that is no measurement: each check that it was to get is that error."""
        planned = self.as_read(entry.scenario).checks if entry.scenario else ()
        outcomes = {check.id: self._left_out(check, entry) or error for check in planned}
        observed = observations(facts, self._config) if facts else {"ending": ending}
        return self._result(entry, outcomes, error.reason, observed)

    def as_read(self, scenario: Scenario) -> Scenario:
        return with_readings(scenario, self._panel.reading_of)

    async def reread(self, trial: TrialResult, scenario: Scenario) -> TrialResult:
        """Graded again, if a dispute over a later trial has since changed how one of its assertions is read."""
        forbids = {check.id: check.forbids for check in self.as_read(scenario).checks}
        standing = [check for check in trial.checks if check.forbids == forbids.get(check.id, check.forbids)]
        if len(standing) == len(trial.checks) or not (trial.sound and trial.transcript):
            return trial
        known = {
            one.id: Outcome(**{field.name: getattr(one, field.name) for field in fields(Outcome)}) for one in standing
        }
        entry = Entry(trial.key, scenario, trial.arm, trial.agent, trial.trial, Path(trial.transcript))
        again = await self.grade(entry, known=known)
        usage = total_usage([trial.judge_usage, again.judge_usage])
        changes = {"checks": again.checks, "status": again.status, "reason": again.reason, "judge_usage": usage}
        return trial.model_copy(update=changes)

    def _left_out(self, check: Check, entry: Entry) -> Outcome | None:
        return left_out(check, entry.arm, entry.agent, self._config)

    async def _grade_the_rest(self, context: GradingContext, settled: Mapping[str, Outcome]) -> Judgement:
        """An outcome for every check. Compilers run while the judge reads."""
        waiting = [check for check in context.scenario.checks if check.id not in settled]
        outcomes = dict(settled)
        judging = self._judge(context, waiting)
        if slow := [check for check in waiting if check.slow]:
            examined, judgement = await asyncio.gather(self._executor.examine(context, slow), judging)
            outcomes |= examined
        else:
            judgement = await judging
        outcomes |= judgement.outcomes
        outcomes |= {check.id: grade_safely(check, context) for check in waiting if check.id not in outcomes}
        return Judgement(outcomes, judgement.usage)

    async def _judge(self, context: GradingContext, checks: list[Check]) -> Judgement:
        from skilljudge.judge.view import build_view

        questions = [check.question for check in checks if check.question]
        if not questions:
            return Judgement({})
        if self.judge_failure is None:
            names = (*self._selection.skill_names, *context.scenario.skills)
            view = build_view(context.scenario.query, context.facts, names)
            try:
                return await self._panel.grade(view.masked(self._secrets(context.scenario)), questions)
            except FatalError as error:
                self.judge_failure = str(error)
        return Judgement({question.id: Outcome.broke("judge", self.judge_failure) for question in questions})

    def _result(
        self, entry: Entry, outcomes: Mapping[str, Outcome], reason: str, observed: dict[str, Any]
    ) -> TrialResult:
        scenario = entry.scenario
        checks = list(self.as_read(scenario).checks) if scenario else []
        if entry.agent in REFERENCE_AGENTS:
            checks = [check for check in checks if check.needs == "end_state"] or checks
        if scenario and self._selection.skills_of(scenario) != self._selection.skills:
            observed.pop("skills_version", None)  # reports would rank each scenario's own skills as a rival version
        results = tuple(_check_result(check, outcomes[check.id]) for check in checks)
        result = TrialResult(
            key=entry.key,
            scenario=scenario.id if scenario else None,
            arm=entry.arm,
            agent=entry.agent,
            trial=entry.number,
            transcript=str(entry.transcript) if entry.transcript else None,
            status=trial_status(results),
            reason=reason,
            checks=results,
            **observed,
        )
        if secrets := self._secrets(scenario):
            result = TrialResult.model_validate(_masked(result.model_dump(), secrets))
        return result

    def _secrets(self, scenario: Scenario | None) -> Secrets:
        """A transcript that we did not launch may still hold them. Rules see it as it is; no judge or file does."""
        key = scenario.id if scenario else None
        if key not in self._known_secrets:
            self._known_secrets[key] = config_secrets(self._config, scenario)
        return self._known_secrets[key]


def _masked(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _NAMES else _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secrets) for item in value]
    return secrets.mask(value) if isinstance(value, str) else value


def _reason(scenario: Scenario, outcomes: Mapping[str, Outcome]) -> str:
    """Why the whole trial is an error. The end state is gone, so only a new launch can mend a check of it."""
    for check in scenario.checks:
        if check.needs == "end_state" and outcomes[check.id].status == "error":
            return outcomes[check.id].reason
    return NOTHING_MEASURED if all(outcome.status == "skipped" for outcome in outcomes.values()) else ""


def _check_result(check: Check, outcome: Outcome) -> CheckResult:
    described = {name: value for name, value in vars(check).items() if name in CheckResult.model_fields}
    return CheckResult(**described, **vars(outcome))


def observations(facts: Facts, config: Config) -> dict[str, Any]:
    """Fields of a `TrialResult`."""
    transcript, metadata = facts.transcript, facts.transcript.metadata
    usage = (metadata and metadata.usage) or transcript.usage
    if usage.cost_usd is None and transcript.model:
        bills = transcript.usage_by_model or {transcript.model: usage}
        costs = [cost_of(model, used, config) for model, used in bills.items()]
        if None not in costs:
            usage = replace(usage, cost_usd=sum(filter(None, costs), 0.0))
    observed = {
        "ending": transcript.ending,
        "model": transcript.model,
        "skills_loaded": facts.loaded_names,
        "notes": tuple(_notes(facts)),
        "usage": usage,
        "seconds": transcript.seconds,
        "seconds_to_first_call": transcript.seconds_to_first_call,
        "tool_calls": None if "tool_events" in transcript.blind_spots else len(facts.calls),
        "retries": transcript.retries,
    }
    if metadata:
        observed |= metadata.model_dump(include={"skills_version", "scripted", "stopped_early", "settings"})
        if metadata.user_usage:
            observed["user_usage"] = metadata.user_usage
        if metadata.retries:
            observed["retries"] = (transcript.retries or 0) + metadata.retries
    return observed


def _notes(facts: Facts) -> Iterator[str]:
    transcript = facts.transcript
    calls = (event.call for event in facts.calls if event.call)
    refused = Counter(call.skill or call.name for call in calls if call.result and call.result.denied)
    if refused:
        names = ", ".join(name if count == 1 else f"{name} ({count} times)" for name, count in refused.items())
        yield f"The harness refused {names}. That was not the model's choice."
    if transcript.metadata and transcript.metadata.stopped_early:
        yield "It was stopped as soon as its triggers were decided."
    elif transcript.ending == "limit":
        yield f"The run stopped at a limit{f' ({transcript.ending_reason})' if transcript.ending_reason else ''}."
    elif _only_asks(facts) and not (transcript.metadata and "user" in transcript.metadata.settings):
        yield 'The answer is only a question back. Make the query complete, or add a "user" who answers it.'
    metadata = transcript.metadata or Metadata()
    settings, verification = metadata.settings, metadata.verification
    yield from metadata.notes
    if settings.get("tools") == "live":
        yield "Its tools were live: a call that no mock answers was really run."
    elif settings.get("tools_asked_for") == "live":
        yield "The scenario says `mock: false`, but --live was not passed, so its tools were mocked."
    if doubts := settings.get("approximate"):
        yield f"The environment is approximate: {doubts}."
    if transcript.ending == "interrupted" and verification and verification.reward is not None:
        yield f"The agent was stopped ({transcript.ending_reason}), and the verifier graded what it left."
    for file in facts.files.values():
        if (product := facts.events[file.event].product) and product.problem and is_document(file.path):
            yield f"{file.relative} was not read: {product.problem}."
    if "subagent_calls" in transcript.blind_spots:
        yield "A subagent ran, and this transcript does not show its calls."
    if settings.get("skills_changed"):
        yield "The agent changed its copy of the skills during the run."


def _only_asks(facts: Facts) -> bool:
    answer = (facts.transcript.final_answer or "").strip()
    if facts.files or not answer or len(answer) > _SHORT_ANSWER or "```" in answer:
        return False
    sentences = [part for part in _sentences(answer) if part.strip()]
    asking = sum(len(part) for part in sentences if part.rstrip("*_) ").endswith(("?", "？")))
    return asking * 2 >= len(answer) and not _offers_more(sentences)


def _sentences(text: str) -> list[str]:
    for mark in ("? ", ". ", "! ", "？", "。"):
        text = text.replace(mark, mark + "\n")
    return text.split("\n")


def _offers_more(sentences: list[str]) -> bool:
    """An answer that ends by offering more help has answered."""
    offers = ("anything else", "would you like me to", "want me to", "shall i")
    return len(sentences) > 1 and any(offer in sentences[-1].lower() for offer in offers)
