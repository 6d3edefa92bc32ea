"""The grid's data: a row for each scenario and agent. It is all that the page parses when it opens."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skilljudge.analysis.changes import Change
from skilljudge.analysis.diagnosis import CheckSummary, Diagnosis, ScenarioResult
from skilljudge.analysis.rates import NO_TRIALS, Tally
from skilljudge.core.results.records import BASELINE, PERSON, SKILLED, ScenarioInfo, TrialResult
from skilljudge.reports import wording
from skilljudge.reports.changes import why_undecided
from skilljudge.reports.console import one_line
from skilljudge.reports.html.links import check_id, trial_id
from skilljudge.reports.report import UNPAIRED, Report, published, what_broke

_LONGEST_QUERY = 2_000
_URGENCY = (
    *("worse", "may_be_worse", "hurts", "never_loaded", "both_fail", "fails", "broke", "open"),
    *("saturated", "undecided", "sometimes_fails", "none"),
)
_BASELINE = {"saturated": "Retire the scenario, or sharpen it.", "undecided": "Run more trials, with --until-settled."}


class _Step(NamedTuple):
    problem: str
    advice: str


def arm_keys(report: Report) -> dict[str, str]:
    """Each arm's key in the page's data and classes, where a name that the user chose must not go."""
    keys = {SKILLED: SKILLED, BASELINE: BASELINE}
    return keys | {arm: f"variant-{place}" for place, arm in enumerate(report.summary.totals) if arm not in keys}


def arms(report: Report) -> dict[str, dict[str, str]]:
    """What the page calls each arm: as a heading, as the title of its transcript, and after a count."""
    keys, found = arm_keys(report), {}
    for arm in report.summary.totals:
        label = report.arm_label(arm)
        title = "Without the skills" if arm == BASELINE else label
        short = arm if label == arm else {SKILLED: "with", BASELINE: "without"}.get(arm, arm)
        found[keys[arm]] = published({"label": label, "title": title, "short": short})
    return found


def rows(report: Report) -> list[dict[str, Any]]:
    """Those that need attention come first, and the rest in the order of the suite."""
    scenarios = {scenario.id: scenario for scenario in report.run.info.scenarios}
    changes: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in report.summary.changes:
        changes[change.scenario, change.agent].append(change)
    keys, found = arm_keys(report), []
    for scenario, result in report.summary.results():
        known = scenarios.get(scenario.id) or ScenarioInfo(id=scenario.id, query="")
        query, trials = published(known.query), report.by_result[scenario.id, result.agent]
        own_changes = changes[scenario.id, result.agent]
        named = {"id": scenario.id, "agent": result.agent, "category": scenario.category, "skills": known.skills}
        row = {
            **published(named),
            "query": query if len(query) <= _LONGEST_QUERY else query[:_LONGEST_QUERY] + "…",
            **_result(result, keys, own_changes),
            "change": _change(own_changes),
            "trials": [_trial(trial, keys, result.checks) for trial in trials],
        }
        found.append((_next_step(report, result, trials, own_changes), row))
    for (id, agent), trials in report.by_result.items():
        if id is None:
            row = {"id": UNPAIRED, "agent": published(agent), "category": UNPAIRED, "query": "", "skills": []}
            row |= {"checks": [], "trials": [_trial(trial, keys, ()) for trial in trials]}
            found.append((_Step("broke", _what_broke(trials)), row))
    found.sort(key=lambda pair: _URGENCY.index(pair[0].problem))
    return [row | {"next": published(step.advice)} for step, row in found]


def _next_step(
    report: Report, result: ScenarioResult, trials: Sequence[TrialResult], changes: Sequence[Change]
) -> _Step:
    """The row's most pressing problem, and what to do about it."""
    steps = [_Step("none", "")]
    if result.diagnosis and result.diagnosis.kind != "helps":
        steps.append(_Step(result.diagnosis.kind, result.diagnosis.advice))
    elif result.baseline in ("saturated", "undecided") and not result.trials.total:
        steps.append(_Step(result.baseline, f"{result.baseline_reason.capitalize()}. {_BASELINE[result.baseline]}"))
    for change in changes:
        if change.verdict == "worse":
            steps.append(_Step("worse", f"Compare the transcripts at {change.check}, and correct or undo the edit."))
        elif change.may_be_worse:
            steps.append(_Step("may_be_worse", why_undecided(change)))
    if result.trials.failed:
        blamed = "the skill" if report.run.info.tests_skills else "the cause"
        advice = f"Read the failed check. Correct {blamed}, or overrule the verdict if it is wrong."
        is_helped = result.diagnosis and result.diagnosis.kind == "helps"
        steps.append(_Step("sometimes_fails" if is_helped else "fails", advice))
    if any(trial.outcome == "error" for trial in trials):
        steps.append(_Step("broke", _what_broke(trials)))
    if any(trial.partly_graded for trial in trials):
        steps.append(_Step("open", "Settle the open checks: decide them yourself, or ask a stronger --judge."))
    return min(steps, key=lambda step: _URGENCY.index(step.problem))


def _what_broke(trials: Sequence[TrialResult]) -> str:
    reasons = [reason for trial in trials if trial.outcome == "error" for reason in what_broke(trial)]
    return f"Mend what broke, and try again: {one_line(published(reasons[0]), 200)}" if reasons else ""


def _change(changes: Sequence[Change]) -> dict[str, str] | None:
    for verdict, tone in (("worse", "hurts"), ("undecided", "undecided"), ("better", "helps")):
        if arms := sorted({change.arm for change in changes if change.verdict == verdict}):
            word = "beside" if verdict == "undecided" else "than"
            return {"kind": tone, "label": published(f"{verdict} {word} {', '.join(arms)}")}
    return None


def _result(result: ScenarioResult, keys: Mapping[str, str], changes: Sequence[Change]) -> dict[str, Any]:
    return {
        "diagnosis": _diagnosis(result.diagnosis),
        "grounds": wording.grounds(result),
        "verdict": result.baseline and _verdict(result),
        "checks": [_check(check, keys, changes) for check in result.checks],
    }


def _verdict(result: ScenarioResult) -> dict[str, str]:
    text = f"Baseline {result.baseline}: {result.baseline_reason}."
    return {"name": str(result.baseline), "label": wording.verdict(result), "text": text}


def _check(check: CheckSummary, keys: Mapping[str, str], changes: Sequence[Change]) -> dict[str, Any]:
    return {
        **published({"id": check.id, "text": check.text}),
        "link": check_id(check.id, check.text),
        "tier": check.tier,
        "skilledOnly": check.skilled_only,
        **{key: _arm(check.arms.get(arm, NO_TRIALS)) for arm, key in keys.items()},
        "diagnosis": _diagnosis(check.diagnosis),
        "change": _change([change for change in changes if change.check == check.id]),
    }


def _arm(tally: Tally) -> dict[str, str]:
    if tally.passed and tally.failed:
        state = "mixed"
    elif tally.open and not tally.failed:
        state = "unverified"
    elif tally.measured:
        state = "pass" if tally.passed else "fail"
    else:
        state = "error" if tally.broken else "skipped"
    return {"state": state, "counts": wording.fraction(tally) if tally.total else "skipped"}


def _diagnosis(found: Diagnosis | None) -> dict[str, str] | None:
    return {"kind": found.kind, "label": wording.diagnosis(found), "advice": found.advice} if found else None


def _trial(trial: TrialResult, keys: Mapping[str, str], checks: Sequence[CheckSummary]) -> dict[str, Any]:
    """`checks` has, for each of the row's checks: its status, its place in this trial, and if a person decided it."""
    own = {(c.id, c.text): (c.outcome, number, c.judge == PERSON) for number, c in enumerate(trial.checks)}
    return {
        "id": trial_id(trial),
        "arm": keys[trial.arm],
        "number": trial.trial,
        "status": trial.outcome,
        "checks": [own.get((check.id, check.text)) for check in checks],
    }
