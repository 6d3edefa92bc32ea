"""`skilljudge baseline`."""

from typing import Annotated

from typer import Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import launch


def command(
    context: Context,
    selection: options.Selection = None,
    reuse: Annotated[
        bool, Option("--reuse", help="Grade recorded transcripts that still hold; launch the rest.")
    ] = False,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    baselines: options.Baselines = None,
    agent: options.Agent = None,
    judge: options.Judge = None,
    votes: options.Votes = None,
    tiers: options.Tiers = None,
    trials: options.Trials = None,
    until_settled: options.UntilSettled = None,
    max_trials: options.MaxTrials = None,
    changed: options.Changed = None,
    timeout: options.Timeout = None,
    idle_timeout: options.IdleTimeout = None,
    max_turns: options.MaxTurns = None,
    max_cost: options.MaxCost = None,
    live: options.Live = None,
    dry_run: options.DryRun = False,
    dataset: options.Dataset = None,
    task_manifest: options.TaskManifest = None,
    rootfs: options.Rootfs = None,
    sandbox: options.Sandbox = None,
    strict: options.Strict = None,
    jobs: options.Jobs = None,
    executor: options.Executor = None,
    out: options.Out = None,
    retry_errors: options.RetryErrors = False,
    cache: options.Cache = None,
    json: options.Json = None,
) -> None:
    """Launch the agent without the skills, grade it, and record that."""
    from skilljudge.pipeline.plan import plan_baseline
    from skilljudge.suites.project import select_to_launch

    chosen = select_to_launch(options.config_from(context), selection or (), changed)
    launch(plan_baseline(chosen, reuse), dry_run, retry_errors)
