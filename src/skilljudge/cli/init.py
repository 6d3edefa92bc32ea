"""`skilljudge init`."""

from typing import TYPE_CHECKING, Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

if TYPE_CHECKING:
    from skilljudge.authoring.init import Started


def command(
    context: typer.Context,
    scenarios: options.Scenarios = None,
    skills: options.Skills = None,
    agent: options.Agent = None,
    judge: options.Judge = None,
    github: Annotated[bool, typer.Option("--github", help="Also write workflows for GitHub Actions.")] = False,
    with_skill: Annotated[
        bool, typer.Option("--with-skill", help="Also install a skill that teaches your coding agent to use this.")
    ] = False,
    json: options.Json = None,
) -> None:
    """Write a config, and a scenario for each skill that has none."""
    from skilljudge.authoring.init import install_our_skill, start_suite
    from skilljudge.cli.judges import ask_for_judge, may_ask, remember
    from skilljudge.core.config import load_config

    config = options.config_from(context)
    chosen = ask_for_judge(config) if may_ask(config) else None
    if chosen:
        config = config.model_copy(update={"judge": (chosen,)})
    started = start_suite(config, github)
    if chosen and "judge" not in load_config().model_fields_set:  # the config was there already
        remember(chosen)
    if with_skill:
        install_our_skill(config, started)
    if config.json_output:
        files = {"written": [*map(str, started.written)], "kept": [*map(str, started.kept)]}
        print_json({"format_version": 1, "skills": started.skills, **files})
    else:
        _print(started)


def _print(started: "Started") -> None:
    import shlex

    from skilljudge.core.errors import display_path
    from skilljudge.reports.console import open_console, printable

    lines = [f"wrote  {display_path(path)}" for path in started.written]
    lines += [f"kept   {display_path(path)}" for path in started.kept]
    if not started.skills:
        lines += ["", "No skills were found. Put one in skills/NAME/SKILL.md, or name their folder"]
        lines += ["with --skills, and run `skilljudge init` again."]
    elif started.scenarios:
        first = shlex.quote(started.scenarios[0])
        lines += ["", "In each new scenario, write what a user would ask and what a good answer does."]
        lines += ["Or delete it, and have a model write some with `skilljudge draft SKILL`.", "Then:"]
        lines += ["  skilljudge doctor", f"  skilljudge run {first}", f"  skilljudge baseline {first}"]
    else:
        lines += ["", "Every skill has a scenario. Next:", "  skilljudge doctor", "  skilljudge run"]
    open_console().print("\n".join(map(printable, lines)), soft_wrap=True)
