"""Whether the right skills loaded, and which loaded in their place."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skilljudge.analysis.rates import Tally
from skilljudge.extract.facts import same_skill
from skilljudge.results.records import ScenarioInfo, TrialResult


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
    """A status for each skill that the scenario expects. A load that could not be seen is not a miss."""
    statuses = {check.status for check in trial.checks if check.tier == "trigger"}
    if not statuses & {"pass", "fail"}:
        return dict.fromkeys(scenario.skills, "error" if statuses - {"skipped"} else "skipped")
    # Where every trigger check passed, a skill that is not among the loaded did load, under its other name.
    absent = next(status for status in ("fail", "error", "skipped", "pass") if status in statuses)
    return {
        skill: "pass" if any(same_skill(name, skill) for name in trial.skills_loaded) else absent
        for skill in scenario.skills
    }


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
        for name in trial.skills_loaded:
            if any(same_skill(name, skill) for skill in scenario.skills):
                continue
            mixups.update((skill, name) for skill, status in statuses.items() if status == "fail")
            if not suite_skills or any(same_skill(name, skill) for skill in suite_skills):
                loads.append("fail")
                if not scenario.skills:
                    mixups[None, name] += 1
    precision, recall = Tally.of(loads), Tally.of(expected)
    if not precision.total and not recall.total:
        return None
    return Triggers(precision, recall, tuple(Mixup(*pair, count) for pair, count in mixups.most_common()))
