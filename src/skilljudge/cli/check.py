"""`skilljudge check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

if TYPE_CHECKING:
    from skilljudge.lint.check import Checked

_STYLES = {"error": "bold red", "warning": "yellow", "note": "dim"}


def command(
    context: typer.Context,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    baselines: options.Baselines = None,
    agent: options.Agent = None,
    no_snippets: Annotated[bool, typer.Option("--no-snippets", help="Do not compile the skills' code blocks.")] = False,
    record_known: Annotated[
        bool, typer.Option("--record-known", help="Record today's snippet errors, so that only new ones fail.")
    ] = False,
    sandbox: options.Sandbox = None,
    cache: options.Cache = None,
    strict: Annotated[bool | None, typer.Option("--strict", help="Fail on warnings too.")] = None,
    json: options.Json = None,
) -> None:
    """Lint the suite, compile its snippets, find stale baselines."""
    from skilljudge.lint.check import check

    config = options.config_from(context)
    checked = check(config, snippets=not no_snippets, record_known=record_known)
    if config.json_output:
        print_json(checked.as_json())
    else:
        _print(checked)
    raise typer.Exit(checked.exit_code)


def _print(checked: "Checked") -> None:
    from rich.text import Text

    from skilljudge.core.errors import display_path
    from skilljudge.reports.console import one_line, open_console, printable
    from skilljudge.reports.wording import count

    console = open_console()
    unusual = [(id, each) for id, own in checked.readings.items() for each in own if not each.is_ordinary]
    if unusual:
        console.print("Assertions are read as requirements, but for these:")
        for id, reading in unusual:
            shown = one_line(f"{id} {reading.id} ({reading.summary}) {reading.text}", 200)
            console.print(Text(f"  {shown}"), soft_wrap=True)
        console.print()
    for finding in checked.findings:
        place = ":".join(str(part) for part in (finding.path and display_path(finding.path), finding.line) if part)
        level = (finding.level, _STYLES[finding.level])
        console.print(
            Text.assemble(printable(f"{place}: " if place else ""), level, f" {finding.code}"), soft_wrap=True
        )
        for line in Text(printable(finding.message)).wrap(console, console.width - 2):
            console.print(f"  {line.plain.rstrip()}", soft_wrap=True)
    found = [count(number, level) for level in ("error", "warning", "note") if (number := checked.count(level))]
    looked_at = f"{count(checked.skills, 'skill')}, {count(checked.scenarios, 'scenario')}"
    console.print("\n" * bool(found) + f"{looked_at}: {', '.join(found) or 'nothing found'}")
