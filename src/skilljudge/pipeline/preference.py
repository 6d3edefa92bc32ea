"""The flow of `run --prefer`: once the trials are done, a judge compares the arms' work in pairs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skilljudge.core.concurrency import for_each
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.results.records import SKILLED, Preference, TrialResult
from skilljudge.judge.base import View
from skilljudge.judge.kinds import kind_of
from skilljudge.judge.panel import judge_readiness
from skilljudge.judge.preference import Choice, Comparer, blind_view
from skilljudge.llm.base import total_usage
from skilljudge.pipeline.plan import Plan, Series
from skilljudge.pipeline.run import judge_requests
from skilljudge.pipeline.runner import Runner
from skilljudge.sandbox.redact import config_secrets
from skilljudge.transcripts.extract.arrivals import with_known_skills
from skilljudge.transcripts.extract.extraction import read_facts

PAIRS = 2  # for each scenario, agent and arm
Pair = tuple[Series, TrialResult, TrialResult]


def with_preferences(plan: Plan) -> Plan:
    config = plan.config
    models = [judge for judge in config.judge if judge != "none" and kind_of(judge).varies]
    if not models:
        raise InputError("--prefer needs a model to compare the work. Name one with --judge, such as --judge claude.")
    if len(plan.arms) < 2:
        raise InputError("--prefer compares two arms. Add --against, --variant or --baseline.")
    if not (judge := judge_readiness(models[0], config)).ready:
        raise InputError(str(judge))
    compared = [series for series in plan.series if series.arm.name != SKILLED and not _is_only_triggers(series)]

    async def schedule(runner: Runner) -> None:
        await _Preferring(plan, runner).ask_all([pair for series in compared for pair in _pairs(series, runner)])

    return replace(plan, schedule=schedule, further_judge_calls=2 * min(PAIRS, plan.trials) * len(compared))


def _is_only_triggers(series: Series) -> bool:
    """Such a trial is stopped before it has done its work."""
    return all(check.tier == "trigger" for check in series.scenario.checks)


def _pairs(series: Series, runner: Runner) -> Iterator[Pair]:
    whole = [trial for trial in runner.trials_of(series) if trial.sound and not trial.stopped_early]
    whole.sort(key=lambda trial: trial.trial)
    ours = [trial for trial in whole if trial.arm == SKILLED][:PAIRS]
    theirs = [trial for trial in whole if trial.arm == series.arm.name]
    return ((series, new, old) for new, old in zip(ours, theirs, strict=False))


class _Preferring:
    def __init__(self, plan: Plan, runner: Runner) -> None:
        self._plan, self._runner, self._run = plan, runner, runner.run
        self._found: list[Preference] = []

    async def ask_all(self, pairs: list[Pair]) -> None:
        at_once = 1 if self._plan.config.max_cost else judge_requests(self._plan.config)
        try:
            await for_each(pairs, self._ask, at_once)
        except FatalError as error:
            self._run.stops.append(str(error))
        finally:
            in_order = sorted(self._found, key=lambda one: (one.arm, one.scenario, one.agent, one.trial))
            self._run.describe(preferences=tuple(in_order))

    async def _ask(self, pair: Pair) -> None:
        series, new, old = pair
        budget, comparer = self._runner.budget, self._run.panel.comparer
        assert isinstance(comparer, Comparer)
        if self._run.grading.judge_failure or not budget.has_money():
            self._run.stops += filter(None, [budget.refusal])
            return
        comparer = replace(comparer, bill=[])
        try:
            choice = await comparer.compare(self._view(series, new), self._view(series, old))
        except InputError as error:
            choice = Choice("error", str(error))
        usage = total_usage(comparer.bill)
        budget.charge(usage)
        self._found.append(
            Preference(
                arm=old.arm,
                scenario=series.scenario.id,
                agent=new.agent,
                trial=new.trial,
                verdict=choice.verdict,
                reason=choice.reason,
                evidence=dict(zip((new.arm, old.arm), choice.evidence, strict=False)),
                judge=comparer.name,
                usage=usage,
            )
        )

    def _view(self, series: Series, trial: TrialResult) -> View:
        """Neither version's text is shown."""
        scenario, selection = series.scenario, self._plan.selection
        skills = (*selection.skills_of(scenario), *series.arm.skills)
        facts = with_known_skills(read_facts(Path(trial.transcript or "")), skills, scenario.query)
        names = [*selection.skill_names, *scenario.skills, *(name for skill in skills for name in skill.names)]
        return blind_view(scenario.query, facts, names).masked(config_secrets(self._plan.config, scenario))
