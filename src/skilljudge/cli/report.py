"""`skilljudge report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json
from skilljudge.core.errors import InputError, display_path

Format = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="html (default), markdown, junit, csv or skill-creator."),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Where to write it, or - for standard output. Default: standard output for markdown, junit and csv; "
        "else the run folder.",
    ),
]
Against = Annotated[
    str | None, typer.Option("--against", metavar="RUN", help="An earlier run. Exit 1 on a drop beyond noise.")
]


def command(
    run: options.Run = None,
    format: Format = None,
    output: Output = None,
    against: Against = None,
    fail_under: options.FailUnder = None,
    json: options.Json = None,
) -> None:
    """Write a run's report, and compare the run with an earlier one."""
    from skilljudge.analysis.gates import exit_code
    from skilljudge.core.config import load_config
    from skilljudge.pipeline.calibrate import current_calibrations
    from skilljudge.reports.console import open_console, printable
    from skilljudge.reports.formats import FORMATS, choose_format, load_report, report_json, write_report
    from skilljudge.reports.terminal_summary import print_findings

    config = load_config(fail_under=fail_under, json=json)
    format = choose_format(format, output)
    render, dash = FORMATS[format].render, output == Path("-")
    if dash and (render is None or config.json_output):
        raise InputError(f"--output - cannot be used with {'--json' if render else format}. Name a path.")
    report = load_report(config, run, against, lambda judge: current_calibrations(config, judge))
    if render and (dash or (output is None and format != "html" and not config.json_output)):
        sys.stdout.buffer.write(render(report).encode())
        for caveat in report.caveats:
            if caveat.code in ("damaged", "outdated"):  # CSV has no place for them
                print(printable(f"note: {caveat.text}"), file=sys.stderr)
        for gate in report.gates:
            print(printable("\n  ".join([f"{gate.verdict}: {gate.reason}", *gate.commands])), file=sys.stderr)
    elif config.json_output:
        print_json(report_json(report, write_report(report, format, output)))
    else:
        written = write_report(report, format, output)
        console = open_console()
        print_findings(console, report.summary, report.comparisons, report.gates, report.headlines)
        console.print(f"Wrote {printable(display_path(written))}", soft_wrap=True)
    raise typer.Exit(exit_code(report.gates))
