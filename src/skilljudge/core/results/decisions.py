"""What people decided about checks. It is kept with the project, and stands wherever the same transcript is graded."""

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from skilljudge.core.config import Config, Tier
from skilljudge.core.errors import InputError
from skilljudge.core.events import Evidence
from skilljudge.core.files.data import read_document
from skilljudge.core.files.paths import append_line
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import (
    BASELINE,
    FORMAT_VERSION,
    NOTHING_MEASURED,
    PERSON,
    CheckResult,
    Outcome,
    Record,
    TrialResult,
    trial_status,
)
from skilljudge.core.results.run_folder import lines_digest

Verdict = Literal["pass", "fail", "not_applicable", "withdrawn"]

_OVERRULED = {"status", "reason", "evidence", "by_absence", "fault", "skip", "judge", "screening", "details"}


class Decision(Record):
    """A person's verdict on one assertion about one transcript."""

    format_version: int = FORMAT_VERSION
    scenario: str
    assertion: str
    tier: Tier
    verdict: Verdict
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    date: date
    query_digest: str  # by which a scenario is known after it is renamed
    transcript_digests: tuple[str, ...]  # of its bytes and its lines; also of its redacted copy in a recorded baseline

    def applied_to(self, check: CheckResult) -> CheckResult:
        """The check with this verdict in place of its own, which is kept among its details."""
        overruled = check.details.get("overruled") or check.model_dump(mode="json", include=_OVERRULED)
        if self.verdict == "withdrawn":
            return CheckResult.model_validate(check.model_dump() | overruled)
        if self.verdict == "not_applicable":
            outcome = Outcome.skipped("not_applicable", self.reason or "it does not apply")
        else:
            absent = not self.evidence and check.forbids == (self.verdict == "pass")
            outcome = Outcome(self.verdict, self.reason, self.evidence, by_absence=absent)
        return check.model_copy(update={**vars(outcome), "judge": PERSON, "details": {"overruled": overruled}})


def query_digest(query: str) -> str:
    return digest(query)[:16]


def why_undecidable(trial: TrialResult, check: CheckResult) -> str | None:
    """Why no person's verdict could count here."""
    if trial.transcript is None or not trial.sound:
        return "this trial is no measurement, so it has no verdict to overrule. Run it again."
    if trial.arm == BASELINE and check.skilled_only:
        return "this check needs the skill, so it does not count in a baseline."
    return None


def with_checks(trial: TrialResult, checks: tuple[CheckResult, ...]) -> TrialResult:
    if checks == trial.checks:
        return trial
    reason = NOTHING_MEASURED if all(check.status == "skipped" for check in checks) else ""
    return trial.model_copy(update={"checks": checks, "status": trial_status(checks), "reason": reason})


def decisions_file(config: Config) -> Path:
    """With the baselines, as that folder is committed, is no part of a skill, and is hidden from agents."""
    return (config.baselines or config.root / "baselines") / "decisions.jsonl"


class Decisions:
    """The file is only appended to. Of two rows about the same thing, the later counts."""

    def __init__(self, config: Config) -> None:
        self.path = decisions_file(config)
        self._decisions = _read(self.path) if self.path.is_file() else []

    def __len__(self) -> int:
        return len(self._decisions)

    def add(self, decision: Decision) -> None:
        """It is on disk when this returns."""
        append_line(self.path, decision.model_dump_json().encode())
        self._decisions.append(decision)

    def applied_to(self, trial: TrialResult, query: str, transcript: Path | None = None) -> TrialResult:
        """The same short answer may be right for one query and wrong for another, so the scenario must match too.

        Given the transcript's file, a decision is also found after a checkout has changed that file's line ends.
        """
        asked = query_digest(query)
        of_scenario = [one for one in self._decisions if one.scenario == trial.scenario or one.query_digest == asked]
        if not of_scenario:
            return trial
        digests = {trial.transcript_digest}
        if transcript and trial.transcript_digest:
            digests.add(lines_digest(transcript))
        decided = {
            (decision.tier, _words(decision.assertion)): decision
            for decision in of_scenario
            if not digests.isdisjoint(decision.transcript_digests)
        }
        checks = []
        for check in trial.checks:
            decision = decided.get((check.tier, _words(check.text)))
            checks.append(decision.applied_to(check) if decision and not why_undecidable(trial, check) else check)
        return with_checks(trial, tuple(checks))


def _words(assertion: str) -> tuple[str, ...]:
    """An assertion that is only wrapped or spaced anew is the same assertion."""
    return tuple(assertion.split())


def _read(path: Path) -> list[Decision]:
    document, decisions = read_document(path), []
    for index, row in enumerate(document.rows):
        version = row.get("format_version") if isinstance(row, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            cause = f"this decision has format version {version}. Upgrade skilljudge to read it."
            raise InputError(cause, path, document.line([index]))
        try:
            decisions.append(Decision.model_validate(row))
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join([*map(str, first["loc"]), first["msg"]])
            cause = f"this is no decision ({problem}). Restore the line from git, or delete it."
            raise InputError(cause, path, document.line([index])) from None
    return decisions
