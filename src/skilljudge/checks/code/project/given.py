"""The files that the agent was given, which its own are laid over."""

import os
from pathlib import Path

from skilljudge.checks.code.programs import scratch_project
from skilljudge.checks.code.project.layout import NOT_THE_PROJECT
from skilljudge.core.files.text import MAX_DOCUMENT_BYTES
from skilljudge.core.scenario import GradingContext
from skilljudge.sandbox.paths import read_plain_file
from skilljudge.sandbox.workspace import place_fixtures


def fixture_files(context: GradingContext) -> dict[str, bytes]:
    """The scenario's `files`, as its author wrote them."""
    if not context.scenario.environment.files:
        return {}
    with scratch_project({}) as folder:
        place_fixtures(context.scenario.environment.files, folder)
        return _read(folder)


def setup_files(context: GradingContext) -> dict[str, bytes]:
    """What is left of the scenario's `setup`. Only the workspace has that."""
    return _read(context.workspace) if context.scenario.environment.setup and context.workspace else {}


def _read(folder: Path) -> dict[str, bytes]:
    files = {}
    for parent, folders, names in os.walk(folder):
        is_agents_own = Path(parent).name.startswith(".")  # where an agent's CLI is given the skills
        folders[:] = [
            name for name in folders if name not in NOT_THE_PROJECT and not (is_agents_own and name == "skills")
        ]
        for name in names:
            path = Path(parent, name).relative_to(folder).as_posix()
            if (data := read_plain_file(folder, path, MAX_DOCUMENT_BYTES)) is not None:
                files[path] = data
    return files
