"""`skilljudge list`."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

if TYPE_CHECKING:
    from skilljudge.core.scenario import Scenario
    from skilljudge.judge.reading import ShownReading

_WIDEST_COLUMN = 40


def command(
    selection: options.Selection = None,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also print each query, and how each assertion is read.")
    ] = False,
    json: options.Json = None,
) -> None:
    """List the scenarios."""
    from skilljudge.core.config import load_config
    from skilljudge.reports.console import printable
    from skilljudge.suites.project import Project, list_document, passed_over_note, problems_among

    config = load_config(scenarios=scenarios, skills=skills, json=json)
    project = Project(config)
    suite = project.suite
    chosen = project.select(selection or ())
    readings = project.readings(chosen) if verbose or config.json_output else {}
    passed_over = () if selection else suite.passed_over
    if config.json_output:
        print_json(list_document(chosen, readings, passed_over))
    else:
        if chosen:
            _print(chosen, readings)
        if passed_over:
            print(printable(passed_over_note(passed_over)))
    sys.stdout.flush()
    problems = problems_among(suite, selection or ())
    for problem in problems:
        print(printable(str(problem)), file=sys.stderr)
    raise typer.Exit(2 if problems else 0)


def _print(scenarios: Sequence["Scenario"], readings: Mapping[str, Sequence["ShownReading"]]) -> None:
    """A line for each, and more for one that has `readings`."""
    from rich.text import Text

    from skilljudge.reports.console import one_line, open_console, printable
    from skilljudge.reports.wording import count

    console = open_console()
    width = min(_WIDEST_COLUMN, max(len(scenario.id) for scenario in scenarios))
    for scenario in scenarios:
        id = printable(scenario.id).ljust(width)
        console.print(Text.assemble((id, "bold"), "  ", (one_line(_expects(scenario), 200), "dim")), soft_wrap=True)
        if scenario.id not in readings:
            continue
        console.print("  " + one_line(scenario.query, console.width - 2), soft_wrap=True)
        for reading in readings[scenario.id]:
            line = one_line(f"{reading.id} ({reading.summary}) {reading.text}", console.width - 4)
            console.print(Text(f"    {line}", "dim"), soft_wrap=True)
    negative = sum(scenario.negative for scenario in scenarios)
    console.print(f"\n{count(len(scenarios), 'scenario')}, {count(negative, 'negative control')}")
    notes = {key for scenario in scenarios for key in scenario.notes} - {"description"}
    if notes:
        console.print(
            one_line(f"Keys read as notes, and not checked: {', '.join(sorted(notes))}", 1000), soft_wrap=True
        )


def _expects(scenario: "Scenario") -> str:
    from skilljudge.suites.governed.offer import bundle_checks
    from skilljudge.suites.task.spec import task_of

    counts = {
        "judged": len(scenario.expected_behavior),
        "machine": len(scenario.machine_checkable) + len(scenario.rules) + len([*bundle_checks(scenario)]),
        "unsupported": len(scenario.unsupported),
    }
    trigger = "negative" if scenario.negative else " + ".join(scenario.skills)
    parts = [
        "verifier" if task_of(scenario) else "",
        trigger,
        *(f"{number} {kind}" for kind, number in counts.items() if number),
    ]
    return ", ".join(filter(None, parts)) or "no checks"
