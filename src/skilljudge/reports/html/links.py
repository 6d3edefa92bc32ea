"""The addresses of proofs. They hold ids, never places, so a link means the same in every later report."""

from collections.abc import Sequence
from urllib.parse import urlencode

from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import TrialResult
from skilljudge.reports.report import UNPAIRED, publishable


def trial_id(trial: TrialResult) -> str:
    """A trial's key may be a path, and its number depends on which other files were graded with it."""
    return digest(trial.key)[:10]


def check_id(id: str, text: str) -> str:
    """An id such as b2 goes to another assertion when one is put before it, so the text has a part in it."""
    return f"{publishable(id)}~{digest(text)[:6]}"


def link(trials: Sequence[TrialResult], check: str | None = None, event: int | None = None) -> str:
    """To these trials of one scenario and agent, the first in front; and there to a check, or else to an event."""
    first = trials[0]
    parts = {"scenario": publishable(first.scenario or UNPAIRED), "agent": publishable(first.agent)}
    if named := next((one for trial in trials for one in trial.checks if one.id == check), None):
        parts["check"] = check_id(named.id, named.text)
    parts["trials"] = ",".join(map(trial_id, trials))
    if event is not None:
        parts["event"] = str(event)
    return "#" + urlencode(parts, safe="/,:")
