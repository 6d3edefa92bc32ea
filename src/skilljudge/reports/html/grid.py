"""The grid's data: a row for each scenario and agent. It is all that the page parses when it opens."""

from collections.abc import Mapping, Sequence
from typing import Any

from skilljudge.analysis.diagnosis import CheckSummary, Diagnosis, ScenarioResult
from skilljudge.analysis.rates import NO_TRIALS, Tally
from skilljudge.core.results.records import BASELINE, PERSON, SKILLED, TrialResult
from skilljudge.reports import wording
from skilljudge.reports.report import UNPAIRED, Report, published

_LONGEST_QUERY = 2_000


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
        short = {SKILLED: "with", BASELINE: "without"}.get(arm, arm)
        found[keys[arm]] = published({"label": label, "title": title, "short": short})
    return found


def rows(report: Report) -> list[dict[str, Any]]:
    """In the order of the suite. A trial's `proof` is its place among the report's trials."""
    places = {trial.key: place for place, trial in enumerate(report.trials)}
    queries = {scenario.id: published(scenario.query) for scenario in report.run.info.scenarios}
    keys, found = arm_keys(report), []
    for scenario, result in report.summary.results():
        query = queries.get(scenario.id, "")
        found.append(
            {
                **published({"id": scenario.id, "agent": result.agent, "category": scenario.category}),
                "query": query if len(query) <= _LONGEST_QUERY else query[:_LONGEST_QUERY] + "…",
                **_result(result, keys),
                "trials": [
                    _trial(t, places[t.key], keys, result.checks) for t in report.by_result[scenario.id, result.agent]
                ],
            }
        )
    for (id, agent), trials in report.by_result.items():
        if id is None:
            row = {"id": UNPAIRED, "agent": published(agent), "category": UNPAIRED, "query": "", "checks": []}
            found.append({**row, "trials": [_trial(trial, places[trial.key], keys, ()) for trial in trials]})
    return found


def _result(result: ScenarioResult, keys: Mapping[str, str]) -> dict[str, Any]:
    return {
        "diagnosis": _diagnosis(result.diagnosis),
        "grounds": wording.grounds(result),
        "verdict": result.baseline and _verdict(result),
        "checks": [_check(check, keys) for check in result.checks],
    }


def _verdict(result: ScenarioResult) -> dict[str, str]:
    text = f"Baseline {result.baseline}: {result.baseline_reason}."
    return {"name": str(result.baseline), "label": wording.verdict(result), "text": text}


def _check(check: CheckSummary, keys: Mapping[str, str]) -> dict[str, Any]:
    return {
        **published({"id": check.id, "text": check.text}),
        "tier": check.tier,
        "skilledOnly": check.skilled_only,
        **{key: _arm(check.arms.get(arm, NO_TRIALS)) for arm, key in keys.items()},
        "diagnosis": _diagnosis(check.diagnosis),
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


def _trial(trial: TrialResult, place: int, keys: Mapping[str, str], checks: Sequence[CheckSummary]) -> dict[str, Any]:
    """`checks` has, for each of the row's checks: its status, its place in this trial, and if a person decided it."""
    own = {(c.id, c.text): (c.outcome, number, c.judge == PERSON) for number, c in enumerate(trial.checks)}
    return {
        "proof": place,
        "arm": keys[trial.arm],
        "number": trial.trial,
        "status": trial.outcome,
        "checks": [own.get((check.id, check.text)) for check in checks],
    }
