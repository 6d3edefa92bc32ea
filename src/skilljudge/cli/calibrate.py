"""`skilljudge calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json


def command(
    context: Context,
    labels: Annotated[
        Path,
        Argument(
            metavar="LABELS",
            help="Rows of query, response or transcript, assertion and label; or the folder of a reviewed run.",
        ),
    ],
    judge: Annotated[
        list[str] | None, Option("--judge", metavar="SPEC", help="The judge to measure. Repeat it to compare several.")
    ] = None,
    prompts: Annotated[
        list[Path] | None,
        Option("--prompts", metavar="DIR", help="Templates to compare with those in use. It may be repeated."),
    ] = None,
    limit: Annotated[int | None, Option("--limit", metavar="N", min=1, help="Use a sample of N rows.")] = None,
    seed: Annotated[int, Option("--seed", metavar="N", help="Draw another sample.")] = 0,
    votes: options.Votes = None,
    jobs: options.Jobs = None,
    cache: options.Cache = None,
    json: options.Json = None,
) -> None:
    """Measure how often a judge agrees with labelled rows."""
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.calibrate import calibrate
    from skilljudge.reports.calibration import calibration_json, print_calibration
    from skilljudge.reports.console import open_console

    config = options.config_from(context)
    measurements = run_sync(calibrate(config, labels, prompts or (), limit, seed))
    if config.json_output:
        print_json(calibration_json(measurements, labels))
    else:
        print_calibration(open_console(), measurements, labels)
    if any(each.broke for each in measurements):
        raise Exit(3)
