"""How well an agent chose and called the tools of manifest bundles."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skilljudge.analysis.rates import Tally
from skilljudge.core.results.records import CheckResult, TrialResult, trial_status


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
        asked = ([check for check in trial.checks if check.status != "skipped" and counts(check)] for trial in trials)
        return Tally.of(trial_status(checks) for checks in asked if checks)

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
