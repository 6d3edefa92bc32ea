"""`skilljudge run`."""

from typing import Annotated, Any

from typer import Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import launch
from skilljudge.core.errors import InputError


@options.with_flags(options.LAUNCHING, "stop_early fail_under", options.TASKS, options.RUNNING)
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
    ablate: Annotated[
        str | None, Option("--ablate", metavar="SKILL", help="Find which parts of this skill its scenarios need.")
    ] = None,
    prefer: Annotated[bool, Option("--prefer", help="Also ask the judge which arm's work is better.")] = False,
    **flags: Any,
) -> None:
    """Launch the agent with the skills, and grade it."""
    from skilljudge.pipeline.plan import plan_run
    from skilljudge.suites.project import select_to_launch
    from skilljudge.suites.versions import with_versions

    chosen = select_to_launch(options.config_from(context), selection or (), flags["changed"])
    if ablate is None:
        chosen, versions = with_versions(chosen, against, variants or ())
        plan = plan_run(chosen, baseline, versions)
    elif baseline or against or variants or prefer:
        raise InputError("--ablate makes its own arms. It cannot go with --baseline, --against, --variant or --prefer.")
    else:
        from skilljudge.pipeline.ablation import plan_ablation

        plan = plan_ablation(chosen, ablate)
    launch(context, plan, prefer)
