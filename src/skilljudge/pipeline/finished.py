"""What a command that grades hands back."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.analysis.gates import Gate, exit_code, fail_under
from skilljudge.analysis.summary import Summary, grouped, summarize
from skilljudge.core.config import Config
from skilljudge.core.results.records import FORMAT_VERSION, TrialResult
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
        if self.info.command == "baseline":
            codes = self._baseline_codes()
        else:
            failed = any(trial.status == "fail" and trial.arm == "skilled" for trial in self.trials)
            codes = {exit_code([self.gate]) if self.gate else FAILED if failed else PASSED}
            codes |= {BROKEN for trial in self.trials if trial.status == "error"}
        return FAILED if FAILED in codes else BROKEN if BROKEN in codes or self.info.incomplete else PASSED

    def _baseline_codes(self) -> set[int]:
        series = grouped(self.trials, lambda trial: (trial.scenario, trial.agent)).values()
        verdicts = [baseline_verdict(trials, self.info.baseline_trials) for trials in series]
        return {PASSED if v.verdict == "discriminates" else BROKEN if v.broken else FAILED for v in verdicts}

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "run": str(self.folder.path),
            "trials": [trial.model_dump(mode="json") for trial in self.trials],
            **self.summary.as_json(),
            "passed_over": self.passed_over,
            **self.extras,
        }
