"""From a run folder to its report."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from skilljudge.analysis.gates import Comparison, compare, doubted, fail_under, more_trials, regression_gate
from skilljudge.analysis.summary import Caveat, as_json, summarize
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.files.paths import write_whole
from skilljudge.core.results.records import FORMAT_VERSION, SKILLED, Calibration
from skilljudge.core.results.run_folder import INFO_NAME, RESULTS_NAME, Results, RunFolder, find_run
from skilljudge.reports import junit, markdown, skill_creator, spreadsheet
from skilljudge.reports.html import page
from skilljudge.reports.report import Report
from skilljudge.reports.wording import count
from skilljudge.sandbox.redact import config_secrets, never_publish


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
    never_publish(config_secrets(config))  # a transcript that was handed to `grade` still holds them
    run = find_run(config, name)
    results = run.results()
    trials = results.trials
    if results.outdated and not trials:
        raise InputError("every trial of this run was graded by older checks or judges. Run it again.", run.path)
    if not trials:
        raise InputError("this run has no trials, so there is nothing to report", run.path)
    summary = summarize(run.info, trials)
    summary = replace(summary, caveats=(*_left_out(run, results), *summary.caveats))
    judges = sorted({check.judge for trial in trials for check in trial.checks if check.judge})
    calibrations = [saved for judge in judges for saved in calibrations_of(judge)]
    report = Report(run, trials, summary, calibrations, len(results.outdated), results.damaged_lines)
    doubts = _doubts(run, results)
    if config.fail_under is not None:
        report = replace(report, gates=[doubted(fail_under(summary, config.fail_under), doubts)])
    if against is None:
        return report
    earlier = find_run(config, against)
    before = earlier.results()
    comparisons = compare(run.info, trials, earlier.info, before.trials)
    gate = doubted(regression_gate(comparisons, summary.incomplete), [*doubts, *_doubts(earlier, before)])
    if gate.status == "error":
        ways = [_how_to_settle(comparison, run, earlier) for comparison in comparisons]
        gate = replace(gate, commands=tuple(command for way in ways for command in way))
    return replace(report, earlier=earlier.path.resolve().name, comparisons=comparisons, gates=[*report.gates, gate])


def _left_out(run: RunFolder, results: Results) -> Iterator[Caveat]:
    if results.damaged_lines:
        yield Caveat("damaged", _damage(run, results))
    if results.outdated:
        ids = _some(trial.scenario for trial in results.outdated)
        trials = count(len(results.outdated), "trial")
        yield Caveat("outdated", f"Left out, as of older checks, judges, skills or settings: {trials} of {ids}.")


def _doubts(run: RunFolder, results: Results) -> list[str]:
    """Why no gate can pass on this run."""
    doubts = [_damage(run, results)] if results.damaged_lines else []
    counted = {(trial.scenario, trial.agent) for trial in results.trials if trial.arm == SKILLED}
    lost = [t.scenario for t in results.outdated if t.arm == SKILLED and (t.scenario, t.agent) not in counted]
    if lost:
        doubts.append(f"{display_path(run.path)} has results of older checks or judges only, for {_some(lost)}.")
    return doubts


def _damage(run: RunFolder, results: Results) -> str:
    return (
        f"{display_path(run.path / RESULTS_NAME)} is damaged at line {_some(results.damaged_lines)}, so results are "
        "missing. Delete what is damaged, and give the run's command again with --out to restore them."
    )


def _some(items: Iterable[object], most: int = 5) -> str:
    names = list(dict.fromkeys(map(str, items)))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _how_to_settle(comparison: Comparison, run: RunFolder, earlier: RunFolder) -> Iterator[str]:
    """Commands that add trials to the runs' folders. They keep those that there are."""
    if (more := more_trials(comparison)) is None:
        return
    sides = [(run, comparison.agent, "")]
    if more.in_both_runs:
        sides.append((earlier, comparison.earlier_agent, "  # with the skills and settings as they were then"))
    for folder, agent, note in sides:
        judges = [word for judge in folder.info.judges for word in ("--judge", judge)]
        flags = [*judges, "--out", display_path(folder.path)]
        if folder.info.command == "run":
            words = ["run", *more.scenarios, "--agent", agent, "--trials", str(more.trials), *flags]
            yield f"skilljudge {shlex.join(words)}{note}"
        elif folder.info.command == "grade":
            ids = _some(more.scenarios)
            yield f"skilljudge grade TRANSCRIPTS {shlex.join(flags)}  # {more.trials} for each of {ids}"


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
        "outdated_trials": report.outdated_trials,
        "damaged_lines": list(report.damaged_lines),
        "comparisons": as_json(report.comparisons),
        "gates": as_json(report.gates),
    }
