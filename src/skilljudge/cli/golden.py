"""`skilljudge golden`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import conclude

if TYPE_CHECKING:
    from skilljudge.pipeline.finished import Finished


@options.with_flags("sandbox fail_under jobs out json")
def command(
    context: Context,
    cases: Annotated[list[Path], Argument(metavar="CASES", help="JSON, JSON Lines or YAML files, or folders of them.")],
    subject: Annotated[
        list[str],
        Option(
            "--subject",
            metavar="SUBJECT",
            help="skillware:ID, python:module:function or command:CMD. Repeat it for a pipeline.",
        ),
    ],
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="INPUT", help="The next subject's input, as in '{text: $output.answer}'."),
    ] = None,
    match: Annotated[str | None, Option("--match", metavar="MODE", help="exact (default) or subset.")] = None,
    tolerance: Annotated[
        str | None, Option("--tolerance", metavar="N", help="How far a number may be off: 0.01, or 1%.")
    ] = None,
    live: Annotated[bool, Option("--live", help="Use the real network, and no mocks.")] = False,
    pass_env: Annotated[
        list[str] | None, Option("--pass-env", metavar="NAME", help="Let this variable reach a Skillware subject.")
    ] = None,
    timeout: Annotated[
        float | None, Option("--timeout", metavar="SECONDS", help="For one call of a subject. Default: 30.")
    ] = None,
    **flags: Any,
) -> None:
    """Check outputs against expected ones, with no model."""
    from skilljudge.analysis.economics import latency
    from skilljudge.analysis.summary import as_json
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.plan import plan_with_agent
    from skilljudge.pipeline.runner import run_plan
    from skilljudge.suites.golden.case import flag_settings, read_cases
    from skilljudge.suites.golden.subject import Chain
    from skilljudge.suites.golden.suite import golden_suite

    config = options.config_from(context)
    chain = Chain.parse(subject, maps or ())
    suite = read_cases(cases, flag_settings(match, tolerance), config.out)
    selection, agent = run_sync(golden_suite(config, suite, chain, live, pass_env or ()))
    run = run_sync(run_plan(plan_with_agent("golden", selection, agent)))
    run.extras["latency"] = as_json(latency(run.trials))
    conclude(run, _print)


def _print(run: "Finished") -> None:
    from skilljudge.core.errors import display_path
    from skilljudge.reports.console import LABEL_WIDTH, open_console, print_rows, printable
    from skilljudge.suites.golden.report import print_golden

    console = open_console()
    print_golden(console, run.trials)
    print_rows(console, [("Gate", run.gate.reason)] if run.gate else [])
    console.print(f"{'Saved':{LABEL_WIDTH}}{printable(display_path(run.folder.path))}", soft_wrap=True)
