"""The skills that a task brings with it."""

from dataclasses import replace
from pathlib import Path

from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.read import find_skills


def task_skills(environment: Path) -> tuple[Skill, ...]:
    """Those in `skills/`, or else anywhere in the environment. No link in one may lead to the tests or solution."""
    folder = environment / "skills" if (environment / "skills").is_dir() else environment
    found = find_skills(folder) if folder.is_dir() else ()
    return tuple(replace(skill, project=environment) for skill in found)
