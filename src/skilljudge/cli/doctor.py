"""`skilljudge doctor`."""

from typing import TYPE_CHECKING

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

if TYPE_CHECKING:
    from skilljudge.doctor import Checkup


def command(
    context: typer.Context,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    agent: options.Agent = None,
    judge: options.Judge = None,
    sandbox: options.Sandbox = None,
    strict: options.Strict = None,
    json: options.Json = None,
) -> None:
    """Say what is installed, logged in and missing."""
    from skilljudge.doctor import examine

    config = options.config_from(context)
    checkup = examine(config)
    if config.json_output:
        print_json(checkup.as_json())
    else:
        _print(checkup)
    raise typer.Exit(1 if checkup.lacking else 0)


def _print(checkup: "Checkup") -> None:
    import textwrap

    from rich.text import Text

    from skilljudge.reports.console import open_console, printable

    console = open_console()
    width = min(max(len(item.readiness.name) for items in checkup.groups.values() for item in items), 24)
    indent = " " * (width + 13)
    for title, items in checkup.groups.items():
        console.print(Text(title.capitalize(), "bold"))
        for item in items:
            state = item.readiness
            mark = ("ready    ", "green") if state.ready else ("missing  ", "red" if item.needed else "yellow")
            lines = textwrap.wrap(state.detail, max(console.width - len(indent), 20), break_long_words=False)
            lines += [f"-> {state.mend}"] if state.mend else []  # never wrapped, so that it can be copied
            detail = f"\n{indent}".join(map(printable, lines))
            console.print(Text.assemble("  ", mark, f"{printable(state.name):{width}}  ", detail), soft_wrap=True)
        console.print()
    lacking = printable(", ".join(dict.fromkeys(state.name for state in checkup.lacking)))
    console.print(f"A run here needs, and lacks: {lacking}." if lacking else "A run can start here.")
    if not all(item.readiness.ready for item in checkup.groups.get("toolchains", ())):
        console.print("A check that needs a missing toolchain is skipped.")
