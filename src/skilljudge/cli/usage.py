"""`skilljudge usage`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json

Paths = Annotated[
    list[Path] | None,
    Argument(metavar="PATH", help="Session logs, or folders of them. Default: those of the installed CLIs."),
]


def command(paths: Paths = None, skills: options.Skills = None, json: options.Json = None) -> None:
    """Say how skills are used in session logs."""
    from skilljudge.authoring.usage.report import print_usage, usage_document
    from skilljudge.authoring.usage.sources import installed_skills
    from skilljudge.authoring.usage.survey import survey_logs
    from skilljudge.core.config import load_config
    from skilljudge.core.skills.model import find_skills

    config = load_config(skills=skills, json=json)
    on_disk = list(find_skills(config.skills))
    if not paths and not skills:
        on_disk += installed_skills()
    survey = survey_logs(paths or (), on_disk)
    if config.json_output:
        print_json(usage_document(survey))
    else:
        print_usage(survey)
