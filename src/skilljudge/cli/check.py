"""`skilljudge check`."""

from typing import Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json


def command(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="SKILL", help="Only these skills and their scenarios. Default: all.")
    ] = None,
    changed: Annotated[
        str | None, typer.Option("--changed", metavar="GIT_REF", help="Only what the changes since this ref touch.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option("--ignore", metavar="CODE", help="Leave out findings of this code. Repeat it.")
    ] = None,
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
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every finding, and how unusual assertions are read.")
    ] = False,
    json: options.Json = None,
) -> None:
    """Lint the suite, compile its snippets, find stale baselines."""
    from skilljudge.lint.check import check

    config = options.config_from(context)
    checked = check(config, names or (), changed, snippets=not no_snippets, record_known=record_known)
    if config.json_output:
        print_json(checked.as_json())
    else:
        from skilljudge.lint.terminal import print_checked

        print_checked(checked, verbose)
    raise typer.Exit(checked.exit_code)
