"""The copy of the skills that an agent gets: all that they hold, but for the evals, which hold the answers."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import MEGABYTE
from skilljudge.core.skills.model import Skill

log = logging.getLogger(__name__)

MAX_SKILL_FILES = 20_000
MAX_SKILL_BYTES = 1024 * MEGABYTE

EVAL_FOLDERS = ("evals", "evaluations")
EVAL_FILE = re.compile(r"(.+[._-])?(evals|eval[_-]queries|trigger[_-]evals?)\.(jsonl?|ya?ml|csv)|eval\.ya?ml")
_CLUTTER = {".git", ".hg", ".svn", ".venv", ".env", "__pycache__", ".DS_Store", STATE_FOLDER, CONFIG_NAME}


def stage_skills(skills: Sequence[Skill], into: Path) -> None:
    """Copy each skill to `into/<its folder's name>`. The copy holds no links, so nothing in it leads back."""
    skills = [skill for skill in skills if not skill.bundle]
    if clash := first_clash(skills):
        cause = f"has the same name as {display_path(clash[0].folder)}, so an agent would get only one. Rename one"
        raise InputError(cause, clash[1].folder)
    for skill in skills:
        for file in staged_files(skill):
            copy = into / skill.folder.name / file.relative_to(skill.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def first_clash(skills: Sequence[Skill]) -> tuple[Skill, Skill] | None:
    """Two skills that would be staged in one folder."""
    seen: dict[str, Skill] = {}
    for skill in skills:
        if (other := seen.setdefault(skill.folder.name, skill)) is not skill:
            return other, skill
    return None


def staged_files(skill: Skill) -> list[Path]:
    """The files that an agent gets, as paths below `skill.folder`."""
    files: list[Path] = []
    size = 0
    for file in _Walk(skill).files(skill.folder, ()):
        files.append(file)
        if (size := size + file.stat().st_size) > MAX_SKILL_BYTES:
            raise InputError(f"holds more than the limit of {MAX_SKILL_BYTES // MEGABYTE} MB", skill.folder)
    return files


def skills_version(skills: Sequence[Skill]) -> str:
    """A short digest of what an agent gets. It is the same on every machine, and editing an eval leaves it alone."""
    digest = hashlib.sha256()
    for skill in sorted(skills, key=lambda skill: skill.folder.name):
        for file in staged_files(skill):
            with file.open("rb") as content:
                name = os.fsencode(file.relative_to(skill.folder.parent).as_posix())
                digest.update(name + b"\0" + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:12]


class _Walk:
    """One walk through a skill. Every decision is made on where a path really leads."""

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._home = skill.folder.resolve()
        self._reach = [self._home, *([skill.project.resolve()] if skill.project else [])]
        withheld = [*skill.withheld, *(place / name for place in self._reach for name in EVAL_FOLDERS)]
        self._withheld = [target for path in withheld if not self._home.is_relative_to(target := real(path))]
        # Where the scenario folder is the skill's own or lies above it, scenarios are told by their content.
        self._among_scenarios = any(self._home.is_relative_to(real(path)) for path in skill.withheld)
        self._entries = 0

    def files(self, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        above = (*above, real(folder))
        for path in sorted(folder.iterdir()):
            self._entries += 1
            if self._entries > MAX_SKILL_FILES:
                raise InputError(f"holds more than the limit of {MAX_SKILL_FILES:,} files", self._skill.folder)
            target = real(path) if path.is_symlink() else above[-1] / path.name
            if self._is_left_out(path, target):
                continue
            if path.is_symlink() and path != self._skill.file and (reason := self._refusal(target, above)):
                log.warning("%s is left out of the staged skill: the link %s.", display_path(path), reason)
            elif path.is_dir():
                yield from self.files(path, above)
            elif path.is_file():
                yield path

    def _is_left_out(self, path: Path, target: Path) -> bool:
        if path.name in _CLUTTER or EVAL_FILE.fullmatch(path.name) or EVAL_FILE.fullmatch(target.name):
            return True
        if target.name in EVAL_FOLDERS and (target.parent / "SKILL.md").exists():
            return True
        if self._among_scenarios and target.suffix in (".json", ".jsonl", ".yaml", ".yml", ".csv") and target.is_file():
            with target.open("rb") as file:
                if re.search(rb"expected_behaviou?r|should_trigger|tool_sequence_contains", file.read(MEGABYTE)):
                    return True
        return any(target.is_relative_to(place) for place in self._withheld)

    def _refusal(self, target: Path, above: tuple[Path, ...]) -> str | None:
        if not target.exists():
            return "leads nowhere"
        if any(folder.is_relative_to(target) for folder in above):
            return "leads to a folder above itself"
        below = next((target.relative_to(place) for place in self._reach if target.is_relative_to(place)), None)
        if below is None:
            return "leads outside the project"
        return "leads to evals or other private files" if {*EVAL_FOLDERS, *_CLUTTER} & set(below.parts) else None
