"""What every report is written from, and the care that its text needs before it is published."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skilljudge.analysis.economics import latency
from skilljudge.analysis.gates import Comparison, Gate
from skilljudge.analysis.summary import AgentSummary, Caveat, Summary, grouped
from skilljudge.core.results.records import (
    BASELINE,
    NOTHING_MEASURED,
    PERSON,
    SKILLED,
    Calibration,
    CheckResult,
    TrialResult,
)
from skilljudge.core.results.run_folder import RunFolder
from skilljudge.reports import wording
from skilljudge.reports.console import printable
from skilljudge.reports.outline import Block, headlines, outline
from skilljudge.sandbox.redact import redact

UNPAIRED = "(no scenario)"

_NO_CHARACTER = re.compile("[\ud800-\udfff\ufffe\uffff]")
_PLAIN = bytes([9, 10, *range(32, 127)])


@dataclass(frozen=True)
class Report:
    run: RunFolder
    trials: Sequence[TrialResult]
    summary: Summary
    calibrations: Sequence[Calibration] = ()
    outdated_trials: int = 0  # left out, as older criteria graded them
    damaged_lines: Sequence[int] = ()
    earlier: str | None = None  # the name of the run that this one is compared against
    comparisons: Sequence[Comparison] = ()
    gates: Sequence[Gate] = ()

    @property
    def name(self) -> str:
        return self.run.path.resolve().name

    @cached_property
    def headlines(self) -> list[str]:
        """Of a run that compared versions or parts of the skills. They stand in place of its rates."""
        return headlines(self.run.info, self.summary.changes)

    @cached_property
    def outline(self) -> list[Block]:
        return list(outline(self.run.info, self.summary.changes, self.trials))

    @property
    def with_the_skills(self) -> str:
        """What follows "Passed" or "Failed" to say that the arm under test is meant."""
        return " with the skills" if self.run.info.tests_skills else ""

    def arm_label(self, arm: str) -> str:
        if not self.run.info.tests_skills:
            return "Result"
        if arm == SKILLED and not self.headlines:  # in a comparison, the other arms have skills too
            return "With the skills"
        return "Without" if arm == BASELINE else arm

    @property
    def rows_label(self) -> str:
        return f"{self.run.info.row_name.capitalize()}s"

    def figures(self, agent: AgentSummary) -> list[tuple[str, str]]:
        if self.run.info.tests_skills or not agent.skilled:
            return wording.figures(agent)
        trials = [trial for trial in self.trials if trial.agent == agent.agent]
        return [(self.rows_label, wording.totals(agent.skilled.trials)), *latency_rows(trials)]

    @cached_property
    def caveats(self) -> list[Caveat]:
        caveats = list(self.summary.caveats)
        if stopped := self.summary.incomplete:
            caveats.insert(0, Caveat("incomplete", f"This run stopped early, so trials are missing: {stopped}"))
        return caveats

    @cached_property
    def by_result(self) -> dict[tuple[str | None, str], list[TrialResult]]:
        """The trials of each scenario and agent."""
        return grouped(self.trials, lambda trial: (trial.scenario, trial.agent))

    @cached_property
    def judges(self) -> dict[str, str]:
        """Each judge that gave a verdict, with what is known of how far to trust it."""
        names = sorted({check.judge for trial in self.trials for check in trial.checks if check.judge} - {PERSON})
        return {name: "; ".join(self._calibrated(name)) or "not calibrated" for name in names}

    def _calibrated(self, judge: str) -> list[str]:
        return [wording.calibration(saved) for saved in self.calibrations if saved.judge == judge]

    def breakages(self) -> list[tuple[str, int]]:
        """Each reason why something went unmeasured, with the number of trials that it hit."""
        return Counter(reason for trial in self.trials for reason in what_broke(trial)).most_common()

    def open_checks(self) -> list[tuple[tuple[str, str], int]]:
        """Each scenario's id and check that keeps trials partly graded, with how many."""
        partly = [trial for trial in self.trials if trial.partly_graded]
        return Counter(
            (trial.scenario or UNPAIRED, check.text) for trial in partly for check in unmet(trial)
        ).most_common()


def latency_rows(trials: Sequence[TrialResult]) -> list[tuple[str, str]]:
    if not (found := latency(trials)):
        return []
    return [("Latency", f"median {wording.seconds(found.median_seconds)}, p95 {wording.seconds(found.p95_seconds)}")]


def what_broke(trial: TrialResult) -> list[str]:
    if trial.partly_graded:
        return []
    if trial.reason:
        return [trial.reason]
    reasons = [check.reason for check in trial.checks if check.status == "error"]
    if not reasons and trial.status == "error":
        return [NOTHING_MEASURED]
    return list(dict.fromkeys(reasons))


def unmet(trial: TrialResult) -> list[CheckResult]:
    """The checks that failed, broke or are open."""
    return [check for check in trial.checks if check.outcome not in ("pass", "skipped")]


def marks(check: CheckResult) -> list[str]:
    """Who decided a check, and how firmly."""
    found = []
    if check.judge:
        found.append("decided by a person" if check.judge == PERSON else f"judged by {check.judge}")
    if overruled := check.details.get("overruled"):
        found.append(f"{overruled.get('judge') or 'the program'} had said {overruled['status']}")
    if check.screening:
        found.append("provisional")
    if votes := check.details.get("votes"):
        found.append(f"votes: {wording.tallied(vote['status'] for vote in votes)}")
    return found


def explain(check: CheckResult) -> str:
    """A check's verdict with its reason and its quotes, as lines of plain text."""
    lines = [f"{check.status} {check.id}: {check.text}"]
    if found := marks(check):
        lines[0] += f" ({', '.join(found)})"
    if check.reason:
        lines.append(f"    {check.reason}")
    for evidence in check.evidence:
        lines.append(f"    {evidence.source}, event {evidence.event}:")
        lines += [f"    > {line}" for line in evidence.quote.split("\n")]
    return "\n".join(lines)


def inert(text: str) -> str:
    """Text that cannot drive a terminal, and that UTF-8 and XML can hold."""
    if text.isascii() and not text.encode().translate(None, _PLAIN):  # most text, told ten times as fast
        return text
    return _NO_CHARACTER.sub("\ufffd", printable(text))


def publishable(text: str) -> str:
    """Inert text without keys or home folders."""
    return inert(redact(text))


def published(value: Any) -> Any:
    """A JSON value with all its strings publishable."""
    if isinstance(value, str):
        return publishable(value)
    if isinstance(value, dict):
        return {key: published(item) for key, item in value.items()}
    return [published(item) for item in value] if isinstance(value, list | tuple) else value
