"""`skilljudge route`."""

from typing import Annotated

from typer import Argument, Exit, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

_Cases = Annotated[
    list[str] | None,
    Argument(metavar="CASES", help="A corpus or a folder of them, or scenarios by id, glob or path. Default: all."),
]
_Router = Annotated[
    str | None, Option("--router", metavar="ROUTER", help="lexical (default), embedding[:MODEL] or command:CMD.")
]
_Threshold = Annotated[
    float | None,
    Option("--threshold", metavar="SCORE", help="The lowest score chosen, where the cases set none."),
]
_Timeout = Annotated[
    float | None, Option("--timeout", metavar="SECONDS", help="For one answer of a command or an endpoint.")
]
_Cache = Annotated[bool | None, Option("--cache/--no-cache", help="Reuse an endpoint's vectors.")]


def command(
    cases: _Cases = None,
    router: _Router = None,
    threshold: _Threshold = None,
    timeout: _Timeout = None,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    jobs: options.Jobs = None,
    cache: _Cache = None,
    json: options.Json = None,
) -> None:
    """Measure which skills an offline router picks.

    It is an early warning: only `run` shows what an agent loads.
    """
    from skilljudge.core.config import load_config
    from skilljudge.routing.route import route

    config = load_config(scenarios=scenarios, skills=skills, jobs=jobs, cache=cache, json=json)
    routing = route(cases or (), config, router=router, threshold=threshold, timeout=timeout)
    if config.json_output:
        print_json(routing.as_json())
    else:
        from skilljudge.reports.console import open_console
        from skilljudge.routing.results import print_routing

        print_routing(open_console(), routing)
    raise Exit(routing.exit_code)
