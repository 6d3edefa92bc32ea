"""Whether a scenario measures anything (do runs without the skill fail it?), and when enough trials have been run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skilljudge.core.results.records import (
    BASELINE,
    PARTLY_GRADED,
    CheckResult,
    TrialOutcome,
    TrialResult,
    TrialStatus,
    trial_outcome,
)

LEAD = 3

Verdict = Literal["discriminates", "saturated", "undecided", "exempt"]


@dataclass(frozen=True)
class BaselineVerdict:
    verdict: Verdict
    failed: int = 0
    passed: int = 0
    errors: int = 0
    provisional: bool = False
    reason: str = ""
    partial: int = 0  # trials that failed nothing but had a check skipped, so they count neither way
    broken: bool = False  # undecided, and errors or open checks are the cause
    open: int = 0  # partly graded trials


def fair_checks(trial: TrialResult) -> list[CheckResult]:
    """The checks that a run without the skill could pass."""
    return [check for check in trial.checks if not check.skilled_only]


def fair_status(trial: TrialResult) -> TrialOutcome:
    """The outcome on which an arm is compared with the baseline."""
    return trial_outcome(fair_checks(trial))


def counted_status(trial: TrialResult) -> TrialOutcome | Literal["partial"]:
    """How a baseline trial counts. A pass needs every check measured: one left out might have failed."""
    checks = fair_checks(trial)
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    if not checks or "error" in statuses:
        return "error"
    if any(check.open for check in checks):
        return PARTLY_GRADED
    whole = all(check.measured or check.skip == "not_applicable" for check in checks)
    return "pass" if whole and "pass" in statuses else "partial"


def baseline_verdict(trials: Sequence[TrialResult], asked: int | None, exempt: bool = False) -> BaselineVerdict:
    """The verdict on one agent's baseline trials of one scenario, of which `asked` were asked for."""
    if exempt:
        return BaselineVerdict("exempt", reason="a negative control, or all of its checks need the skill")
    statuses = [counted_status(trial) for trial in trials]
    failed, passed, errors, partial = (statuses.count(status) for status in ("fail", "pass", "error", "partial"))
    open = statuses.count(PARTLY_GRADED)
    planned = max(asked or 0, len(trials), 1)
    needed, missing = min(LEAD, planned), planned - len(trials)
    extras = {"broke": errors, "partly graded": open, "had a check skipped": partial, "did not run": missing}
    reason = f"without the skill, {failed} failed and {passed} passed"
    reason += "".join(f"; {count} {what}" for what, count in extras.items() if count)
    lead = failed - passed
    sure_lead = abs(lead) - open  # were every partly graded trial to go the other way
    if sure_lead < needed:
        broken = abs(lead) + errors + missing + open >= needed
        return BaselineVerdict("undecided", failed, passed, errors, False, reason, partial, broken, open)

    screened = sum(_rests_on_screening(trial) for trial in trials if counted_status(trial) == _side(lead))
    doubts = {
        f"fewer than {LEAD} trials": needed < LEAD,
        "it rests on a screening judge": sure_lead - screened < needed,
    }
    if why := " and ".join(doubt for doubt, holds in doubts.items() if holds):
        reason += f" (provisional: {why})"
    verdict: Verdict = "discriminates" if lead > 0 else "saturated"
    return BaselineVerdict(verdict, failed, passed, errors, bool(why), reason, partial, open=open)


def _side(lead: int) -> TrialStatus:
    return "fail" if lead > 0 else "pass"


def _rests_on_screening(trial: TrialResult) -> bool:
    checks = fair_checks(trial)
    if failures := [check for check in checks if check.status == "fail"]:
        return all(check.screening for check in failures)
    return any(check.screening for check in checks)


def settled(passes: int, failures: int, open: int = 0) -> bool:
    """Whether passes or failures lead by three, however the partly graded trials come out. Errors count as neither."""
    return abs(passes - failures) - open >= LEAD


def trials_to_settle(trials: Sequence[TrialResult]) -> int:
    """The fewest further trials that could settle one arm of a scenario. 0 also where the last few decided nothing."""
    outcomes = [counted_status(trial) if trial.arm == BASELINE else trial.outcome for trial in trials]
    passes, failures, open = outcomes.count("pass"), outcomes.count("fail"), outcomes.count(PARTLY_GRADED)
    nothing_counts = len(outcomes) >= LEAD and not {"pass", "fail"} & set(outcomes[-LEAD:])
    if settled(passes, failures, open) or nothing_counts:
        return 0
    # No more than three at a time, so that a judge which decides nothing is found out early.
    return min(LEAD, LEAD + open - abs(passes - failures))
