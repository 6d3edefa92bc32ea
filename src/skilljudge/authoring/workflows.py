"""The GitHub workflows that `init --github` writes."""

import json
import logging
import os
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from skilljudge.agents.program import CliAgent
from skilljudge.agents.table import AGENTS
from skilljudge.core.config import CONFIG_NAME, Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.write import write_whole

log = logging.getLogger(__name__)

_WORKFLOWS = ("skilljudge-check.yml", "skilljudge-run.yml")


def write_workflows(config: Config) -> list[Path]:
    """Write them at the top of the repository, and return those written. One that exists is left as it is."""
    top = next((folder for folder in (config.root, *config.root.parents) if (folder / ".git").exists()), config.root)
    # GitHub's own expressions use braces, so the templates use other marks.
    templates = Environment(
        loader=PackageLoader(__package__, "workflow_templates"),
        variable_start_string="[[",
        variable_end_string="]]",
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        finalize=_quoted,
    )
    values = {
        "folder": config.root.relative_to(top).as_posix(),
        "watched": _watched(config, top),
        "agent": config.agent[0],
        "judge": config.judge[0],
        "packages": {name: agent.package for name, agent in AGENTS.items() if issubclass(agent, CliAgent)},
        "trials": str(config.trials or 3),
    }
    texts = {name: templates.get_template(name).render(**values) for name in _WORKFLOWS}
    written = []
    for name, text in texts.items():
        path = top / ".github" / "workflows" / name
        if os.path.lexists(path):
            log.info("%s exists, and is left as it is.", display_path(path))
        else:
            write_whole(path, text)
            written.append(path)
    return written


def _watched(config: Config, top: Path) -> list[str]:
    """Path filters for what `check` reads."""
    places = [
        config.skills or config.root / "skills",
        config.scenarios or config.root / "scenarios",
        config.baselines or config.root / "baselines",
    ]
    filters = [(place, "" if place.is_file() else "/**") for place in places] + [(config.root / CONFIG_NAME, "")]
    escaped = (
        re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", place.relative_to(top).as_posix()) + below
        for place, below in filters
        if place.is_relative_to(top)
    )
    return [pattern.removeprefix("./") for pattern in dict.fromkeys(escaped)]


def _quoted(value: str) -> str:
    """JSON's strings are YAML's too."""
    if "${{" in value:
        raise InputError(f'"{value}" cannot go in a workflow, where GitHub would read it as an expression.')
    return json.dumps(value, ensure_ascii=False)
