"""Did an edit help? Each check of the skilled arm against the same check in another arm, pair of trials by pair.

The evidence for a difference is an e-value for two proportions (Turner, Ly and Grünwald, "Generic E-variables for
exact sequential k-sample tests that allow for optional stopping"). While both arms have one pass rate, whatever it
is, the chance that it ever reaches 1/a is at most a, however often it is looked at. The error rate is shared among
all the checks that a run compares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, exp, log
from typing import Literal

from skilljudge.core.results.records import BASELINE, SKILLED, CheckResult, RunInfo, TrialResult

Verdict = Literal["better", "worse", "same", "undecided"]

ERROR_RATE = 0.05  # of runs in which any check of two equal versions is called worse
FIRST_PAIRS = 2  # after one, a tenth of broken checks would have passed by luck
MOST_PAIRS = 30

_BREAK = (0.9, 0.1)  # the fall that must not be missed
_FALLS = {_BREAK: 0.55, (0.99, 0.01): 0.15, (0.95, 0.5): 0.15, (0.5, 0.05): 0.15}  # those looked for, with weights
_IMPLAUSIBLE = 0.03  # a break that is this much less likely than no change is looked for no further

Pairs = Sequence[tuple[bool, bool]]  # whether the skilled arm passed, and whether the other did


@dataclass(frozen=True)
class Change:
    """One check of one scenario. The verdict is of the skilled arm beside `arm`."""

    arm: str
    scenario: str
    agent: str
    check: str
    text: str
    verdict: Verdict
    trials: int  # in each arm, of those that were measurements
    passed: int  # in the skilled arm
    arm_passed: int
    open: int  # in both arms together: checks with no verdict, which might have gone either way
    may_be_worse: bool  # it is undecided, and not for want of telling better from same
    wants_trials: bool  # more of them could settle it


def verdict_on(pairs: Pairs, comparisons: float) -> Verdict:
    """`same` says that no break is plausible any more. A smaller change can hide behind it."""
    enough = comparisons / ERROR_RATE
    verdict: Verdict = "undecided"
    new = old = 0
    for count, (ours, theirs) in enumerate(pairs, 1):
        new, old = new + ours, old + theirs
        worse, better = _evidence(old, new, count), _evidence(new, old, count)
        if max(worse, better) >= enough:
            verdict = "worse" if worse > better else "better"
        elif verdict in ("worse", "better") or count < FIRST_PAIRS:
            continue
        elif max(worse, better) >= 1:
            verdict = "undecided"
        elif _plausibility_of_a_break(max(old, new), min(old, new), count) < _IMPLAUSIBLE:
            verdict = "same"
    return verdict


def _evidence(before: int, after: int, count: int) -> float:
    """For a fall, from the passes in each arm."""
    return sum(
        weight * _likelihood_ratio(before, after, count, high, low, (high + low) / 2)
        for (high, low), weight in _FALLS.items()
    )


def _plausibility_of_a_break(before: int, after: int, count: int) -> float:
    return _likelihood_ratio(before, after, count, *_BREAK, (before + after) / (2 * count))


def _likelihood_ratio(before: int, after: int, count: int, high: float, low: float, common: float) -> float:
    apart = _log_likelihood(high, before, count) + _log_likelihood(low, after, count)
    return exp(min(apart - _log_likelihood(common, before + after, 2 * count), 100))


def _log_likelihood(rate: float, passes: int, count: int) -> float:
    return sum(times * log(chance) for times, chance in ((passes, rate), (count - passes, 1 - rate)) if times)


def sign_test(wins: int, losses: int) -> float:
    """How often a fair coin would fall as unevenly, either way."""
    throws = wins + losses
    return min(1.0, 2 * sum(comb(throws, count) for count in range(min(wins, losses) + 1)) / (1 << throws))


def changes_in(info: RunInfo, trials: Sequence[TrialResult]) -> list[Change]:
    """Of a run that compared versions of the skills, what got worse first."""
    if not info.comparisons:
        return []
    groups: dict[tuple[str | None, str], list[TrialResult]] = {}
    for trial in trials:
        groups.setdefault((trial.scenario, trial.agent), []).append(trial)
    arms = [arm.name for arm in info.arms if arm.name not in (SKILLED, BASELINE)]
    changes = [one for arm in arms for group in groups.values() for one in compare(group, arm, info.comparisons)]
    order = ("worse", "undecided", "better", "same")
    return sorted(changes, key=lambda change: (order.index(change.verdict), not change.may_be_worse))


def compare(trials: Sequence[TrialResult], arm: str, comparisons: float) -> list[Change]:
    """One agent's trials of one scenario. A trial that is no measurement is in no pair."""
    ours, theirs = ([t for t in sorted(trials, key=lambda t: t.trial) if t.arm == name] for name in (SKILLED, arm))
    if not ours or ours[0].scenario is None:
        return []
    measured = list(zip((t for t in ours if t.sound), (t for t in theirs if t.sound), strict=False))
    changes = []
    for check in ours[0].checks:
        if check.skip in ("not_asked", "unsupported") and not check.open:
            continue
        results = [(check_of(new, check.id), check_of(old, check.id)) for new, old in measured]
        changes.append(_change(ours[0], check, arm, results, min(len(ours), len(theirs)), comparisons))
    return changes


def check_of(trial: TrialResult, id: str) -> CheckResult | None:
    return next((check for check in trial.checks if check.id == id), None)


def _passed(check: CheckResult | None) -> bool | None:
    """None if it might have gone either way."""
    if check and check.measured:
        return check.status == "pass"
    return True if check and check.skip == "not_applicable" else None


def _change(
    first: TrialResult,
    check: CheckResult,
    arm: str,
    results: Sequence[tuple[CheckResult | None, CheckResult | None]],
    launched: int,
    comparisons: float,
) -> Change:
    """A verdict stands only if it would, whichever way the open checks went."""
    seen = [(_passed(new), _passed(old)) for new, old in results]
    at_worst = [(new is True, old is not False) for new, old in seen]
    at_best = [(new is not False, old is True) for new, old in seen]
    closed = [(new, old) for new, old in seen if new is not None and old is not None]
    worst, best = verdict_on(at_worst, comparisons), verdict_on(at_best, comparisons)
    verdict = worst if worst == best else "undecided"
    falls = not seen or sum(old - new for new, old in at_worst) > 0
    lacks_a_tool = bool(results) and all(one and one.skip == "missing_tool" for pair in results for one in pair)
    is_measurable = 2 * len(closed) >= launched > 0
    return Change(
        arm,
        first.scenario or "",
        first.agent,
        check.id,
        check.text,
        verdict,
        trials=len(seen),
        passed=sum(new is True for new, _ in seen),
        arm_passed=sum(old is True for _, old in seen),
        open=sum(one is None for pair in seen for one in pair),
        may_be_worse=verdict == "undecided" and falls and worst != "same" and not lacks_a_tool,
        wants_trials=verdict == "undecided" and is_measurable and verdict_on(closed, comparisons) == "undecided",
    )
