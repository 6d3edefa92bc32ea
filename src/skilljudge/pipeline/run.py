"""The flow of `run` and `baseline`: launch a plan's trials, and record the baselines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from skilljudge.analysis.baseline import LEAD, counted_status
from skilljudge.analysis.settling import settled
from skilljudge.core.concurrency import for_each, together
from skilljudge.core.environment import REFERENCE_AGENTS
from skilljudge.core.results.baseline_record import BaselineRecord
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import TrialResult
from skilljudge.pipeline.baseline_store import assertions_digest, store_baseline
from skilljudge.pipeline.bench import Bench, open_bench
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grading import Slot
from skilljudge.pipeline.identity import launch_inputs
from skilljudge.pipeline.launching import Launcher
from skilljudge.pipeline.plan import Plan, Series
from skilljudge.pipeline.preflight import require_judges, require_launch

log = logging.getLogger(__name__)


def check_readiness(plan: Plan) -> None:
    scenarios = list({series.scenario.id: series.scenario for series in plan.series}.values())
    launching = [s.agent for s in plan.series if not s.recorded or len(s.recorded.trials) < len(plan.numbers(s))]
    require_launch(plan.project, scenarios, list(dict.fromkeys(launching)))
    if any(agent.name not in REFERENCE_AGENTS for agent in plan.agents):
        require_judges(plan.project, scenarios)


async def run_plan(plan: Plan, retry_errors: bool = False) -> Finished:
    check_readiness(plan)
    asked = plan.trials if "baseline" in plan.arms else None
    async with open_bench(plan.project, plan.command, retry_errors, baseline_trials=asked) as bench:
        flow = _Flow(plan, bench, Launcher(bench, retry_errors))
        trials = sum(len(plan.numbers(series)) for series in plan.series) + len(plan.problems)
        run = await bench.carry_out(flow.everything(), plan.scenarios, trials)
    run.baseline_pages = sorted(flow.pages)
    return run


class _Flow:
    def __init__(self, plan: Plan, bench: Bench, launcher: Launcher) -> None:
        self._plan, self._bench, self._launcher = plan, bench, launcher
        self._config = plan.project.config
        self.pages: set[Path] = set()

    async def everything(self) -> None:
        for scenario, problem in self._plan.problems:
            key = f"unusable:{scenario.id if scenario else problem}"
            slot = Slot(key, scenario, self._plan.arms[0], str(self._plan.agents[0]))
            self._bench.recorder.add(self._bench.grading.unmeasured(slot, Outcome.broke("input", str(problem))))
        pairs = (list(arms) for _, arms in groupby(self._plan.series, lambda s: (s.scenario.id, s.agent)))
        await for_each(pairs, self._arms, self._launcher.jobs + self._bench.requests)

    async def _arms(self, arms: Sequence[Series]) -> None:
        record = arms[-1].recorded
        if len(arms) == 1 or record is None:
            await together(self._series(series) for series in arms)
            return
        # Only the skilled arm can tell which model the agent uses today.
        models = {trial.model for trial in await self._series(arms[0]) if trial.model and trial.sound}
        if record.model and models and record.model not in models:
            log.info(
                "%s: its baseline is of %s, not %s, so a new one is run.", record.scenario, record.model, min(models)
            )
            await self._series(replace(arms[-1], recorded=None))
        else:
            await self._series(arms[-1])

    async def _series(self, series: Series) -> list[TrialResult]:
        trials: list[TrialResult] = []
        numbers = self._plan.numbers(series)
        while numbers:
            results = await together(self._launcher.trial(series, number) for number in numbers)
            done = [trial for trial in results if trial]
            trials += done
            more = self._more_needed(trials) if len(done) == len(numbers) else 0
            numbers = list(range(numbers[-1] + 1, numbers[-1] + 1 + more))
            self._bench.recorder.expect_more(more)
        # A `run` without skills, as --dataset asks for, is not a baseline to keep.
        if series.arm == "baseline" and (self._plan.command == "baseline" or "skilled" in self._plan.arms):
            self._record(series, trials)
        return trials

    def _more_needed(self, trials: Sequence[TrialResult]) -> int:
        """The fewest further trials that could settle it, so that running them side by side wastes none."""
        if not self._config.until_settled:
            return 0
        statuses = [counted_status(trial) if trial.arm == "baseline" else trial.status for trial in trials]
        passes, failures = statuses.count("pass"), statuses.count("fail")
        nothing_counts = len(statuses) >= LEAD and not {"pass", "fail"} & set(statuses[-LEAD:])
        if settled(passes, failures) or nothing_counts:
            return 0
        return max(0, min(LEAD - abs(passes - failures), self._config.max_trials - len(trials)))

    def _record(self, series: Series, trials: Sequence[TrialResult]) -> None:
        scenario, earlier = series.scenario, series.recorded
        sound = tuple(trial for trial in trials if trial.sound)
        criteria = self._bench.grading.criteria_digest(scenario)
        all_reused = all(trial.reused for trial in sound)
        same_results = earlier is not None and [t.checks for t in sound] == [t.checks for t in earlier.trials]
        if earlier and all_reused and same_results and earlier.criteria_digest == criteria:
            return
        record = BaselineRecord(
            scenario=scenario.id,
            query=scenario.query,
            agent=str(series.agent),
            model=next((trial.model for trial in sound if trial.model), None),
            judges=self._bench.recorder.folder.info.judges,
            date=earlier.date if earlier and all_reused else datetime.now(UTC).replace(microsecond=0),
            asked=self._plan.trials,
            launch_inputs=launch_inputs(self._config, scenario, series.agent),
            assertions_digest=assertions_digest(scenario),
            criteria_digest=criteria,
            trials=sound,
        )
        if page := store_baseline(self._config, record):
            self.pages.add(page)
        else:
            log.warning(
                "%s: too few trials were measured to record this baseline. Any earlier one stands.", scenario.id
            )
