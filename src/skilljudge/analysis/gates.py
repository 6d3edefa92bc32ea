"""What makes a build red: a pass rate under a floor, or a drop from an earlier run that is beyond noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Literal

from skilljudge.analysis.rates import RARE, Interval, Tally, chance_of_trailing, paired_interval
from skilljudge.analysis.summary import AgentSummary, Summary, grouped
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import SKILLED, RunInfo, TrialResult, trial_status

SMALLEST_DROP = 0.05  # of the whole suite: with enough trials, any trifle would be beyond noise

GateStatus = Literal["pass", "fail", "error"]

_EXIT_CODES: dict[GateStatus, int] = {"fail": 1, "error": 3, "pass": 0}


@dataclass(frozen=True, slots=True)
class Gate:
    name: Literal["fail_under", "against"]
    status: GateStatus
    reason: str


def exit_code(gates: Iterable[Gate]) -> int:
    """1 if a gate failed; else 3 if one could not be decided; else 0."""
    statuses = {gate.status for gate in gates}
    return next((code for status, code in _EXIT_CODES.items() if status in statuses), 0)


def worst(name: Literal["fail_under", "against"], findings: Iterable[tuple[GateStatus, str]]) -> Gate:
    """One gate from what was found for each agent."""
    found = list(findings)
    status = next(status for status in _EXIT_CODES if any(status == finding[0] for finding in found))
    return Gate(name, status, " ".join(reason for own, reason in found if own == status))


def fail_under(summary: Summary, floor: float) -> Gate:
    """Whether every agent's skilled trials pass at this rate. It is undecided while errors could sink the rate."""
    findings = [_floor(agent, floor) for agent in summary.agents if agent.skilled]
    if not findings:
        findings.append(("error", "This run has no skilled trial, so it has no pass rate."))
    if summary.incomplete:
        findings.append(("error", f"The run stopped early: {summary.incomplete}"))
    return worst("fail_under", findings)


def _floor(agent: AgentSummary, floor: float) -> tuple[GateStatus, str]:
    if agent.skilled is None or (tally := agent.skilled.trials).rate is None:
        return "error", f"No trial of {agent.agent} was measured."
    rate = f"{agent.agent} passed {tally.passed} of {tally.measured} trials ({100 * tally.rate:.4g}%)"
    wanted = f"the floor of {100 * floor:.4g}%"
    if tally.rate < floor:
        return "fail", f"{rate}, under {wanted}."
    if tally.passed / tally.total < floor:
        return "error", f"{rate}, but the {tally.errors} that broke could take it under {wanted}."
    return "pass", f"{rate}, which meets {wanted}."


@dataclass(frozen=True, slots=True)
class ScenarioChange:
    id: str
    before: Tally
    after: Tally
    change: float | None  # None: one of the runs measured nothing
    dropped: bool  # beyond noise, allowing for the number of scenarios


@dataclass(frozen=True, slots=True)
class Comparison:
    """One agent's skilled trials in two runs, on the scenarios and checks that both have."""

    agent: str
    earlier_agent: str
    before: float | None  # the mean of the scenarios' pass rates
    after: float | None
    interval: Interval | None  # of the change, with the scenario as the unit
    chance: float  # that noise alone would leave this run as far behind
    dropped: bool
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
            tallies[id] = tuple(_tally(side[id], shared or asked[0] | asked[1]) for side in (after, before))
    measured = [(new, old) for new, old in tallies.values() if new.measured and old.measured]
    scenarios = tuple(_change(id, new, old, len(measured)) for id, (new, old) in tallies.items())
    changes = [scenario.change for scenario in scenarios if scenario.change is not None]
    chance = chance_of_trailing(measured)
    all_dropped = chance <= RARE and fsum(changes) / len(changes) <= -SMALLEST_DROP + 1e-9
    return Comparison(
        agent=now[0].agent,
        earlier_agent=then[0].agent,
        before=fsum(old.passed / old.measured for _, old in measured) / len(measured) if measured else None,
        after=fsum(new.passed / new.measured for new, _ in measured) / len(measured) if measured else None,
        interval=paired_interval(changes) if changes else None,
        chance=chance,
        dropped=all_dropped or any(scenario.dropped for scenario in scenarios),
        scenarios=scenarios,
        left_out=tuple(sorted((after.keys() | before.keys()) - tallies.keys())),
    )


def _asked(trials: Sequence[TrialResult]) -> set[str]:
    """Checks go by their text, since adding an assertion renumbers those after it."""
    return {
        check.text
        for trial in trials
        for check in trial.checks
        if check.status != "skipped" or check.skip == "not_applicable"
    }


def _tally(trials: Sequence[TrialResult], shared: set[str]) -> Tally:
    return Tally.of(trial_status(check for check in trial.checks if check.text in shared) for trial in trials)


def _change(id: str, after: Tally, before: Tally, among: int) -> ScenarioChange:
    if after.rate is None or before.rate is None:
        return ScenarioChange(id, before, after, None, False)
    dropped = chance_of_trailing([(after, before)]) <= RARE / among
    return ScenarioChange(id, before, after, after.rate - before.rate, dropped)


def regression_gate(comparisons: Sequence[Comparison], incomplete: str | None) -> Gate:
    """It fails on a drop beyond noise. A scenario that could no longer be measured leaves it undecided."""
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
    if lost := [s.id for s in comparison.scenarios if s.before.measured and not s.after.measured]:
        return "error", f"{agent} was measured before, and has only errors now, in {', '.join(lost)}."
    return "pass", f"{agent} shows no drop beyond noise."
