"""From a run folder to its report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from skilljudge.analysis.gates import compare, fail_under, regression_gate
from skilljudge.analysis.summary import as_json, summarize
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.paths import write_whole
from skilljudge.core.results.records import FORMAT_VERSION, Calibration
from skilljudge.core.results.run_folder import INFO_NAME, RESULTS_NAME, find_run
from skilljudge.reports import junit, markdown, skill_creator, spreadsheet
from skilljudge.reports.html import page
from skilljudge.reports.report import Report


class Format(NamedTuple):
    file: str  # its name in the run folder; the suffix also tells the format from `--output`
    render: Callable[[Report], str] | None  # None: it is a folder


FORMATS = {
    "html": Format("report.html", page.render),
    "markdown": Format("report.md", markdown.render),
    "junit": Format("junit.xml", junit.render),
    "csv": Format("report.csv", spreadsheet.render),
    "skill-creator": Format("skill-creator", None),
}


def choose_format(name: str | None, output: Path | None) -> str:
    """The one that was named, else the one that the output's suffix stands for, else HTML."""
    if name is None:
        suffix = output.suffix.lower() if output else ""
        return next((key for key, format in FORMATS.items() if suffix and format.file.endswith(suffix)), "html")
    if name not in FORMATS:
        raise InputError(f'--format: unknown format "{name}". {suggest(name, FORMATS)}')
    return name


def load_report(
    config: Config, name: str | None, against: str | None, calibrations_of: Callable[[str], Sequence[Calibration]]
) -> Report:
    """`calibrations_of` gives what has been measured of a judge, by its name."""
    run = find_run(config, name)
    trials = run.trials()
    if not trials:
        raise InputError("this run has no trials, so there is nothing to report", run.path)
    summary = summarize(run.info, trials)
    judges = sorted({check.judge for trial in trials for check in trial.checks if check.judge})
    calibrations = [saved for judge in judges for saved in calibrations_of(judge)]
    gates = [] if config.fail_under is None else [fail_under(summary, config.fail_under)]
    report = Report(run, trials, summary, calibrations, gates=gates)
    if against is None:
        return report
    earlier = find_run(config, against)
    comparisons = compare(run.info, trials, earlier.info, earlier.trials())
    gates = [*gates, regression_gate(comparisons, summary.incomplete)]
    return replace(report, earlier=earlier.path.resolve().name, comparisons=comparisons, gates=gates)


def write_report(report: Report, format: str, output: Path | None) -> Path:
    """Write it where asked, or else into the run folder."""
    file, render = FORMATS[format]
    path = output or report.run.path / file
    if render is None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{format} is written as a folder, and this is a file", path)
        skill_creator.write(report, path)
        return path
    if path.is_dir():
        path /= file
    target = path.resolve()
    transcripts = (report.run.transcript_of(trial) for trial in report.trials)
    is_record = target.name in (INFO_NAME, RESULTS_NAME) and target.with_name(INFO_NAME).exists()
    if is_record or (target.exists() and any(t and t.samefile(target) for t in transcripts)):
        raise InputError("this file is part of a run. Name another for --output.", path)
    if path.exists() and not path.is_file():
        path.write_text(render(report), encoding="utf-8")  # a pipe or a device, which must not be replaced
    else:
        write_whole(target, render(report))
    return path


def report_json(report: Report, output: Path) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "run": str(report.run.path),
        "output": str(output),
        **report.summary.as_json(),
        "comparisons": as_json(report.comparisons),
        "gates": as_json(report.gates),
    }
