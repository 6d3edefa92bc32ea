"""The runner: each trial of a plan from start to result, buying nothing that the store already holds."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Trial
from skilljudge.analysis.baseline import trials_to_settle
from skilljudge.analysis.changes import compare
from skilljudge.core.concurrency import for_each, together
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import metadata_path, read_metadata, write_metadata
from skilljudge.core.results.records import BASELINE, NEEDS_WORKSPACE, SKILLED, ArmInfo, Outcome, TrialResult
from skilljudge.core.results.run_folder import BaselineRecord, content_digest
from skilljudge.pipeline.baselines import store_baseline
from skilljudge.pipeline.budget import Budget
from skilljudge.pipeline.dependencies import assertions_digest, launch_inputs
from skilljudge.pipeline.executor import Launch
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grading import Entry
from skilljudge.pipeline.plan import Plan, Series, check_readiness
from skilljudge.pipeline.run import Run, judge_requests, open_run
from skilljudge.pipeline.store import LaunchKey

log = logging.getLogger(__name__)


async def run_plan(plan: Plan, retry_errors: bool = False, budget: Budget | None = None, **info: Any) -> Finished:
    """`budget` is that of a command which spends on more than this run. `info` is what else its record is to say."""
    check_readiness(plan)
    info |= {
        "command": plan.command,
        "arms": tuple(ArmInfo.model_validate(arm, from_attributes=True) for arm in plan.arms),
        "comparisons": plan.comparisons,
        "baseline_trials": plan.trials if plan.has_baseline else None,
    }
    async with open_run(plan.selection, retry_errors, **info) as run:
        runner = Runner(plan, run, retry_errors, budget)
        trials = sum(len(plan.numbers(series)) for series in plan.series) + len(plan.problems)
        finished = await run.carry_out(runner.run_all(), trials)
    finished.baseline_pages = sorted(runner.baseline_pages)
    return finished


class Runner:
    def __init__(self, plan: Plan, run: Run, retry_errors: bool, budget: Budget | None = None) -> None:
        self._plan, self.run, self._retry_errors = plan, run, retry_errors
        self._config, self._store, self._grading = run.config, run.store, run.grading
        self.jobs = self._config.jobs or run.executor.capacity
        self._free_jobs = asyncio.Semaphore(self.jobs)
        self.budget = budget or Budget(self._config.max_cost)
        self._stopped_agents: set[str] = set()
        self._trials: dict[tuple[str, str], list[TrialResult]] = defaultdict(list)  # by scenario and agent
        self.baseline_pages: set[Path] = set()
        self._awaiting_recordings: list[tuple[Series, list[TrialResult]]] = []  # baselines

    async def run_all(self) -> None:
        plan = self._plan
        for scenario, problem in plan.problems:
            key = f"unusable:{scenario.id if scenario else problem}"
            entry = Entry(key, scenario, plan.arms[0].name, str(plan.agents[0]))
            self.run.add(self._grading.unmeasured(entry, Outcome.broke("input", str(problem))))
        groups = [list(arms) for _, arms in groupby(plan.series, lambda series: (series.scenario.id, series.agent))]
        at_once = self.jobs + judge_requests(self._config)
        await for_each(groups, self._run_arms, at_once)
        if plan.versions:  # only now, so that a budget goes first to looking at every scenario
            await for_each(groups, self._settle_comparison, at_once)
        if plan.schedule:
            await plan.schedule(self)
        for series, trials in self._awaiting_recordings:
            self._record_baseline(series, trials)

    def trials_of(self, series: Series) -> list[TrialResult]:
        """Those of its scenario and agent so far, in every arm."""
        return self._trials[series.scenario.id, str(series.agent)]

    async def _settle_comparison(self, arms: Sequence[Series]) -> None:
        comparisons = self._plan.comparisons

        def is_in_doubt(series: Series) -> bool:
            return any(one.wants_trials for one in compare(self.trials_of(series), series.arm.name, comparisons))

        await self.settle(arms[0], [one for one in arms if one.arm.name in self._plan.versions], is_in_doubt)

    async def settle(self, skilled: Series, versions: Sequence[Series], is_in_doubt: Callable[[Series], bool]) -> None:
        """Add a trial to the skilled arm and to each version that it may differ from, until none is in doubt."""
        first, most = self._plan.trials, self._plan.most_trials or 0
        while True:
            counts = Counter(trial.arm for trial in self.trials_of(skilled))
            in_doubt = [one for one in versions if counts[one.arm.name] < first or is_in_doubt(one)]
            fewest = min(counts[series.arm.name] for series in (skilled, *in_doubt))
            if not in_doubt or fewest >= max(first, most):
                return
            behind = [series for series in (skilled, *in_doubt) if counts[series.arm.name] == fewest]
            self.run.expect_more(len(behind))
            if not all(await together(self._run_trial(series, fewest + 1) for series in behind)):
                return

    async def _run_arms(self, arms: Sequence[Series]) -> None:
        """One scenario by one agent. Stored arms wait, as only a launch can tell which model it uses today."""
        if self._grading.as_read(arms[0].scenario).exempt:  # a model's reading may show it only now
            arms = [series for series in arms if series.arm.name != BASELINE or not self._plan.records_baselines]
        launched = await together(self._run_series(one) for one in arms if not (one.recorded or one.kept))
        models = {trial.model for trials in launched for trial in trials if trial.model and trial.sound}
        for series in arms:
            if series.kept:
                await self._run_series(series)
            if (record := series.recorded) is None:
                continue
            if record.model and models and record.model not in models:
                message = "%s: its baseline is of %s, not %s, so a new one is run."
                log.info(message, record.scenario, record.model, min(models))
                series = replace(series, recorded=None)
            await self._run_series(series)

    async def _run_series(self, series: Series) -> list[TrialResult]:
        trials: list[TrialResult] = []
        numbers = self._first_numbers(series)
        is_compared = bool(self._plan.versions) and series.arm.name != BASELINE
        while numbers:
            results = await together(self._run_trial(series, number) for number in numbers)
            done = [result for result in results if result]
            trials += done
            more = self._more_needed(trials) if len(done) == len(numbers) and not is_compared else 0
            numbers = list(range(numbers[-1] + 1, numbers[-1] + 1 + more))
            self.run.expect_more(more)
        if series.arm.name == BASELINE and self._plan.records_baselines:
            if series.scenario.tools.is_recorded(self._config):  # other trials may yet add to the recording
                self._awaiting_recordings.append((series, trials))
            else:
                self._record_baseline(series, trials)
        return trials

    def _first_numbers(self, series: Series) -> list[int]:
        """Regrading takes in every trial that the run went on to, whatever the new verdicts would have called for."""
        numbers = self._plan.numbers(series)
        if self._plan.regrades and self._config.until_settled:
            for number in range(1, self._config.max_trials + 1):
                trial = self._plan.trial(series, number)
                if (
                    number not in numbers
                    and (self.run.folder.path / "transcripts" / trial.agent.key_of(trial)).exists()
                ):
                    numbers.append(number)
                    self.run.expect_more(1)
        return numbers

    def _more_needed(self, trials: Sequence[TrialResult]) -> int:
        """The fewest further trials that could settle it, so that running them side by side wastes none."""
        if self._plan.regrades or not self._config.until_settled:
            return 0
        return max(0, min(trials_to_settle(trials), self._config.max_trials - len(trials)))

    async def _run_trial(self, series: Series, number: int) -> TrialResult | None:
        """The trial's result, recorded; or None if the run stopped before its turn."""
        trial = self._plan.trial(series, number)
        key = trial.agent.key_of(trial)
        path = self.run.folder.path / "transcripts" / key
        entry = Entry(key, trial.scenario, trial.arm.name, str(series.agent), number, path, trial.arm.skills)
        if launch := self._store.launch_of(trial):
            result = await self._reuse_or_buy(series, trial, entry, path, launch)
        else:
            result = await self._buy(trial, entry, path, None)
            metadata_path(path).unlink(missing_ok=True)  # it is never graded again, and its result says all of that
            result = result and result.model_copy(update={"transcript_digest": content_digest(path)})
        if result:
            result = self.run.add(result)
            self.trials_of(series).append(result)
        return result

    async def _reuse_or_buy(
        self, series: Series, trial: Trial, entry: Entry, path: Path, launch: LaunchKey
    ) -> TrialResult | None:
        if earlier := self._store.launched_result(entry.key, trial.scenario, launch):
            return earlier.model_copy(update=self._stamps(trial, launch) | {"transcript": str(path)})
        result = await self._reuse(series, entry, path, launch) or await self._buy(trial, entry, path, launch.digest)
        if result is None:
            return None
        holds = self._store.holds_launch(entry.key, path, launch)
        stamps = self._stamps(trial, launch) if holds else {"launch_digest": None, "inputs_digest": None}
        result = result.model_copy(update=stamps | {"transcript_digest": content_digest(path)})
        if holds and result.sound and trial.arm.name not in (SKILLED, BASELINE):
            self._store.keep_trial(trial.scenario, launch, path, result)
        return result

    def _stamps(self, trial: Trial, launch: LaunchKey) -> dict[str, str | None]:
        """By these a later command knows that a result still holds."""
        inputs = self._store.inputs_digest(trial.scenario, launch.digest)
        return {"launch_digest": launch.digest, "inputs_digest": None if self._grading.judge_failure else inputs}

    async def _reuse(self, series: Series, entry: Entry, path: Path, launch: LaunchKey) -> TrialResult | None:
        """The result of a transcript that a recorded baseline, the run folder or an earlier comparison holds."""
        record = series.recorded
        if record and (saved := next((trial for trial in record.trials if trial.trial == entry.number), None)):
            if not self._store.restore(record, saved, series.scenario, path):
                saved = await self._grading.grade(entry)
            return saved.model_copy(update={"key": entry.key, "transcript": str(path), "reused": True})
        if self._store.holds_launch(entry.key, path, launch):
            result = await self._grading.grade(entry)
        elif kept := self._restore_kept(series, path, launch):
            holds = kept.inputs_digest == self._store.inputs_digest(series.scenario, launch.digest)
            result = kept if holds and kept.outcome != "error" else await self._grading.grade(entry)
            result = result.model_copy(update={"key": entry.key, "transcript": str(path), "reused": True})
        else:
            return None
        if any(check.details.get(NEEDS_WORKSPACE) for check in result.checks):
            return None
        return None if self._retry_errors and not result.sound else result

    def _restore_kept(self, series: Series, path: Path, launch: LaunchKey) -> TrialResult | None:
        if not series.kept:
            return None
        skilled = (trial for trial in self.trials_of(series) if trial.arm == SKILLED)
        models = {trial.model for trial in skilled if trial.model and trial.sound}
        return self._store.restore_kept(series.scenario, launch, path, models)

    async def _buy(self, trial: Trial, entry: Entry, path: Path, digest: str | None) -> TrialResult | None:
        """Launch and grade it, if the budget allows."""
        if self._plan.regrades:
            self.run.stops.append("some trials have no transcript that holds. Leave out --regrade to launch them")
            return None
        async with self._job() as end_job:
            if self._is_halted(entry.agent) or not await self.budget.reserve():
                self.run.stops += filter(None, [self.budget.refusal])
                return None
            if self.budget.needs_a_whole_trial:
                trial = replace(trial, stops_at=())
            result = None
            try:
                if not self._is_halted(entry.agent):
                    launch = await self._launch(trial, entry, path, digest, end_job)
                    end_job()
                    result = await self._grade_launch(launch, entry, path)
            except InputError as error:
                result = self._grading.unmeasured(entry, Outcome.broke("input", str(error)))
            finally:
                self.budget.settle(result)
            return result

    @asynccontextmanager
    async def _job(self) -> AsyncIterator[Callable[[], None]]:
        """One of the `jobs` places for a running agent. It can be given up early, so that grading overlaps the next."""
        await self._free_jobs.acquire()
        held = True

        def end_job() -> None:
            nonlocal held
            if held:
                held = False
                self._free_jobs.release()

        try:
            yield end_job
        finally:
            end_job()

    async def _launch(
        self, trial: Trial, entry: Entry, path: Path, digest: str | None, end_job: Callable[[], None]
    ) -> Launch:
        """A rate-limited trial keeps its job while it waits, so fewer agents run until the limit lifts."""
        for retries, wait in enumerate((*self._config.rate_limit_waits, None)):
            self._store.set_aside(path)
            try:
                launch = await self.run.executor.launch(trial, digest, path, end_job)
                if retries and (metadata := read_metadata(path)):
                    write_metadata(path, metadata.model_copy(update={"retries": retries}))
                if not launch.rate_limited or wait is None or self._is_halted(entry.agent):
                    break
                log.info("%s is rate-limited. Waiting %g s before trying again.", entry.agent, wait)
                await asyncio.sleep(wait)
            except asyncio.CancelledError:
                if digest and path.exists():  # a trial that is never reused has nothing to carry on from
                    cut_short = Outcome.broke("agent", "the command was stopped before this trial was graded")
                    self.run.add(self._grading.unmeasured(entry, cut_short, "interrupted"))
                raise
        if launch.fatal or launch.rate_limited:
            self._stopped_agents.add(entry.agent)
            self.run.stops.append(launch.fatal or f"{entry.agent} is still rate-limited")
        return launch

    async def _grade_launch(self, launch: Launch, entry: Entry, path: Path) -> TrialResult:
        if launch.bad_setup:
            raise InputError(launch.bad_setup, entry.scenario.source if entry.scenario else None)
        if launch.fatal and not path.exists():
            return self._grading.unmeasured(entry, Outcome.broke("agent", launch.fatal))
        return await self._grading.grade(entry, known=launch.outcomes)

    def _is_halted(self, agent: str) -> bool:
        return agent in self._stopped_agents or self._grading.judge_failure is not None

    def _record_baseline(self, series: Series, trials: Sequence[TrialResult]) -> None:
        scenario, earlier = series.scenario, series.recorded
        sound = tuple(trial for trial in trials if trial.sound)
        criteria = self._store.criteria_digest(scenario)
        config = self._config
        if scenario.tools.is_recorded(config) and not scenario.tools.is_live(config):
            config = config.model_copy(update={"live": False})  # it is the baseline of the runs that replay this one
        inputs = launch_inputs(config, scenario, series.agent)
        date = datetime.now(UTC).replace(microsecond=0)
        if earlier and all(trial.reused for trial in sound):
            same_results = [trial.checks for trial in sound] == [trial.checks for trial in earlier.trials]
            if same_results and (earlier.criteria_digest, earlier.launch_inputs) == (criteria, inputs):
                return
            date = earlier.date
        record = BaselineRecord(
            scenario=scenario.id,
            query=scenario.query,
            agent=str(series.agent),
            model=next((trial.model for trial in sound if trial.model), None),
            judges=self.run.folder.info.judges,
            date=date,
            asked=self._plan.trials,
            launch_inputs=inputs,
            assertions_digest=assertions_digest(scenario),
            criteria_digest=criteria,
            trials=sound,
        )
        if page := store_baseline(self._config, record):
            self.baseline_pages.add(page)
        else:
            message = "%s: too few trials were measured to record this baseline. Any earlier one stands."
            log.warning(message, scenario.id)
