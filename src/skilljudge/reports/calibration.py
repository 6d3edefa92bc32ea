"""What `calibrate` prints: judges side by side, then where each went wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skilljudge.analysis.agreement import Estimate
from skilljudge.analysis.calibration import Graded, Measurement
from skilljudge.core.errors import display_path
from skilljudge.core.results.records import FORMAT_VERSION
from skilljudge.reports.console import one_line, printable
from skilljudge.reports.wording import count, dollars

_FIGURES = {
    "decided": "decided",
    "passes_right": "passes right",
    "fails_right": "fails right",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "kappa": "kappa",
    "false_pass_rate": "false-pass rate",
    "false_fail_rate": "false-fail rate",
}
_WHY_UNKNOWN = {"passes_right": "it passed none", "fails_right": "it failed none"}
_SHOWN = 5
_COLUMN_WIDTH = 24


def calibration_json(measurements: Sequence[Measurement], labels: Path) -> dict[str, Any]:
    """The first judge's figures stand at the top, so that a script for one judge need not know of others."""
    judges = [_figures(each) | {"results": [_result(graded) for graded in each.graded]} for each in measurements]
    return {"format_version": FORMAT_VERSION, "labels": str(labels), **_figures(measurements[0]), "judges": judges}


def _figures(measurement: Measurement) -> dict[str, Any]:
    found = measurement.agreement
    estimates: dict[str, Estimate | None] = {key: getattr(found, key) for key in _FIGURES}
    return {
        "judge": measurement.judge,
        "prompts": str(measurement.prompts) if measurement.prompts else None,
        "screening": any(graded.outcome.screening for graded in measurement.graded),
        "rows": found.rows,
        "unjudged": found.unjudged,
        **{key: estimate.value if estimate else None for key, estimate in estimates.items()},
        "intervals": {key: estimate.interval._asdict() if estimate else None for key, estimate in estimates.items()},
        "usage": asdict(measurement.usage),
    }


def _result(graded: Graded) -> dict[str, Any]:
    row, outcome = graded.row, graded.outcome
    return {
        "id": row.id,
        "assertion": row.assertion.text,
        "label": row.label,
        "status": outcome.status,
        "reason": outcome.reason,
        "evidence": [asdict(evidence) for evidence in outcome.evidence],
        "details": outcome.details,
    }


def print_calibration(console: Console, measurements: Sequence[Measurement], labels: Path) -> None:
    first = measurements[0].agreement
    labelled = f"{first.labelled(True)} labelled pass and {first.labelled(False)} fail"
    console.print(printable(f"{display_path(labels)}: {count(first.rows, 'row')}, {labelled}"), soft_wrap=True)
    fit = max(1, (console.width - 20) // _COLUMN_WIDTH)
    for start in range(0, len(measurements), fit):
        console.print()
        with console.capture() as table:
            console.print(_table(measurements[start : start + fit]))
        console.file.write("".join(f"{line.rstrip()}\n" for line in table.get().splitlines()))
    console.print("\n95% intervals are in brackets. A row with no verdict counts against accuracy.", style="dim")
    if any(graded.outcome.screening for each in measurements for graded in each.graded):
        console.print("local is a screening judge: a small model that runs on this machine.", style="dim")
    for measurement in measurements:
        _print_misses(console, measurement)
        if measurement.broke:
            console.print(
                f"\n{_name(measurement)} was not fully measured, so its figures are not saved.", style="yellow"
            )


def _name(measurement: Measurement) -> str:
    return printable(measurement.judge + (f" with {display_path(measurement.prompts)}" if measurement.prompts else ""))


def _table(measurements: Sequence[Measurement]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("", no_wrap=True)
    for measurement in measurements:
        table.add_column(Text(_name(measurement)), overflow="fold", min_width=_COLUMN_WIDTH - 4)
    for key, name in _FIGURES.items():
        table.add_row(name, *(_figure(each, key) for each in measurements))
    table.add_row("no verdict", *(count(each.agreement.unjudged, "row") for each in measurements))
    if any(each.usage.input_tokens for each in measurements):
        table.add_row(
            "cost", *(dollars(each.usage.cost_usd) if each.usage.input_tokens else "-" for each in measurements)
        )
    return table


def _figure(measurement: Measurement, key: str) -> str:
    estimate: Estimate | None = getattr(measurement.agreement, key)
    if estimate is None:
        return _WHY_UNKNOWN.get(key, "needs both labels")
    return f"{estimate.value:.3f} ({estimate.interval.low:.2f} to {estimate.interval.high:.2f})"


def _print_misses(console: Console, measurement: Measurement) -> None:
    if wrong := measurement.disagreements:
        rest = f", the worst {_SHOWN} here and all in --json" if len(wrong) > _SHOWN else ""
        console.print(f"\n{_name(measurement)}: {count(len(wrong), 'disagreement')}{rest}", style="bold")
        for graded in wrong[:_SHOWN]:
            kind = Text("false fail", "yellow") if graded.row.label else Text("false pass", "red")
            console.print(Text.assemble("  ", kind, "  ", one_line(graded.row.id, 64)))
            print_indented(console, one_line(graded.row.assertion.text, 300))
            for evidence in graded.outcome.evidence[:2]:
                print_indented(console, f'> "{one_line(evidence.quote, 200)}"', "cyan")
            if graded.outcome.reason:
                print_indented(console, one_line(graded.outcome.reason, 300), "dim")
    if unjudged := measurement.unjudged:
        console.print(f"\n{_name(measurement)}: {count(len(unjudged), 'row')} with no verdict", style="bold")
        causes = {graded.row.id: f"{graded.outcome.status}: {graded.outcome.reason}" for graded in unjudged}
        for cause, _ in Counter(causes.values()).most_common(_SHOWN):
            ids = [id for id, its in causes.items() if its == cause]
            console.print("  " + one_line(", ".join(ids[:3]), 60) + (f" and {len(ids) - 3} more" if ids[3:] else ""))
            print_indented(console, one_line(cause, 300), "dim")


def print_indented(console: Console, text: str, style: str = "") -> None:
    """Wrapped below an indent, with no padding at the ends of lines."""
    for line in Text(printable(text), style).wrap(console, console.width - 4):
        line.rstrip()
        console.print(Text("    ") + line)
