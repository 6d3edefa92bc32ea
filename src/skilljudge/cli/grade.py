"""`skilljudge grade`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import conclude


@options.with_flags("scenarios skills baselines judge votes tiers batch fail_under", options.RUNNING)
def command(
    context: Context,
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Transcripts, or folders of them.")],
    scenario: Annotated[
        str | None, Option("--scenario", metavar="ID_OR_FILE", help="Grade them all against this scenario.")
    ] = None,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="The arm of them all, such as baseline.")] = None,
    agent: Annotated[
        str | None, Option("--agent", metavar="NAME[:MODEL]", help="Who made them all, in place of what each says.")
    ] = None,
    **flags: Any,
) -> None:
    """Grade transcripts that exist."""
    from skilljudge.cli.judges import may_ask, with_chosen_judge
    from skilljudge.core.concurrency import run_sync
    from skilljudge.judge.panel import needs_a_judge
    from skilljudge.pipeline.grade import grade_transcripts
    from skilljudge.suites.pairing import Pairing

    pairing = Pairing(options.config_from(context), paths, scenario, arm)
    selection = pairing.selection
    if pairing.files and needs_a_judge(selection.config, selection.scenarios) and may_ask(selection.config):
        pairing.selection = with_chosen_judge(selection)
    conclude(run_sync(grade_transcripts(pairing, agent, flags["retry_errors"])), context=context)
