"""Which parts of a skill do its scenarios need? A search that removes many at once, and halves what matters.

All the parts that are still in question are removed together. If no check changes, that is the end: no effect was
seen. Otherwise one changed check is followed through halves of them to a single part, which is then removed alone.
Only that last step names a part, so only it needs the evidence that all the parts and checks share an error rate for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot
from typing import Literal, Protocol

from skilljudge.analysis.changes import ERROR_RATE, Change
from skilljudge.analysis.rates import wilson

Verdict = Literal["needed", "harmful", "no_effect_seen", "undecided"]

_A_HINT = 0.4  # of a comparison: evidence enough to choose a half by, which two clear pairs of trials give


class Look(Protocol):
    async def __call__(self, removed: Sequence[int], comparisons: float, focus: Change | None = None) -> list[Change]:
        """The whole skill beside one without these parts: in one check, or else in all until one differs."""


@dataclass
class Findings:
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # by the part's number
    proof: dict[int, Change] = field(default_factory=dict)  # of a part that is needed or harmful
    together: list[Change] = field(default_factory=list)  # without all the parts of which no effect was seen


async def search(parts: int, checks: int, look: Look, found: Findings) -> None:
    """`found` is true at every step, so that a run that is cut short keeps what it has paid for."""
    found.verdicts = dict.fromkeys(range(parts), "undecided")
    remaining = list(range(parts))
    while remaining:
        changes = await look(remaining, checks)
        changed = next((change for change in changes if differs(change)), None)
        if changed is None:
            if changes and all(change.verdict == "same" for change in changes):
                found.verdicts |= dict.fromkeys(remaining, "no_effect_seen")
                found.together = changes
            return
        part = await _first_that_matters(remaining, changed, look)
        remaining.remove(part)
        # It may matter only with others gone, as when two sections say the same. Then it stays undecided.
        for alone in filter(differs, await look([part], parts * checks, changed)):
            found.verdicts[part] = "needed" if alone.verdict == "better" else "harmful"
            found.proof[part] = alone


def differs(change: Change) -> bool:
    return change.verdict in ("better", "worse")


async def _first_that_matters(parts: Sequence[int], changed: Change, look: Look) -> int:
    """The check changes without all of these. This is the last of the fewest, from the start, that change it."""
    harmless, enough = 0, len(parts)
    while enough - harmless > 1:
        middle = (harmless + enough) // 2
        if any(change.verdict == changed.verdict for change in await look(parts[:middle], _A_HINT, changed)):
            enough = middle
        else:
            harmless = middle
    return parts[enough - 1]


def missable_drops(together: Sequence[Change]) -> tuple[float, float] | None:
    """How far the pass rate could have fallen unseen, at 95%: over all the checks, and in the least tried one.

    A trial's checks go together, so the first counts each scenario's trials once.
    """
    by_scenario: dict[tuple[str, str], list[Change]] = {}
    for change in together:
        by_scenario.setdefault((change.scenario, change.agent), []).append(change)
    if not by_scenario:
        return None
    trials = sum(own[0].trials for own in by_scenario.values())
    whole = sum(min(change.passed for change in own) for own in by_scenario.values())
    cut = sum(min(change.arm_passed for change in own) for own in by_scenario.values())
    # Newcombe's bound for a difference of two rates
    margin = hypot(wilson(whole, trials).high - whole / trials, cut / trials - wilson(cut, trials).low)
    in_one = 1 - ERROR_RATE ** (1 / min(change.trials for change in together))
    return max((whole - cut) / trials + margin, 0), in_one
