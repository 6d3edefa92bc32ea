"""One scenario as one agent did it: each arm, each check, and what to do about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from skilljudge.analysis.baseline import LEAD, BaselineVerdict, Verdict, baseline_verdict, fair_status
from skilljudge.analysis.rates import NO_TRIALS, RARE, Pair, Tally, chance_of_trailing
from skilljudge.analysis.scores import expected_loads
from skilljudge.core.config import Tier
from skilljudge.core.results.records import BASELINE, SKILLED, CheckResult, ScenarioInfo, TrialResult

Kind = Literal["hurts", "never_loaded", "both_fail", "saturated", "undecided", "helps"]

_WIDE_GAP = 0.5

_ADVICE: dict[Kind, str] = {
    "helps": "Keep it: it shows what the skill adds.",
    "saturated": "Retire it, or sharpen it: the agent passes without the skill.",
    "both_fail": "Read the failures: the skill lacks this, or the check asks for the wrong thing.",
    "never_loaded": "Make the skill's description cover this query: `skilljudge tune SKILL` tries some.",
    "hurts": "Compare the two transcripts, and correct what the skill says here.",
    "undecided": "Run more trials: --until-settled stops as soon as it is clear.",
}
_NOT_ITS_DOING = (
    "No skill loaded, so none earned this pass. See that the skill reaches the agent, and covers this query."
)
_MEND_ERRORS = "Mend the errors and run it again: too few trials were measured."


@dataclass(frozen=True, slots=True)
class Diagnosis:
    kind: Kind
    provisional: bool  # it rests on fewer than three trials of an arm, or on a screening judge
    advice: str


# A baseline that passed only the checks that were graded is no reason to retire a scenario.
_CHECKS_SKIPPED = Diagnosis("undecided", False, "Grade the checks that were skipped: the baseline might fail them.")
_CHECKS_OPEN = Diagnosis("undecided", False, "Settle the open checks, with a stronger --judge or with review.")


def never_loaded(loads: Tally) -> Diagnosis | None:
    """From the trials in which a skill should have loaded. It comes first: such trials say nothing of its text."""
    if loads.passed or loads.open or not loads.failed:
        return None
    return Diagnosis("never_loaded", loads.failed < LEAD, _ADVICE["never_loaded"])


@cache
def diagnose(skilled: Tally, baseline: Tally, screening: bool = False) -> Diagnosis | None:
    """From the counts of both arms. None if one has no trial. It holds however the open checks come out."""
    if not skilled.total or not baseline.total:
        return None
    kinds = {_kind(one, other) for one in _ends(skilled) for other in _ends(baseline)}
    if len(kinds) > 1:
        return _CHECKS_OPEN
    (kind,) = kinds
    if kind == "undecided":
        broken = any(arm.broken and not _leaning(arm) for arm in (skilled, baseline))
        return Diagnosis(kind, False, _MEND_ERRORS if broken else _ADVICE[kind])
    fewest = baseline.measured if kind == "saturated" else min(skilled.measured, baseline.measured)
    return Diagnosis(kind, screening or fewest < LEAD, _ADVICE[kind])


def _ends(arm: Tally) -> set[Tally]:
    return {arm.at_worst, arm.at_best}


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


@dataclass(frozen=True, slots=True)
class CheckSummary:
    """One check across a scenario's trials."""

    id: str
    tier: Tier
    text: str
    skilled_only: bool
    arms: dict[str, Tally]
    diagnosis: Diagnosis | None


@dataclass(frozen=True, slots=True)
class ScenarioResult:
    agent: str
    baseline: Verdict | None
    baseline_provisional: bool
    baseline_broken: bool  # undecided, and errors or open checks are the cause
    baseline_reason: str
    diagnosis: Diagnosis | None
    arms: dict[str, Tally]  # each arm by all its checks
    pairs: dict[str, Pair]  # for each other arm: what a lift and a diagnosis rest on
    loads: Tally  # skilled trials in which the expected skills loaded
    no_skill_loaded: bool  # in any skilled trial, though their transcripts would have shown it
    checks: tuple[CheckSummary, ...]

    @property
    def trials(self) -> Tally:
        return self.arms.get(SKILLED, NO_TRIALS)

    def pair(self, arm: str) -> Pair:
        return self.pairs.get(arm, Pair())


def summarize_scenario(
    scenario: ScenarioInfo,
    agent: str,
    arms: Mapping[str, Sequence[TrialResult]],
    asked: int | None,
    has_baseline_arm: bool,
) -> ScenarioResult:
    """`arms` holds one agent's trials of the scenario, and `asked` is the number of baseline trials asked for."""
    skilled, baseline = arms.get(SKILLED, ()), arms.get(BASELINE, ())
    verdict: BaselineVerdict | None = None
    if baseline or (scenario.exempt and has_baseline_arm):
        verdict = baseline_verdict(baseline, asked, scenario.exempt)
    tallies = {arm: Tally.of(trial.outcome for trial in own) for arm, own in arms.items()}
    pairs = {arm: Pair(tallies.get(SKILLED, NO_TRIALS), tally) for arm, tally in tallies.items() if arm != SKILLED}
    # Only the baseline has no skills, so only beside it are the checks that need one left out.
    pairs[BASELINE] = Pair()
    if not scenario.exempt:
        pairs[BASELINE] = Pair(Tally.of(map(fair_status, skilled)), Tally.of(map(fair_status, baseline)))

    loads = Tally.of(_load_status(trial, scenario) for trial in skilled)
    unloaded = never_loaded(loads)
    no_skill_loaded = unloaded is not None or _no_skill_loaded(skilled)
    compared = (check for trial in (*skilled, *baseline) for check in trial.checks if not check.skilled_only)
    diagnosis = unloaded or diagnose(*pairs[BASELINE], any(check.screening for check in compared))
    if diagnosis and diagnosis.kind == "saturated" and verdict and verdict.partial and verdict.verdict != "saturated":
        diagnosis = _CHECKS_SKIPPED
    checks = _summarize_checks(arms, unloaded, scenario.exempt)
    if no_skill_loaded:
        diagnosis = _without_credit(diagnosis)
        checks = tuple(replace(check, diagnosis=_without_credit(check.diagnosis)) for check in checks)
    return ScenarioResult(
        agent=agent,
        baseline=verdict.verdict if verdict else None,
        baseline_provisional=bool(verdict and verdict.provisional),
        baseline_broken=bool(verdict and verdict.broken),
        baseline_reason=verdict.reason if verdict else "",
        diagnosis=diagnosis,
        arms=tallies,
        pairs=pairs,
        loads=loads,
        no_skill_loaded=no_skill_loaded,
        checks=checks,
    )


def _no_skill_loaded(skilled: Sequence[TrialResult]) -> bool:
    """Also where no load is demanded, so that no trigger check fails."""
    sound = [trial for trial in skilled if trial.sound]
    for trial in sound:
        triggers = [check for check in trial.checks if check.tier == "trigger" and not check.forbids]
        hidden = trial.tool_calls is None or any(check.skip == "unreadable" for check in triggers)
        if hidden or trial.skills_loaded or any(check.status == "pass" for check in triggers):
            return False
    return bool(sound)


def _without_credit(diagnosis: Diagnosis | None) -> Diagnosis | None:
    if diagnosis and diagnosis.kind == "helps":
        return Diagnosis("never_loaded", diagnosis.provisional, _NOT_ITS_DOING)
    return diagnosis


def _load_status(trial: TrialResult, scenario: ScenarioInfo) -> str:
    statuses = expected_loads(trial, scenario).values()
    return next((status for status in ("fail", "error", "pass") if status in statuses), "skipped")


def _summarize_checks(
    arms: Mapping[str, Sequence[TrialResult]], unloaded: Diagnosis | None, exempt: bool
) -> tuple[CheckSummary, ...]:
    # By text too, since an id that was given to another assertion between two gradings is another check.
    rows: dict[tuple[str, str], dict[str, list[CheckResult]]] = {}
    for arm, trials in arms.items():
        for trial in trials:
            for check in trial.checks:
                rows.setdefault((check.id, check.text), {}).setdefault(arm, []).append(check)
    return tuple(_summarize_check(results, unloaded, exempt) for results in rows.values())


def _summarize_check(
    results: Mapping[str, Sequence[CheckResult]], unloaded: Diagnosis | None, exempt: bool
) -> CheckSummary:
    check = next(iter(results.values()))[0]
    tallies = {arm: Tally.of(each.outcome for each in own) for arm, own in results.items()}
    skilled = tallies.get(SKILLED, NO_TRIALS)
    diagnosis = None
    if unloaded and skilled.failed:
        diagnosis = unloaded
    elif not (exempt or check.skilled_only):
        screening = any(each.screening for arm in (SKILLED, BASELINE) for each in results.get(arm, ()))
        diagnosis = diagnose(skilled, tallies.get(BASELINE, NO_TRIALS), screening)
    return CheckSummary(check.id, check.tier, check.text, check.skilled_only, tallies, diagnosis)
