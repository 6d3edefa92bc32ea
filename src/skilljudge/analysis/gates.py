"""What makes a build red: a pass rate under a floor, or a drop beyond noise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from skilljudge.analysis.summary import AgentSummary, Summary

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
