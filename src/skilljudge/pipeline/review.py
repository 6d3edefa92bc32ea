"""A person's decisions on a run's judged checks: each replaces the judge's verdict, and becomes a label."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from skilljudge.core.errors import InputError
from skilljudge.core.results.labels import LABELS_NAME, NOT_APPLICABLE, append_label
from skilljudge.core.results.records import NOTHING_MEASURED, PERSON, CheckResult, Outcome, TrialResult, trial_status
from skilljudge.core.results.run_folder import RunFolder, content_digest
from skilljudge.core.scenario import Question
from skilljudge.judge.base import View
from skilljudge.judge.outputs import abridged
from skilljudge.judge.proof import locate
from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import read_facts

Decision = Literal["pass", "fail", "not_applicable"]

_SURE = 0.8  # a screening verdict with less confidence than this is a close call
_OVERRULED = {"status", "reason", "evidence", "by_absence", "fault", "skip", "judge", "screening", "details"}


@dataclass(frozen=True)
class Item:
    """A check to review, and why it comes where it does in the queue."""

    key: str
    check_id: str
    rank: int
    doubt: str


class Review:
    """Every decision is on disk before the next is asked for, so a review can end at any point."""

    def __init__(self, run: RunFolder, labels: Path | None = None, again: bool = False) -> None:
        if labels and (labels.is_dir() or labels.suffix != ".jsonl"):
            raise InputError("--labels must name a .jsonl file", labels)
        self.run, self.labels = run, labels or run.path / LABELS_NAME
        self.trials = {trial.key: trial for trial in run.trials()}
        self._scenarios = {scenario.id: scenario for scenario in run.info.scenarios}
        self._last_view: tuple[str, View] | None = None
        offered = [(trial, check) for trial in self.trials.values() for check in trial.checks if _offered(trial, check)]
        if not offered:
            raise InputError("this run has no behavior check that a person could grade", run.path)
        waiting = [(trial, check) for trial, check in offered if again or check.judge != PERSON]
        self.items = sorted((Item(t.key, c.id, *_doubt(c)) for t, c in waiting), key=lambda item: item.rank)

    def check(self, item: Item) -> CheckResult:
        return next(check for check in self.trials[item.key].checks if check.id == item.check_id)

    def view(self, item: Item) -> View:
        """What a judge is shown. Raises `InputError` if the transcript is no longer the one that was graded."""
        if self._last_view is None or self._last_view[0] != item.key:
            trial = self.trials[item.key]
            scenario = self._scenarios.get(trial.scenario or "")
            facts = read_facts(self._transcript(trial))
            view = build_view(scenario.query if scenario else "", facts, self._skills(trial))
            self._last_view = item.key, abridged(view, [Question(check.id, check.text) for check in trial.checks])
        return self._last_view[1]

    def decide(self, item: Item, decision: Decision, quote: str = "") -> None:
        """Raises `InputError`, and saves nothing, for a quote that is not in the agent's own text."""
        trial, check, view = self.trials[item.key], self.check(item), self.view(item)
        evidence = tuple(locate(quote, view)) if quote else check.evidence if check.status == decision else ()
        if quote and all(span.source == "output" for span in evidence):
            raise InputError("that quote is not in the agent's own messages, calls or files, or is too short")
        if decision == "not_applicable":
            outcome = Outcome.skipped("not_applicable", "it does not apply")
        else:
            absent = not evidence and check.forbids == (decision == "pass")
            outcome = Outcome(decision, evidence=evidence, by_absence=absent)
        overruled = check.details.get("overruled") or check.model_dump(mode="json", include=_OVERRULED)
        decided = check.model_copy(update={**vars(outcome), "judge": PERSON, "details": {"overruled": overruled}})
        checks = tuple(decided if each.id == check.id else each for each in trial.checks)
        reason = NOTHING_MEASURED if all(each.status == "skipped" for each in checks) else ""
        # The label goes first: if the run then cannot be written, the check is asked again and its label replaced.
        self._label(trial, check, view, decision)
        self.trials[item.key] = trial.model_copy(
            update={"checks": checks, "status": trial_status(checks), "reason": reason}
        )
        self.run.append(self.trials[item.key])

    def _skills(self, trial: TrialResult) -> Sequence[str]:
        scenario = self._scenarios.get(trial.scenario or "")
        return list(dict.fromkeys((*self.run.info.suite_skills, *(scenario.skills if scenario else ()))))

    def _transcript(self, trial: TrialResult) -> Path:
        if (path := self.run.transcript_of(trial)) is None:
            raise InputError("the transcript is no longer there", trial.transcript)
        if trial.transcript_digest not in (None, content_digest(path)):
            raise InputError("the transcript has changed since it was graded. Grade it again.", path)
        return path

    def _label(self, trial: TrialResult, check: CheckResult, view: View, decision: Decision) -> None:
        transcript = self._transcript(trial).resolve()
        folder = self.labels.resolve().parent
        # A path that is relative to the labels survives a move of the project, or of the run with its transcripts.
        near = transcript.is_relative_to(folder) or not folder.is_relative_to(self.run.path.resolve())
        row = {
            "id": f"{trial.key}#{check.id}",
            "query": view.query,
            "transcript": os.path.relpath(transcript, folder) if near else str(transcript),
            "skills": self._skills(trial),
            "assertion": check.text,
            "forbids": check.forbids,
            "label": decision if decision == NOT_APPLICABLE else decision == "pass",
            "labelled_by": PERSON,
            "date": f"{datetime.now(UTC):%Y-%m-%d}",
        }
        append_label(self.labels, row)


def _offered(trial: TrialResult, check: CheckResult) -> bool:
    uncounted = trial.arm == "baseline" and check.skilled_only
    return check.tier == "behavior" and trial.sound and trial.transcript is not None and not uncounted


def _doubt(check: CheckResult) -> tuple[int, str]:
    if check.judge == PERSON:
        return 6, "decided before"
    if not check.measured and check.skip != "not_applicable":
        return 0, "no verdict"
    if check.details.get("split"):
        return 1, "the votes were split"
    if check.details.get("confidence", 1) < _SURE:
        return 2, "a close call"
    if not check.evidence:
        return 3, "no quote"
    return (4, "a screening verdict") if check.screening else (5, "")
