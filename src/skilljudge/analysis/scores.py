"""Measures beside the pass rate: triggers, tool use, Skill-Use and mean reward."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from skilljudge.analysis.rates import Interval, Tally, mean
from skilljudge.core.facts import same_skill
from skilljudge.core.results.records import CheckResult, ScenarioInfo, TrialResult, trial_outcome

COMPLIANCE_WEIGHT = 0.7
BOUNDARY_WEIGHT = 0.3
_FACETS = ("trigger", "compliance", "boundary")


@dataclass(frozen=True, slots=True)
class Mixup:
    """A skill that loaded in place of the expected one, or where none was expected."""

    expected: str | None
    loaded: str
    trials: int


@dataclass(frozen=True, slots=True)
class Triggers:
    """Counted for each skill in each skilled trial."""

    precision: Tally  # of the loads, those that were expected
    recall: Tally  # of the expected loads, those that happened
    mixups: tuple[Mixup, ...]


def expected_loads(trial: TrialResult, scenario: ScenarioInfo) -> dict[str, str]:
    """For each skill that the scenario expects, the status of its trigger check: t1 for the first, and so on."""
    statuses = {check.id: check.status for check in trial.checks if check.tier == "trigger"}
    return {skill: statuses.get(f"t{number}", "skipped") for number, skill in enumerate(scenario.skills, 1)}


def triggers(
    skilled: Sequence[TrialResult], scenarios: Mapping[str, ScenarioInfo], suite_skills: Sequence[str]
) -> Triggers | None:
    """None if no trial had a trigger check. Where the suite's skills are known, others do not lower the precision."""
    loads: list[str] = []
    expected: list[str] = []
    mixups: Counter[tuple[str | None, str]] = Counter()
    for trial in skilled:
        if (scenario := scenarios.get(trial.scenario or "")) is None:
            continue
        statuses = expected_loads(trial, scenario)
        expected += statuses.values()
        if not any(check.tier == "trigger" and check.measured for check in trial.checks):
            continue
        loads += [status for status in statuses.values() if status == "pass"]
        others = [name for name in trial.skills_loaded if not any(same_skill(name, skill) for skill in statuses)]
        # A check that passed although its skill is not among the loaded found it under its other name.
        renamed = list(statuses.values()).count("pass") - (len(trial.skills_loaded) - len(others))
        for name in others[max(0, renamed) :]:
            mixups.update((skill, name) for skill, status in statuses.items() if status == "fail")
            if not suite_skills or any(same_skill(name, skill) for skill in suite_skills):
                loads.append("fail")
                if not scenario.skills:
                    mixups[None, name] += 1
    precision, recall = Tally.of(loads), Tally.of(expected)
    if not precision.total and not recall.total:
        return None
    return Triggers(precision, recall, tuple(Mixup(*pair, count) for pair, count in mixups.most_common()))


@dataclass(frozen=True)
class ToolUse:
    """Each counts the trials that were asked it. A trial passes only if all of its checks of that kind do."""

    right_skill: Tally
    valid_arguments: Tally
    expected_arguments: Tally
    abstained: Tally
    chains: Tally


def tool_use(trials: Sequence[TrialResult]) -> ToolUse | None:
    """None unless a trial was offered bundles and had a check on them."""

    def tally(counts: Callable[[CheckResult], bool]) -> Tally:
        asked = ([check for check in trial.checks if check.outcome != "skipped" and counts(check)] for trial in trials)
        return Tally.of(trial_outcome(checks) for checks in asked if checks)

    found = (
        tally(lambda check: _is_choice(check) and not check.forbids),
        tally(lambda check: check.id.startswith("schema:")),
        tally(lambda check: check.id.startswith("arguments:")),
        tally(lambda check: _is_choice(check) and check.forbids),
        tally(lambda check: check.id.startswith("chain:")),
    )
    return ToolUse(*found) if any(part.total for part in found) else None


def _is_choice(check: CheckResult) -> bool:
    """Of a scenario's own trigger checks, only those about bundles have a facet."""
    return check.facet == "trigger" and re.fullmatch(r"t\d+", check.id) is not None


@dataclass(frozen=True, slots=True)
class SkillUse:
    """Means over trials, from 0 to 1. A facet with no graded check is None. An open check counts as failed."""

    score: float | None
    trigger: float | None
    compliance: float | None
    boundary: float | None
    trials: int
    errors: int
    range: Interval | None  # of the score, up to every open check passing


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
    at_worst, at_best, errors = [], [], 0
    for trial in scored:
        checks = [check for check in trial.checks if _facet(check) and check.outcome != "skipped"]
        if any(check.status == "error" for check in checks):
            errors += 1
        elif checks:
            at_worst.append([_share(checks, facet, {"pass"}) for facet in _FACETS])
            at_best.append([_share(checks, facet, {"pass", "unverified"}) for facet in _FACETS])
    trigger, compliance, boundary = (mean(row[facet] for row in at_worst) for facet in range(3))
    low, high = (mean(skill_use_score(*row) for row in rows) for rows in (at_worst, at_best))
    possible = None if low is None or high is None else Interval(low, high)
    return SkillUse(low, trigger, compliance, boundary, len(at_worst), errors, possible)


def reward(trials: Sequence[TrialResult]) -> Reward | None:
    """None unless a check of these trials was to give a reward."""
    return mean_reward([_reward_of(check) for trial in trials for check in trial.checks if check.carries_reward])


def _reward_of(check: CheckResult) -> float | None:
    if not check.measured:
        return None
    return float(check.details.get("reward", check.status == "pass"))


def mean_reward(rewards: Sequence[float | None]) -> Reward | None:
    """Of rewards from 0 to 1, where None is an error."""
    if not rewards:
        return None
    given = [100 * reward for reward in rewards if reward is not None]
    return Reward(mean(given), fsum(given) / len(rewards), len(given), len(rewards) - len(given))


def _facet(check: CheckResult) -> str | None:
    return check.facet or ("trigger" if check.tier == "trigger" else None)


def _share(checks: Sequence[CheckResult], facet: str, passing: set[str]) -> float | None:
    own = [check for check in checks if _facet(check) == facet]
    weight = fsum(check.weight for check in own)
    return fsum(check.weight for check in own if check.outcome in passing) / weight if weight else None
