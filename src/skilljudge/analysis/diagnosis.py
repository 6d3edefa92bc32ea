"""What the two arms say of a scenario or of one check, and what to do about it."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from skilljudge.analysis.baseline import LEAD
from skilljudge.analysis.chance import RARE, chance_of_trailing
from skilljudge.analysis.rates import Tally

Kind = Literal["hurts", "never_loaded", "both_fail", "saturated", "undecided", "helps"]

_WIDE_GAP = 0.5

_ADVICE: dict[Kind, str] = {
    "helps": "Keep it: it shows what the skill adds.",
    "saturated": "Retire it, or sharpen it: the agent passes without the skill.",
    "both_fail": "Read the failures: the skill lacks this, or the check asks for the wrong thing.",
    "never_loaded": "Work on the skill's description, so that it covers this query.",
    "hurts": "Compare the two transcripts, and correct what the skill says here.",
    "undecided": "Run more trials: --until-settled stops as soon as it is clear.",
}
_MEND_ERRORS = "Mend the errors and run it again: too few trials were measured."


@dataclass(frozen=True, slots=True)
class Diagnosis:
    kind: Kind
    provisional: bool  # it rests on fewer than three trials of an arm, or on a screening judge
    advice: str


# A baseline that passed only the checks that were graded is no reason to retire a scenario.
PARTLY_GRADED = Diagnosis("undecided", False, "Grade the checks that were skipped: the baseline might fail them.")


def never_loaded(loads: Tally) -> Diagnosis | None:
    """From the trials in which a skill should have loaded. It comes first: such trials say nothing of its text."""
    if loads.passed or not loads.failed:
        return None
    return Diagnosis("never_loaded", loads.failed < LEAD, _ADVICE["never_loaded"])


@cache
def diagnose(skilled: Tally, baseline: Tally, screening: bool = False) -> Diagnosis | None:
    """From the counts of both arms. None if one of them has no trial."""
    if not skilled.total or not baseline.total:
        return None
    kind = _kind(skilled, baseline)
    if kind == "undecided":
        broken = any(arm.errors and not _leaning(arm) for arm in (skilled, baseline))
        return Diagnosis(kind, False, _MEND_ERRORS if broken else _ADVICE[kind])
    fewest = baseline.measured if kind == "saturated" else min(skilled.measured, baseline.measured)
    return Diagnosis(kind, screening or fewest < LEAD, _ADVICE[kind])


def _kind(skilled: Tally, baseline: Tally) -> Kind:
    if skilled.rate is None or baseline.rate is None:
        return "undecided"
    leanings, gap = (_leaning(skilled), _leaning(baseline)), skilled.rate - baseline.rate
    # Among many trials a lead of three comes by chance, so opposite leanings count only with a wide gap.
    if (leanings == ("pass", "fail") and gap >= _WIDE_GAP) or chance_of_trailing([(baseline, skilled)]) <= RARE:
        return "helps"
    if (leanings == ("fail", "pass") and gap <= -_WIDE_GAP) or chance_of_trailing([(skilled, baseline)]) <= RARE:
        return "hurts"
    if leanings == ("fail", "fail"):
        return "both_fail"
    return "saturated" if leanings in (("pass", "pass"), (None, "pass")) else "undecided"


def _leaning(arm: Tally) -> Literal["pass", "fail"] | None:
    """The baseline verdict's rule, for either arm: a lead of three, or every one of fewer trials."""
    if abs(arm.passed - arm.failed) < min(LEAD, arm.total):
        return None
    return "pass" if arm.passed > arm.failed else "fail"
