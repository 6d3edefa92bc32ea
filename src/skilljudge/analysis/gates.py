"""What makes a build red: a pass rate under a floor, or a drop from an earlier run that is beyond noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skilljudge.analysis.rates import (
    RARE,
    Interval,
    Tally,
    chance_of_trailing,
    counted,
    difference,
    lift,
    mean,
)
from skilljudge.analysis.summary import AgentSummary, Summary, grouped
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import SKILLED, RunInfo, TrialResult, trial_outcome

SMALLEST_DROP = 0.05  # of the whole suite: with enough trials, any trifle would be beyond noise
_SUSPECT = 0.05  # the chance of 3/3 against 0/3: too likely to fail a build on, and too unlikely to pass it
_WIDE_DROP = 0.5
_MOST_TRIALS = 30  # that are worth suggesting
_ROUNDING = 1e-9

Doubt = Literal["too_few_trials", "open_checks"]
GateStatus = Literal["pass", "fail", "error"]

_DOUBTS: dict[Doubt, str] = {
    "too_few_trials": "{agent} fell {where}, but on so few trials that it is undecided.",
    "open_checks": "Open checks could hide a drop of {agent} {where}: settle them with a stronger --judge or review.",
}
_EXIT_CODES: dict[GateStatus, int] = {"fail": 1, "error": 3, "pass": 0}


@dataclass(frozen=True, slots=True)
class Gate:
    name: Literal["fail_under", "against"]
    status: GateStatus
    reason: str
    commands: tuple[str, ...] = ()  # that would settle it

    @property
    def verdict(self) -> str:
        return "undecided" if self.status == "error" else self.status


def exit_code(gates: Iterable[Gate]) -> int:
    """1 if a gate failed; else 3 if one could not be decided; else 0."""
    statuses = {gate.status for gate in gates}
    return next((code for status, code in _EXIT_CODES.items() if status in statuses), 0)


def worst(name: Literal["fail_under", "against"], findings: Iterable[tuple[GateStatus, str]]) -> Gate:
    """One gate from what was found for each agent."""
    found = list(findings)
    status = next(status for status in _EXIT_CODES if any(status == finding[0] for finding in found))
    return Gate(name, status, " ".join(reason for own, reason in found if own == status))


def doubted(gate: Gate, doubts: Iterable[str]) -> Gate:
    """The gate, which cannot pass while results are missing."""
    findings: list[tuple[GateStatus, str]] = [(gate.status, gate.reason)]
    findings += [("error", doubt) for doubt in doubts]
    return worst(gate.name, findings)


def fail_under(summary: Summary, floor: float) -> Gate:
    """Whether every agent's skilled trials pass at this rate. It is undecided while that rests on what is unknown."""
    findings = [_floor(agent, floor) for agent in summary.agents if agent.skilled]
    if not findings:
        findings.append(("error", "This run has no skilled trial, so it has no pass rate."))
    if summary.incomplete:
        findings.append(("error", f"The run stopped early: {summary.incomplete}"))
    return worst("fail_under", findings)


def _floor(agent: AgentSummary, floor: float) -> tuple[GateStatus, str]:
    tally = agent.arms[SKILLED].trials
    if tally.range is None:
        return "error", f"No trial of {agent.agent} was measured."
    if not tally.measured:
        return "error", f"Every graded trial of {agent.agent} is only partly graded."
    rate = f"{agent.agent} passed {tally.passed} of {tally.graded} trials ({100 * tally.range.low:.4g}%)"
    if tally.open:
        rate += f" with {tally.open} partly graded"
    wanted = f"the floor of {100 * floor:.4g}%"
    if tally.range.high < floor:
        return "fail", f"{rate}, under {wanted}."
    if tally.range.low < floor:
        return "error", f"{rate}, so the open checks decide whether it meets {wanted}."
    if tally.passed / tally.total < floor:
        return "error", f"{rate}, but the {tally.broken} that broke could take it under {wanted}."
    return "pass", f"{rate}, which meets {wanted}."


@dataclass(frozen=True, slots=True)
class ScenarioChange:
    id: str
    before: Tally
    after: Tally
    change: float | None  # as much as is certain. None: one of the runs graded nothing
    dropped: bool  # beyond noise, allowing for the number of scenarios
    undecided: Doubt | None  # why it may have dropped all the same


@dataclass(frozen=True, slots=True)
class Comparison:
    """One agent's skilled trials in two runs, on the scenarios and checks that both have."""

    agent: str
    earlier_agent: str
    before: float | None  # the mean of the scenarios' pass rates
    after: float | None
    before_range: Interval | None
    after_range: Interval | None
    interval: Interval | None  # of the change, with the scenario as the unit
    chance: float  # that noise alone would leave this run as far behind
    dropped: bool
    undecided: Doubt | None  # of the suite as a whole
    scenarios: tuple[ScenarioChange, ...]
    left_out: tuple[str, ...]  # in one run only, or with another query or other checks


def compare(
    info: RunInfo, trials: Sequence[TrialResult], earlier_info: RunInfo, earlier: Sequence[TrialResult]
) -> list[Comparison]:
    """Agents are paired by name. Where each run has one, they are compared whatever their names."""
    now, then = _skilled_by_agent(trials), _skilled_by_agent(earlier)
    pairs = [(name, name) for name in sorted(now) if name in then]
    if len(now) == len(then) == 1:
        pairs = [(min(now), min(then))]
    queries = {scenario.id: scenario.query for scenario in earlier_info.scenarios}
    reworded = {
        scenario.id for scenario in info.scenarios if queries.get(scenario.id, scenario.query) != scenario.query
    }
    found = [_compare(now[agent], then[earlier_agent], reworded) for agent, earlier_agent in pairs]
    if not any(comparison.scenarios for comparison in found):
        raise InputError("the two runs cannot be compared: no agent has skilled trials of the same scenario in both.")
    return found


def _skilled_by_agent(trials: Sequence[TrialResult]) -> dict[str, list[TrialResult]]:
    return grouped((trial for trial in trials if trial.arm == SKILLED and trial.scenario), lambda trial: trial.agent)


def _compare(now: Sequence[TrialResult], then: Sequence[TrialResult], reworded: set[str]) -> Comparison:
    after, before = (grouped(run, lambda trial: trial.scenario or "") for run in (now, then))
    tallies = {}
    for id in sorted(after.keys() & before.keys() - reworded):
        asked = _asked(after[id]), _asked(before[id])
        if (shared := asked[0] & asked[1]) or not all(asked):
            texts = shared or asked[0] | asked[1]
            tallies[id] = _tally(after[id], texts), _tally(before[id], texts)
    graded = [(new, old) for new, old in tallies.values() if new.graded and old.graded]
    scenarios = tuple(_change(id, new, old, len(graded)) for id, (new, old) in tallies.items())
    found = lift(graded)
    kindest = [(new.at_best, old.at_worst) for new, old in graded]
    harshest = [(new.at_worst, old.at_best) for new, old in graded]
    chance = chance_of_trailing(kindest)
    all_dropped = chance <= RARE and _fell_by(SMALLEST_DROP, kindest)
    undecided: Doubt | None = None
    if not all_dropped and _suite_is_suspect(harshest):
        undecided = "too_few_trials" if _suite_is_suspect(kindest) else "open_checks"
    return Comparison(
        agent=now[0].agent,
        earlier_agent=then[0].agent,
        before=found.baseline.rate if found else None,
        after=found.skilled.rate if found else None,
        before_range=found.baseline.range if found else None,
        after_range=found.skilled.range if found else None,
        interval=found.interval if found else None,
        chance=chance,
        dropped=all_dropped or any(scenario.dropped for scenario in scenarios),
        undecided=undecided,
        scenarios=scenarios,
        left_out=tuple(sorted((after.keys() | before.keys()) - tallies.keys())),
    )


def _asked(trials: Sequence[TrialResult]) -> set[str]:
    """Checks go by their text, since adding an assertion renumbers those after it."""
    return {
        check.text
        for trial in trials
        for check in trial.checks
        if check.outcome != "skipped" or check.skip == "not_applicable"
    }


def _tally(trials: Sequence[TrialResult], shared: set[str]) -> Tally:
    return Tally.of(trial_outcome([check for check in trial.checks if check.text in shared]) for trial in trials)


def _change(id: str, after: Tally, before: Tally, among: int) -> ScenarioChange:
    if (change := difference(after, before)) is None:
        return ScenarioChange(id, before, after, None, False, None)
    dropped = _beyond_noise(after.at_best, before.at_worst, among)
    undecided: Doubt | None = None
    if not dropped and _is_suspect(after.at_best, before.at_worst):
        undecided = "too_few_trials"
    elif not dropped and (after.open or before.open):
        harshest = after.at_worst, before.at_best
        unseen = not after.measured and change.low < 0
        if unseen or _is_suspect(*harshest) or _beyond_noise(*harshest, among):
            undecided = "open_checks"
    return ScenarioChange(id, before, after, change.nearest_zero, dropped, undecided)


def _beyond_noise(after: Tally, before: Tally, among: int) -> bool:
    return chance_of_trailing([(after, before)]) <= RARE / among


def _fell_by(least: float, pairs: Sequence[tuple[Tally, Tally]]) -> bool:
    change = mean(new.passed / new.measured - old.passed / old.measured for new, old in pairs)
    return change is not None and change <= _ROUNDING - least


def _is_suspect(after: Tally, before: Tally) -> bool:
    """A single trial that flips is not: in a suite of any size, one nearly always does."""
    collapsed = not before.failed and not after.passed and min(before.total, after.total) > 1
    unlikely = chance_of_trailing([(after, before)]) <= _SUSPECT + _ROUNDING
    return collapsed or (unlikely and _fell_by(_WIDE_DROP, [(after, before)]))


def _suite_is_suspect(pairs: Sequence[tuple[Tally, Tally]]) -> bool:
    if _fell_by(_WIDE_DROP, pairs):
        return True
    return _fell_by(SMALLEST_DROP, pairs) and chance_of_trailing(pairs) <= _SUSPECT + _ROUNDING


class MoreTrials(NamedTuple):
    scenarios: list[str]
    trials: int  # of each, with those that there are
    in_both_runs: bool


def more_trials(comparison: Comparison) -> MoreTrials | None:
    """What would settle the drops that are undecided for want of trials, if the rates stay as they are."""
    graded = [scenario for scenario in comparison.scenarios if scenario.change is not None]
    fallen = [scenario for scenario in graded if scenario.undecided == "too_few_trials"]
    if not fallen and comparison.undecided == "too_few_trials":
        fallen = [scenario for scenario in graded if (scenario.change or 0) < 0]
    if not fallen:
        return None

    def grown(tally: Tally, trials: int) -> Tally:
        passed = round(trials * tally.passed / tally.measured)
        return counted(passed, trials - passed)

    ids = [scenario.id for scenario in fallen]
    fewest = 1 + max(scenario.after.total for scenario in fallen)
    for in_both_runs in (False, True):
        for trials in range(fewest, _MOST_TRIALS + 1):
            pairs = [(grown(each.after.at_best, trials), each.before.at_worst) for each in fallen]
            if in_both_runs:
                pairs = [(after, grown(before, max(trials, before.measured))) for after, before in pairs]
            if all(_beyond_noise(*pair, len(graded)) for pair in pairs):
                return MoreTrials(ids, trials, in_both_runs)
    return MoreTrials(ids, max(_MOST_TRIALS, 2 * fewest), True)


def regression_gate(comparisons: Sequence[Comparison], incomplete: str | None) -> Gate:
    """It fails on a drop beyond noise. One that can be neither shown nor ruled out leaves it undecided."""
    findings = [_finding(comparison) for comparison in comparisons]
    if incomplete:
        findings.append(("error", f"The run stopped early: {incomplete}"))
    return worst("against", findings)


def _finding(comparison: Comparison) -> tuple[GateStatus, str]:
    agent = comparison.agent
    if comparison.dropped:
        where = ", ".join(scenario.id for scenario in comparison.scenarios if scenario.dropped)
        return "fail", f"{agent} dropped beyond noise {f'in {where}' if where else 'across the suite'}."
    if comparison.after is None:
        return "error", f"No scenario of {agent} was measured in both runs."
    doubts = []
    if lost := [each.id for each in comparison.scenarios if each.before.graded and not each.after.graded]:
        doubts.append(f"{agent} was measured before, and has only errors now, in {', '.join(lost)}.")
    for doubt, words in _DOUBTS.items():
        if ids := [each.id for each in comparison.scenarios if each.undecided == doubt]:
            doubts.append(words.format(agent=agent, where=f"in {', '.join(ids)}"))
        elif comparison.undecided == doubt:
            doubts.append(words.format(agent=agent, where="across the suite"))
    if doubts:
        return "error", " ".join(doubts)
    return "pass", f"{agent} shows no drop beyond noise."
