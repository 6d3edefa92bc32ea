"""What a command that grades hands back."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.analysis.gates import Gate, exit_code, fail_under
from skilljudge.analysis.summary import Summary, grouped, summarize
from skilljudge.core.config import Config
from skilljudge.core.results.records import FORMAT_VERSION, PREVIOUS, SKILLED, TrialResult
from skilljudge.core.results.run_folder import RunFolder, in_order

PASSED, FAILED, BROKEN = 0, 1, 3


class Finished:
    """The trials of one command, and what they come to."""

    def __init__(self, folder: RunFolder, trials: Sequence[TrialResult], config: Config, interrupted: bool) -> None:
        self.folder, self.info, self.config, self.interrupted = folder, folder.info, config, interrupted
        self.trials = in_order(trials)
        self.passed_over = 0  # files that `grade` found to be no transcripts
        self.extras: dict[str, Any] = {}  # further keys of its JSON
        self.baseline_pages: list[Path] = []

    @cached_property
    def summary(self) -> Summary:
        return summarize(self.info, self.trials)

    @property
    def gate(self) -> Gate | None:
        """With `fail_under`, a pass rate decides in place of any single failure."""
        floor = self.config.fail_under
        return None if floor is None or self.info.command == "baseline" else fail_under(self.summary, floor)

    @property
    def exit_code(self) -> int:
        codes = self._baseline_codes() if self.info.command == "baseline" else self._trial_codes()
        if FAILED in codes:
            return FAILED
        return BROKEN if BROKEN in codes or self.info.incomplete else PASSED

    def _trial_codes(self) -> set[int]:
        """Only the arm under test can fail or be partly graded, but a trial of any arm can break."""
        if self.info.ablation:  # its arms are meant to fail
            return {BROKEN for section in self.info.ablation.sections if section.verdict == "undecided"}
        if self.info.comparisons and any(arm.name == PREVIOUS for arm in self.info.arms):
            return self._comparison_codes()
        codes = {BROKEN for trial in self.trials if trial.outcome == "error"}
        if gate := self.gate:
            return codes | {exit_code([gate])}
        skilled = [trial for trial in self.trials if trial.arm == SKILLED]
        codes |= {BROKEN for trial in skilled if trial.partly_graded}
        return codes | {FAILED for trial in skilled if trial.status == "fail"}

    def _comparison_codes(self) -> set[int]:
        """A check that fails in both versions is no worse. A scenario that could not be run may be."""
        changes = [change for change in self.summary.changes if change.arm == PREVIOUS]
        codes = {FAILED for change in changes if change.verdict == "worse"}
        codes |= {BROKEN for change in changes if change.may_be_worse}
        codes |= {BROKEN for trial in self.trials if trial.transcript is None and trial.outcome == "error"}
        return codes | {exit_code([self.gate])} if self.gate else codes

    def _baseline_codes(self) -> set[int]:
        codes = set()
        for trials in grouped(self.trials, lambda trial: (trial.scenario, trial.agent)).values():
            verdict = baseline_verdict(trials, self.info.baseline_trials)
            if verdict.verdict != "discriminates":
                codes.add(BROKEN if verdict.broken else FAILED)
        return codes

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "run": str(self.folder.path),
            "trials": [trial.model_dump(mode="json") for trial in self.trials],
            **self.summary.as_json(),
            "passed_over": self.passed_over,
            **self.extras,
        }
