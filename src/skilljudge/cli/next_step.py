"""The one thing to do after a run, with the command that does it."""

import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from skilljudge.core.errors import display_path
from skilljudge.core.files.paths import real
from skilljudge.core.results.records import BASELINE
from skilljudge.pipeline.finished import Finished
from skilljudge.reports.console import open_console, print_rows, printable
from skilljudge.reports.wording import urgency

_WHERE = "with `skilljudge review --web`, or in the report:"  # the command to paste is the one that ends by itself
_OF_ONE_FOLDER = ("out", "regrade", "retry_errors")


@dataclass(frozen=True)
class Step:
    advice: str
    command: str


def print_step(step: Step) -> None:
    """The command is on a line of its own and is never wrapped, so that it can be pasted."""
    console = open_console()
    print_rows(console, [("Next", step.advice)])
    console.print(f"  {printable(step.command)}", soft_wrap=True)


def next_step(context: typer.Context, run: Finished) -> Step:
    """First what keeps a result from being measured, then the worst result, then what is not known yet."""
    folder = display_path(run.folder.path)
    report = shlex.join([*_program(), "report", folder])
    if run.info.ablation or run.info.comparisons:
        return Step(f"Read the transcripts side by side {_WHERE}", report)
    if any(trial.outcome == "error" and not trial.reused for trial in run.trials):
        command = again(context, ["--out", folder, "--retry-errors"])
        return Step("Mend what broke, and redo only that:", command)
    diagnosed = [(one.id, result) for one, result in run.summary.results() if result.diagnosis]
    if diagnosed:
        id, result = min(diagnosed, key=lambda pair: urgency(pair[1]))
        if result.diagnosis and result.diagnosis.kind != "helps":
            return Step(f"{id}: {result.diagnosis.advice} Read the transcripts {_WHERE}", report)
    tested = [trial for trial in run.trials if trial.arm != BASELINE]
    if any(trial.outcome == "fail" for trial in tested):
        return Step(f"Read each failure within its transcript {_WHERE}", report)
    if any(trial.partly_graded for trial in run.trials):
        return Step("Decide the open checks yourself:", shlex.join([*_program(), "review", folder]))
    could_be_compared = not all(scenario.exempt for scenario in run.info.scenarios)
    if context.params.get("baseline") is False and could_be_compared:
        return Step(
            "See whether the agent would pass without the skills:", again(context, ["--baseline", "--out", folder])
        )
    return Step(f"Read the proof of each verdict {_WHERE}", report)


def again(context: typer.Context, flags: Sequence[str], without: Collection[str] = ()) -> str:
    """The command as it was given, with these flags."""
    given = _as_given(context, (*_OF_ONE_FOLDER, *without))
    return shlex.join([*_program(), str(context.info_name), *flags, *given])


def _program() -> list[str]:
    """This installation, which need not be on the path."""
    started = Path(sys.argv[0])
    is_module = started.name == "__main__.py"
    script = Path(sys.executable).with_name("skilljudge") if is_module else started
    if (found := shutil.which("skilljudge")) and real(Path(found)) == real(script):
        return ["skilljudge"]
    return [sys.executable, "-m", "skilljudge"] if is_module else [sys.argv[0]]


def _as_given(context: typer.Context, without: Collection[str]) -> list[str]:
    """The command's other flags and its arguments."""
    flags: list[str] = []
    arguments: list[str] = []
    for parameter in context.command.params:
        given: Any = context.params.get(parameter.name or "")
        if given is None or parameter.name in without:
            continue
        values = list(map(str, given if isinstance(given, list | tuple) else [given]))
        if parameter.param_type_name == "argument":
            arguments += values
        elif isinstance(given, bool):
            flags += (parameter.opts if given else parameter.secondary_opts)[:1]
        else:
            flags += [word for value in values for word in (parameter.opts[0], value)]
    if any(argument.startswith("-") for argument in arguments):
        flags.append("--")
    return [*flags, *arguments]
