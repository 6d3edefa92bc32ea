"""A golden run in a terminal: only the cases that need attention, and then the figures."""

from collections.abc import Sequence

from rich.console import Console

from skilljudge.analysis.rates import Tally
from skilljudge.analysis.summary import grouped
from skilljudge.core.results.records import TrialResult
from skilljudge.reports import wording
from skilljudge.reports.console import print_rows
from skilljudge.reports.report import latency_rows
from skilljudge.reports.terminal import print_trials

_MOST_SHOWN = 20


def print_golden(console: Console, trials: Sequence[TrialResult]) -> None:
    # One broken subject breaks every case in the same way, and that is said once.
    errors = grouped((trial for trial in trials if trial.status == "error"), lambda trial: trial.reason)
    shown = [trial for trial in trials if trial.status == "fail"][:_MOST_SHOWN]
    shown += [same[0] for same in errors.values()][:_MOST_SHOWN]
    print_trials(console, shown)
    if shown:
        console.print()
    tally = Tally.of(trial.status for trial in trials)
    rows = [("Subject", trial.agent) for trial in trials[:1]]
    rate = f"; pass rate {wording.percent(tally.rate)}" if tally.measured else ""
    rows.append(
        ("Cases", f"{tally.passed} passed, {tally.failed} failed, {wording.count(tally.errors, 'error')}{rate}")
    )
    if unshown := tally.failed + tally.errors - len(shown):
        rows.append(("Cases", f"{unshown} more did not pass, which `skilljudge report` lists"))
    rows += latency_rows(trials)
    notes = [f"{trial.scenario}: {note}" for trial in trials if trial.status == "pass" for note in trial.notes]
    more = [f"and {len(notes) - 3} more, which `skilljudge report` lists"] if notes[3:] else []
    print_rows(console, [*rows, *(("Notes", note) for note in (*notes[:3], *more))])
