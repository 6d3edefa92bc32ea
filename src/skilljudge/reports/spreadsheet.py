"""CSV with a row for each check of each trial, in which no cell becomes a formula."""

import csv
import io
import re
from collections.abc import Iterator

from skilljudge.reports.report import Report, marks, publishable

COLUMNS = """
    scenario agent model arm trial ending trial_status trial_reason diagnosis baseline_verdict scripted run_incomplete
    seconds input_tokens cached_tokens output_tokens cost_usd
    check tier text skilled_only status reason decided provisional evidence check_diagnosis partly_graded
    change arm_source section_verdict preference
""".split()  # noqa: SIM905

_LONGEST_CELL = 32_000  # Excel holds 32,767 characters, and spills the rest into rows of its own
# Also after a semicolon, a tab or a line end, where a spreadsheet that splits on those would start a cell.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "\u00a0\u200b\ufeff]*[=+\-@＝＋－＠])')


def render(report: Report) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in _rows(report))
    return text.getvalue()


def _rows(report: Report) -> Iterator[dict[str, object]]:
    results = {(scenario.id, result.agent): result for scenario, result in report.summary.results()}
    info = report.run.info
    changes = {(one.arm, one.scenario, one.agent, one.check): one.verdict for one in report.summary.changes}
    sections = {one.arm: one.verdict for one in info.ablation.sections} if info.ablation else {}
    preferences = {(one.arm, one.scenario, one.agent, one.trial): one.verdict for one in info.preferences}
    sources = {arm.name: arm.source for arm in info.arms}
    for trial in report.trials:
        series = trial.arm, trial.scenario or "", trial.agent
        result = results.get((trial.scenario or "", trial.agent))
        diagnoses = {(c.id, c.text): c.diagnosis.kind for c in (result.checks if result else ()) if c.diagnosis}
        row = {
            **trial.model_dump(include={"scenario", "agent", "model", "arm", "trial", "ending", "scripted", "seconds"}),
            **{
                name: getattr(trial.usage, name)
                for name in ("input_tokens", "cached_tokens", "output_tokens", "cost_usd")
            },
            "trial_status": trial.status,
            "partly_graded": trial.partly_graded,
            "trial_reason": trial.reason,
            "diagnosis": result and result.diagnosis and result.diagnosis.kind,
            "baseline_verdict": result and result.baseline,
            "run_incomplete": report.summary.incomplete,
            "arm_source": sources.get(trial.arm),
            "section_verdict": sections.get(trial.arm),
            "preference": preferences.get((*series, trial.trial)),
        }
        if not trial.checks:
            yield row
        for check in trial.checks:
            yield {
                **row,
                **check.model_dump(include={"tier", "text", "skilled_only", "status", "reason"}),
                "check": check.id,
                "change": changes.get((*series, check.id)),  # of the skilled arm, beside this row's
                "decided": ", ".join(marks(check)),
                "provisional": check.screening,
                "evidence": "\n".join(evidence.quote for evidence in check.evidence),
                "check_diagnosis": diagnoses.get((check.id, check.text)),
            }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = publishable(value).strip()
    return _FORMULA.sub("'", text)[:_LONGEST_CELL]
