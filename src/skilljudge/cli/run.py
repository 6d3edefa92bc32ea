"""`skilljudge run`."""

from typing import Annotated, Any

from typer import Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import launch


@options.with_flags(options.LAUNCHING, "fail_under", options.TASKS, options.RUNNING)
def command(
    context: Context,
    selection: options.Selection = None,
    baseline: Annotated[bool, Option("--baseline", help="Add the arm without skills, reusing a recorded one.")] = False,
    against: Annotated[
        str | None, Option("--against", metavar="REF", help="Compare with the skills at a git ref, or in a folder.")
    ] = None,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME=DIR", help="Compare with the skills in this folder too.")
    ] = None,
    **flags: Any,
) -> None:
    """Launch the agent with the skills, and grade it."""
    from skilljudge.pipeline.plan import plan_run
    from skilljudge.suites.project import select_to_launch
    from skilljudge.suites.versions import with_versions

    chosen = select_to_launch(options.config_from(context), selection or (), flags["changed"])
    chosen, versions = with_versions(chosen, against, variants or ())
    launch(plan_run(chosen, baseline, versions), flags["dry_run"], flags["retry_errors"])
