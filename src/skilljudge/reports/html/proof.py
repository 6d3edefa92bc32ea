"""What the page shows of one trial: its verdicts, their quotes, and its transcript."""

from collections.abc import Mapping
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.decisions import why_undecidable
from skilljudge.core.results.records import PERSON, CheckResult, TrialResult
from skilljudge.core.results.run_folder import content_digest
from skilljudge.reports import wording
from skilljudge.reports.html.transcript import Place, found_in, page_events
from skilljudge.reports.report import Report, marks, publishable
from skilljudge.transcripts.extract.extraction import read_facts

_LONGEST_QUOTE = 600


def proof(report: Report, trial: TrialResult, room: int | None = None) -> dict[str, Any]:
    """`room` is roughly how many characters of the transcript the page can afford."""
    quotes = [evidence for check in trial.checks for evidence in check.evidence]
    facts, problem = _read(report, trial, quotes)
    events, places = page_events(facts, quotes, room) if facts else ([], {})
    return {
        "particulars": publishable(" · ".join(_particulars(trial))),
        "reason": "" if trial.partly_graded else publishable(trial.reason),
        "notes": [publishable(note) for note in trial.notes],
        "checks": [_check(report, trial, check, places) for check in trial.checks],
        "problem": problem,
        "events": events,
    }


def _read(report: Report, trial: TrialResult, quotes: list[Evidence]) -> tuple[Facts | None, str]:
    """The transcript as it was graded, or else why it cannot be shown."""
    stored = " The quotes are as they were stored then." if quotes else ""
    if trial.transcript is None:
        return None, "This trial has no transcript."
    if (path := report.run.transcript_of(trial)) is None:
        return None, f"The transcript is no longer where it was when it was graded.{stored}"
    try:
        facts = read_facts(path)
    except InputError as error:
        return None, publishable(f"The transcript cannot be read: {error.cause.rstrip('.')}.{stored}")
    if trial.transcript_digest:
        is_same = trial.transcript_digest == content_digest(path)
    else:
        is_same = all(found_in(facts.events, evidence) == evidence for evidence in quotes)
    return (facts, "") if is_same else (None, f"The transcript has changed since it was graded.{stored}")


def _particulars(trial: TrialResult) -> list[str]:
    usage = trial.usage
    facts = [
        trial.model and trial.model not in trial.agent and trial.model,
        trial.scripted and "scripted model",
        trial.reused and "recorded earlier",
        trial.ending not in ("completed", "unknown") and f"ending: {trial.ending}",
        trial.skills_loaded and f"loaded {', '.join(trial.skills_loaded)}",
        trial.seconds is not None and wording.seconds(trial.seconds),
        usage.input_tokens is not None and f"{wording.tokens(usage.input_tokens)} tokens in",
        usage.cost_usd is not None and wording.dollars(usage.cost_usd),
    ]
    return [fact for fact in facts if isinstance(fact, str)]


def _check(report: Report, trial: TrialResult, check: CheckResult, places: Mapping[Evidence, Place]) -> dict[str, Any]:
    decided = marks(check)
    if check.judge and check.judge != PERSON:
        decided.append(report.judges[check.judge])
    if check.by_absence and check.measured:
        decided.insert(0, "rests on an absence")
    return {
        "reason": check.reason and publishable(check.reason),
        "marks": publishable(" · ".join(decided)) if decided else "",
        "quotes": [_quote(evidence, places.get(evidence)) for evidence in check.evidence],
        "fixed": why_undecidable(trial, check),
    }


def _quote(evidence: Evidence, place: Place | None) -> dict[str, Any]:
    if place is None:
        return {"source": evidence.source, "text": publishable(evidence.quote)}
    text = place.text if len(place.text) <= _LONGEST_QUOTE else place.text[:_LONGEST_QUOTE] + "…"
    return {"source": evidence.source, **place._asdict(), "text": text}
