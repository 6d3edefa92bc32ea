"""What a plan is likely to cost in dollars and minutes, going by earlier trials."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from skilljudge.core.config import STATE_FOLDER
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import BASELINE, TrialResult
from skilljudge.core.results.run_folder import INFO_NAME, RunFolder, find_run, read_record
from skilljudge.llm.base import total_usage
from skilljudge.pipeline.baselines import record_folder
from skilljudge.pipeline.executor import LocalExecutor
from skilljudge.pipeline.plan import Plan, Series
from skilljudge.pipeline.store import is_of_launch, launch_key

_MOST_RUNS, _ENOUGH_TRIALS = 20, 2000  # of the latest


def carrying_on(plan: Plan, retry_errors: bool) -> Plan:
    """The plan, knowing which of its trials an earlier command left in the run folder."""
    config = plan.config
    if not (config.out and (config.out / INFO_NAME).is_file()):
        return plan
    folder = RunFolder.open(config.out)
    earlier = {trial.key: trial for trial in folder.trials()}

    def is_held(series: Series, number: int) -> bool:
        trial = plan.trial(series, number)
        key = trial.agent.key_of(trial)
        if not trial.agent.reusable or (retry_errors and key in earlier and not earlier[key].sound):
            return False
        launch = launch_key(config, series.scenario, series.agent, series.arm)
        return is_of_launch(folder.path / "transcripts" / key, earlier.get(key), launch)

    held = [frozenset(number for number in plan.numbers(one) if is_held(one, number)) for one in plan.series]
    return replace(
        plan, series=tuple(replace(one, held=numbers) for one, numbers in zip(plan.series, held, strict=True))
    )


def estimate(plan: Plan) -> dict[str, Any]:
    """Of the trials that are sure to be launched. A figure is None unless it is known for them all."""
    config, launching = plan.config, [series for series in plan.series if plan.launches(series)]
    earlier: dict[str, list[TrialResult]] = defaultdict(list)
    for trial in _earlier_trials(plan):
        options = config.agents.get(trial.agent.partition(":")[0])
        if trial.sound and not trial.reused and trial.scripted == bool(options and options.scripted):
            earlier[trial.agent].append(trial)

    def total(value_of: Callable[[TrialResult], float | None]) -> float | None:
        means = [_mean(series, earlier[str(series.agent)], value_of) for series in launching]
        if None in means:
            return None
        return sum((mean or 0) * plan.launches(series) for mean, series in zip(means, launching, strict=True))

    seconds = total(lambda trial: trial.seconds)
    at_once = min(config.jobs or LocalExecutor.capacity, sum(map(plan.launches, launching))) or 1
    return {
        "cost_usd": total(_launch_cost),
        "judge_cost_usd": total(lambda trial: _judging_cost(trial, config.judge)),
        "minutes": None if seconds is None else seconds / at_once / 60,
        "at_once": at_once,
        "from_trials": sum(len(earlier[agent]) for agent in {str(series.agent) for series in launching}),
    }


def _mean(
    series: Series, trials: Sequence[TrialResult], value_of: Callable[[TrialResult], float | None]
) -> float | None:
    """Of the most alike trials that have a figure: in this arm, else of this scenario, else any of this agent's."""
    own = [trial for trial in trials if trial.scenario == series.scenario.id]
    in_arm = [trial for trial in own if (trial.arm == BASELINE) == (series.arm.name == BASELINE)]
    for alike in (in_arm, own, trials):
        if values := [value for value in map(value_of, alike) if value is not None]:
            return fmean(values)
    return None


def _launch_cost(trial: TrialResult) -> float | None:
    return total_usage([trial.usage, trial.user_usage]).cost_usd if trial.usage.cost_usd is not None else None


def _judging_cost(trial: TrialResult, judges: Sequence[str]) -> float | None:
    """A cached verdict cost nothing, and so says nothing of a new one."""
    is_by_them = any(check.judge in judges for check in trial.checks)
    return trial.judge_usage.cost_usd or None if is_by_them else None


def _earlier_trials(plan: Plan) -> Iterator[TrialResult]:
    config, count = plan.config, 0
    folders = sorted(file.parent for file in (config.root / STATE_FOLDER / "runs").glob(f"*/{INFO_NAME}"))
    with suppress(InputError):
        folders.append(find_run(config, None).path)  # it may lie elsewhere
    for folder in list(dict.fromkeys(reversed(folders)))[:_MOST_RUNS]:
        with suppress(InputError):
            trials = RunFolder.open(folder).trials() if count < _ENOUGH_TRIALS else []
            count += len(trials)
            yield from trials
    for scenario, agent in {(series.scenario.id, str(series.agent)) for series in plan.series} if not count else ():
        with suppress(InputError):
            if record := read_record(record_folder(config, scenario, agent)):
                yield from record.trials
