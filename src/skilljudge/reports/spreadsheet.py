"""CSV with a row for each check of each trial, in which no cell becomes a formula."""

import csv
import io
import re
from collections.abc import Iterator

from skilljudge.reports.report import Report, marks, publishable

TRIAL_COLUMNS = (
    *("scenario", "agent", "model", "arm", "trial", "ending", "trial_status", "trial_reason", "diagnosis"),
    *("baseline_verdict", "scripted", "run_incomplete", "seconds", "input_tokens", "cached_tokens", "output_tokens"),
    "cost_usd",
)
CHECK_COLUMNS = ("check", "tier", "text", "skilled_only", "status", "reason", "decided", "provisional", "evidence")

_LONGEST_CELL = 32_000  # Excel holds 32,767 characters, and spills the rest into rows of its own
# Also after a semicolon, a tab or a line end, where a spreadsheet that splits on those would start a cell.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "\u00a0\u200b\ufeff]*[=+\-@＝＋－＠])')


def render(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((*TRIAL_COLUMNS, *CHECK_COLUMNS))
    writer.writerows(map(_cell, row) for row in _rows(report))
    return text.getvalue()


def _rows(report: Report) -> Iterator[tuple[object, ...]]:
    results = {(scenario.id, result.agent): result for scenario, result in report.summary.results()}
    for t in report.trials:
        result = results.get((t.scenario or "", t.agent))
        diagnosis = result.diagnosis.kind if result and result.diagnosis else None
        start = (
            *(t.scenario, t.agent, t.model, t.arm, t.trial, t.ending, t.status, t.reason, diagnosis),
            *(result and result.baseline, t.scripted, report.summary.incomplete, t.seconds),
            *(t.usage.input_tokens, t.usage.cached_tokens, t.usage.output_tokens, t.usage.cost_usd),
        )
        if not t.checks:
            yield *start, *(None for _ in CHECK_COLUMNS)
        for c in t.checks:
            decided, quotes = ", ".join(marks(c)), "\n".join(evidence.quote for evidence in c.evidence)
            yield *start, c.id, c.tier, c.text, c.skilled_only, c.status, c.reason, decided, c.screening, quotes


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = publishable(value).strip()
    return _FORMULA.sub("'", text)[:_LONGEST_CELL]
