"""Whether the right skills loaded, and which loaded in their place."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skilljudge.analysis.rates import Tally
from skilljudge.core.facts import same_skill
from skilljudge.core.results.records import ScenarioInfo, TrialResult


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
