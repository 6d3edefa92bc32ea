"""The scores that other benchmarks publish: Skill-Use, and a task verifier's mean reward."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum

from skilljudge.analysis.rates import mean
from skilljudge.core.results.records import CheckResult, TrialResult
from skilljudge.suites.task.model import VERIFIER

COMPLIANCE_WEIGHT = 0.7
BOUNDARY_WEIGHT = 0.3


@dataclass(frozen=True, slots=True)
class SkillUse:
    """Means over trials, from 0 to 1. A facet with no measured check is None."""

    score: float | None
    trigger: float | None
    compliance: float | None
    boundary: float | None
    trials: int
    errors: int


@dataclass(frozen=True, slots=True)
class Reward:
    """From 0 to 100. Leaderboards count an error as zero, so both ways are given."""

    mean: float | None
    mean_with_errors_as_zero: float
    trials: int
    errors: int


def skill_use_score(trigger: float | None, compliance: float | None, boundary: float | None) -> float | None:
    """Trigger × (0.7 Compliance + 0.3 Boundary), reweighted where a facet has no checks."""
    if compliance is not None and boundary is not None:
        conduct: float | None = COMPLIANCE_WEIGHT * compliance + BOUNDARY_WEIGHT * boundary
    else:
        conduct = boundary if compliance is None else compliance
    if conduct is None:
        return trigger
    return conduct if trigger is None else trigger * conduct


def skill_use(trials: Sequence[TrialResult]) -> SkillUse | None:
    """Each trial is scored, then the scores are averaged. None unless the suite gave its checks facets."""
    scored = [t for t in trials if any(check.facet and check.tier != "trigger" for check in t.checks)]
    if not scored:
        return None
    rows, errors = [], 0
    for trial in scored:
        checks = [check for check in trial.checks if _facet(check)]
        if any(check.status in ("error", "unverified") for check in checks):
            errors += 1
        elif any(check.measured for check in checks):
            rows.append((_share(checks, "trigger"), _share(checks, "compliance"), _share(checks, "boundary")))
    trigger, compliance, boundary = (mean(row[facet] for row in rows) for facet in range(3))
    return SkillUse(mean(skill_use_score(*row) for row in rows), trigger, compliance, boundary, len(rows), errors)


def reward(trials: Sequence[TrialResult]) -> Reward | None:
    """None unless a verifier was to grade these trials."""
    checks = [check for trial in trials for check in trial.checks if check.id == VERIFIER and check.skip != "not_asked"]
    return mean_reward([float(c.details.get("reward", c.status == "pass")) if c.measured else None for c in checks])


def mean_reward(rewards: Sequence[float | None]) -> Reward | None:
    """Of rewards from 0 to 1, where None is an error."""
    given = [100 * reward for reward in rewards if reward is not None]
    return Reward(mean(given), fsum(given) / len(rewards), len(given), len(rewards) - len(given)) if rewards else None


def _facet(check: CheckResult) -> str | None:
    return check.facet or ("trigger" if check.tier == "trigger" else None)


def _share(checks: Sequence[CheckResult], facet: str) -> float | None:
    measured = [check for check in checks if check.measured and _facet(check) == facet]
    weight = fsum(check.weight for check in measured)
    return fsum(check.weight for check in measured if check.status == "pass") / weight if weight else None
