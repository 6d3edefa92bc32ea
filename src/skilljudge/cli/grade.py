"""`skilljudge grade`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import conclude


def command(
    context: Context,
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Transcripts, or folders of them.")],
    scenario: Annotated[
        str | None, Option("--scenario", metavar="ID_OR_FILE", help="Grade them all against this scenario.")
    ] = None,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="skilled or baseline, for them all.")] = None,
    agent: Annotated[
        str | None, Option("--agent", metavar="NAME[:MODEL]", help="Who made them all, in place of what each says.")
    ] = None,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    baselines: options.Baselines = None,
    judge: options.Judge = None,
    votes: options.Votes = None,
    tiers: options.Tiers = None,
    batch: Annotated[bool | None, Option("--batch", help="Use the provider's batch API: half price, and slow.")] = None,
    fail_under: options.FailUnder = None,
    sandbox: options.Sandbox = None,
    strict: options.Strict = None,
    jobs: options.Jobs = None,
    executor: options.Executor = None,
    out: options.Out = None,
    retry_errors: options.RetryErrors = False,
    cache: options.Cache = None,
    json: options.Json = None,
) -> None:
    """Grade transcripts that exist."""
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.grade import grade_transcripts
    from skilljudge.suites.pairing import Pairing

    pairing = Pairing(options.config_from(context), paths, scenario, arm)
    conclude(run_sync(grade_transcripts(pairing, agent, retry_errors)))
