"""`skilljudge baseline`."""

from typing import Annotated, Any

from typer import Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import launch


@options.with_flags(options.LAUNCHING, options.TASKS, options.RUNNING)
def command(
    context: Context,
    selection: options.Selection = None,
    reuse: Annotated[
        bool, Option("--reuse", help="Grade recorded transcripts that still hold; launch the rest.")
    ] = False,
    **flags: Any,
) -> None:
    """Launch the agent without the skills, grade it, and record that."""
    from skilljudge.pipeline.plan import plan_baseline
    from skilljudge.suites.project import select_to_launch

    chosen = select_to_launch(options.config_from(context), selection or (), flags["changed"])
    launch(context, plan_baseline(chosen, reuse))
