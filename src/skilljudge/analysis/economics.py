"""What trials consumed. What a transcript does not state stays unknown, and is never counted as zero."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, fsum
from statistics import median

from skilljudge.analysis.rates import mean
from skilljudge.core.events import Usage
from skilljudge.core.results.records import TrialResult, arm_order


@dataclass(frozen=True, slots=True)
class Cost:
    """A sum of dollars, of which a part may be unknown."""

    usd: float | None  # None unless every part is known
    known_usd: float | None
    unpriced: int  # trials whose cost is unknown


@dataclass(frozen=True, slots=True)
class Economics:
    """One model of one agent in one arm. Means are for a trial that ran to its end; sums take in every trial."""

    model: str | None
    arm: str
    trials: int
    reused: int  # recorded earlier, so not paid for in this run
    mean_input_tokens: float | None
    mean_cached_tokens: float | None
    mean_output_tokens: float | None
    mean_seconds: float | None
    mean_seconds_to_first_call: float | None
    retries: int | None
    cost: Cost
    usd_per_pass: float | None


def cost_of(usages: Sequence[Usage]) -> Cost:
    known = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    total = fsum(known) if known else None
    unpriced = len(usages) - len(known)
    return Cost(None if unpriced else total, total, unpriced)


def judging_cost(trials: Sequence[TrialResult], further: Sequence[Usage] = ()) -> Cost | None:
    """What the judges were paid in this run. None if no trial sent them anything."""
    nothing = Usage()
    usages = [usage for usage in (*(trial.judge_usage for trial in trials), *further) if usage != nothing]
    return cost_of(usages) if usages else None


def user_cost(trials: Sequence[TrialResult]) -> Cost | None:
    """What the model that played the user was paid in this run. None if it played in no trial."""
    usages = [trial.user_usage for trial in trials if not trial.reused and trial.user_usage != Usage()]
    return cost_of(usages) if usages else None


def by_model(trials: Sequence[TrialResult]) -> dict[str | None, list[TrialResult]]:
    """One agent's trials. One that broke before naming its model goes with the rest, where they all name the same."""
    named = {trial.model for trial in trials if trial.model}
    usual = named.pop() if len(named) == 1 else None
    groups: dict[str | None, list[TrialResult]] = {}
    for trial in trials:
        groups.setdefault(trial.model or usual, []).append(trial)
    return groups


def economics(trials: Sequence[TrialResult]) -> list[Economics]:
    """A row for each model and arm among one agent's trials."""
    rows = []
    for model, group in by_model(trials).items():
        for arm in sorted({trial.arm for trial in group}, key=arm_order):
            rows.append(_row(model, arm, [trial for trial in group if trial.arm == arm]))
    return rows


def _row(model: str | None, arm: str, trials: Sequence[TrialResult]) -> Economics:
    whole = [trial for trial in trials if trial.ending not in ("error", "interrupted")]
    retries = [trial.retries for trial in trials if trial.retries is not None]
    cost = cost_of([trial.usage for trial in trials])
    passes = sum(trial.outcome == "pass" for trial in trials)
    usd_per_pass = None
    if cost.usd is not None and passes and not any(trial.partly_graded for trial in trials):
        usd_per_pass = cost.usd / passes
    return Economics(
        model=model,
        arm=arm,
        trials=len(trials),
        reused=sum(trial.reused for trial in trials),
        mean_input_tokens=mean(trial.usage.input_tokens for trial in whole),
        mean_cached_tokens=mean(trial.usage.cached_tokens for trial in whole),
        mean_output_tokens=mean(trial.usage.output_tokens for trial in whole),
        mean_seconds=mean(trial.seconds for trial in whole),
        mean_seconds_to_first_call=mean(trial.seconds_to_first_call for trial in whole),
        retries=sum(retries) if retries else None,
        cost=cost,
        usd_per_pass=usd_per_pass,
    )


@dataclass(frozen=True, slots=True)
class Latency:
    cases: int
    median_seconds: float
    p95_seconds: float  # by nearest rank, so it is a time that was measured


def latency(trials: Iterable[TrialResult]) -> Latency | None:
    """Over the cases that passed or failed."""
    times = sorted(trial.seconds for trial in trials if trial.status != "error" and trial.seconds is not None)
    if not times:
        return None
    return Latency(len(times), median(times), times[ceil(len(times) * 95 / 100) - 1])
