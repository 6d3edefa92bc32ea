"""How a command ends: its output and its exit code."""

import json
import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from skilljudge.core.errors import InputError, display_path

if TYPE_CHECKING:
    from skilljudge.pipeline.finished import Finished
    from skilljudge.pipeline.plan import Plan

log = logging.getLogger(__name__)


def print_json(document: Any) -> None:
    """Print the one document that `--json` promises."""
    json.dump(document, sys.stdout, indent=2)
    sys.stdout.write("\n")


def conclude(
    run: "Finished", show: Callable[["Finished"], None] | None = None, context: typer.Context | None = None
) -> NoReturn:
    """`context` is that of a command which can be given again with another judge."""
    from skilljudge.cli.judges import settling
    from skilljudge.cli.next_step import next_step, print_step
    from skilljudge.reports.console import printable

    settle = settling(context, run) if context else None
    has_results = bool(run.trials or run.info.incomplete or run.info.scenarios)
    if settle:
        run.extras["settle_command"] = settle.command
    if run.config.json_output:
        print_json(run.as_json())
    elif has_results and show:
        show(run)
    elif has_results:
        _print(run, bool(context and context.params["verbose"]))
    if run.info.incomplete:
        log.info("stopped early: %s", run.info.incomplete)
        log.info("To carry on, give the same command with --out %s", display_path(run.folder.path))
    elif run.config.json_output:
        if settle:
            print(printable(f"{settle.advice}\n  {settle.command}"), file=sys.stderr)
    elif context and run.trials:
        print_step(settle or next_step(context, run))
    raise typer.Exit(run.exit_code)


def _print(run: "Finished", verbose: bool) -> None:
    from skilljudge.core.results.records import BASELINE
    from skilljudge.reports.ablation import print_ablation
    from skilljudge.reports.changes import print_changes
    from skilljudge.reports.console import LABEL_WIDTH, open_console, print_rows, printable
    from skilljudge.reports.preferences import print_preferences
    from skilljudge.reports.terminal import print_outcomes, print_trials, skipped_rows
    from skilljudge.reports.terminal_summary import print_summary
    from skilljudge.reports.wording import count

    console = open_console()
    if run.info.comparisons:
        print_changes(console, run.info, run.summary.changes, run.trials)
    if run.info.ablation:
        print_ablation(console, run.info.ablation, run.trials)
    elif not run.info.comparisons or run.info.baseline_trials:
        trials = [trial for trial in run.trials if not run.info.comparisons or trial.arm == BASELINE]
        if verbose:
            print_trials(console, trials)
        else:
            print_outcomes(console, [trial for trial in trials if not (run.info.comparisons and trial.sound)])
        print_summary(console, run.summary, verbose)
        console.print()
        print_rows(console, [] if verbose else skipped_rows(run.trials))
    if run.info.ablation or (run.info.comparisons and not run.info.baseline_trials):  # no summary has said so
        print_rows(console, [("Scripted", one.text) for one in run.summary.caveats if one.code == "scripted"])
    print_preferences(console, run.info.preferences)
    print_rows(console, [("Gate", run.gate.reason)] if run.gate else [])
    print_rows(
        console, [("Ignored", f"{count(run.passed_over, 'file')} passed over: not transcripts")] * bool(run.passed_over)
    )
    for label, path in [*(("Recorded", page) for page in run.baseline_pages), ("Saved", run.folder.path)]:
        console.print(f"{label:{LABEL_WIDTH}}{printable(display_path(path))}", soft_wrap=True)


def launch(context: typer.Context, plan: "Plan", prefer: bool = False) -> None:
    """Carry out a plan, or only print it."""
    from skilljudge.cli.judges import may_ask, with_chosen_judge
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.estimate import carrying_on, estimate
    from skilljudge.pipeline.plan import check_readiness
    from skilljudge.pipeline.preference import with_preferences
    from skilljudge.pipeline.runner import run_plan
    from skilljudge.reports.console import open_console
    from skilljudge.reports.terminal import print_plan

    plan = replace(plan, regrades=bool(context.params["regrade"]))
    if not context.params["dry_run"] and plan.is_judged and may_ask(plan.config):
        check_readiness(plan)  # a run that cannot start asks nothing
        plan = replace(plan, selection=with_chosen_judge(plan.selection))
    if prefer:
        plan = with_preferences(plan)
    if not context.params["dry_run"]:
        conclude(run_sync(run_plan(plan, context.params["retry_errors"])), context=context)
    plan = carrying_on(plan, bool(context.params["retry_errors"]))
    document = plan.as_json() | {"estimate": estimate(plan)}
    if plan.config.json_output:
        print_json(document)
    else:
        print_plan(open_console(), document)
    try:
        check_readiness(plan)
    except InputError as problem:
        log.warning("This plan cannot start yet. %s", problem)
