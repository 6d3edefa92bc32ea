"""One scenario as one agent did it: both arms, each check, and the diagnoses."""

from collections.abc import Sequence
from dataclasses import dataclass

from skilljudge.analysis.baseline import BaselineVerdict, Verdict, baseline_verdict, fair_status
from skilljudge.analysis.diagnosis import PARTLY_GRADED, Diagnosis, diagnose, never_loaded
from skilljudge.analysis.rates import Tally
from skilljudge.analysis.triggers import expected_loads
from skilljudge.core.config import Tier
from skilljudge.core.results.records import CheckResult, ScenarioInfo, TrialResult


@dataclass(frozen=True, slots=True)
class CheckSummary:
    """One check across a scenario's trials."""

    id: str
    tier: Tier
    text: str
    skilled_only: bool
    skilled: Tally
    baseline: Tally
    diagnosis: Diagnosis | None


@dataclass(frozen=True, slots=True)
class ScenarioResult:
    agent: str
    baseline: Verdict | None
    baseline_provisional: bool
    baseline_broken: bool  # undecided, and errors are the cause
    baseline_reason: str
    diagnosis: Diagnosis | None
    trials: Tally  # the skilled arm, by all its checks
    loads: Tally  # skilled trials in which the expected skills loaded
    with_skills: Tally  # each arm without its skilled-only checks: what a lift and a diagnosis rest on
    without_skills: Tally
    checks: tuple[CheckSummary, ...]


def summarize_scenario(
    scenario: ScenarioInfo, agent: str, trials: Sequence[TrialResult], asked: int | None, has_baseline_arm: bool
) -> ScenarioResult:
    skilled = [trial for trial in trials if trial.arm == "skilled"]
    baseline = [trial for trial in trials if trial.arm == "baseline"]
    verdict: BaselineVerdict | None = None
    if baseline or (scenario.exempt and has_baseline_arm):
        verdict = baseline_verdict(baseline, asked, scenario.exempt)
    exempt = scenario.exempt or (verdict is not None and verdict.verdict == "exempt")
    with_skills, without_skills = (Tally.of(() if exempt else map(fair_status, arm)) for arm in (skilled, baseline))
    loads = Tally.of(_load_status(trial, scenario) for trial in skilled)
    unloaded = never_loaded(loads)
    checks = _summarize_checks(trials, unloaded, exempt)
    screening = any(check.screening and not check.skilled_only for trial in trials for check in trial.checks)
    diagnosis = unloaded or diagnose(with_skills, without_skills, screening)
    if diagnosis and diagnosis.kind == "saturated" and verdict and verdict.partial and verdict.verdict != "saturated":
        diagnosis = PARTLY_GRADED
    return ScenarioResult(
        agent=agent,
        baseline=verdict.verdict if verdict else None,
        baseline_provisional=bool(verdict and verdict.provisional),
        baseline_broken=bool(verdict and verdict.broken),
        baseline_reason=verdict.reason if verdict else "",
        diagnosis=diagnosis,
        trials=Tally.of(trial.status for trial in skilled),
        loads=loads,
        with_skills=with_skills,
        without_skills=without_skills,
        checks=checks,
    )


def _load_status(trial: TrialResult, scenario: ScenarioInfo) -> str:
    statuses = expected_loads(trial, scenario).values()
    return next((status for status in ("fail", "error", "pass") if status in statuses), "skipped")


def _summarize_checks(
    trials: Sequence[TrialResult], unloaded: Diagnosis | None, exempt: bool
) -> tuple[CheckSummary, ...]:
    # By text too, since an id that was given to another assertion between two gradings is another check.
    rows: dict[tuple[str, str], tuple[CheckResult, list[str], list[str]]] = {}
    screened = set()
    for trial in trials:
        is_skilled = trial.arm == "skilled"
        for check in trial.checks:
            key = check.id, check.text
            if (row := rows.get(key)) is None:
                row = rows[key] = check, [], []
            (row[1] if is_skilled else row[2]).append(check.status)
            if check.screening:
                screened.add(key)
    summaries = []
    for key, (check, *statuses) in rows.items():
        skilled, baseline = map(Tally.of, statuses)
        comparable = not (exempt or check.skilled_only)
        diagnosis = diagnose(skilled, baseline, key in screened) if comparable else None
        if unloaded and skilled.failed:
            diagnosis = unloaded
        summaries.append(
            CheckSummary(check.id, check.tier, check.text, check.skilled_only, skilled, baseline, diagnosis)
        )
    return tuple(summaries)
