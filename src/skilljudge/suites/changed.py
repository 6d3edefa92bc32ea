"""Which scenarios a change in git touches."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import staged_files


def touched_since(ref: str, root: Path, skills: Sequence[Skill], scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Those whose own files changed, or a skill that they name. Any changed skill may fire on a negative control."""
    changed = _changed_files(ref, root)

    def touches(path: Path | None) -> bool:
        return path is not None and any(file.is_relative_to(path.resolve()) for file in changed)

    deleted = [file for file in changed if not file.exists()]
    names = {
        name
        for skill in skills
        if changed.intersection((skill.folder / file).resolve() for file in staged_files(skill))
        or any(file.is_relative_to(skill.folder.resolve()) for file in deleted)
        for name in skill.names
    }
    names |= {file.parent.name for file in deleted if file.name == "SKILL.md"}
    return [
        scenario
        for scenario in scenarios
        if names.intersection(scenario.skills)
        or (names and scenario.negative)
        or touches(scenario.source)
        or any(touches(fixture.source) for fixture in scenario.environment.files)
    ]


def _changed_files(ref: str, folder: Path) -> set[Path]:
    """Since this branch left `ref`, with uncommitted and untracked files."""
    top = Path(_git(folder, "rev-parse", "--show-toplevel").rstrip("\n"))
    commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", about=ref).strip()
    base = _git(top, "merge-base", commit, "HEAD", about=ref).strip()
    names = _git(top, "diff", "--name-only", "--no-renames", "-z", base)
    names += _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    return {(top / name).resolve() for name in names.split("\0") if name}


def _git(folder: Path, *arguments: str, about: str | None = None) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise InputError("--changed needs git, which is not installed") from None
    if done.returncode and about:
        raise InputError(f'--changed: git knows no "{about}" in this branch\'s history. In a shallow clone, fetch it.')
    if done.returncode:
        raise InputError(f"--changed: {os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout)
