"""Finding skills. They are read leniently here, as agents read them, and `check` holds them to the specification."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import read_page
from skilljudge.core.skills.bundle import MANIFEST, Bundle, is_bundle, read_bundle
from skilljudge.core.skills.model import Skill

log = logging.getLogger(__name__)

_MAX_NESTING = 6
_NOT_SEARCHED = {".git", ".venv", ".skilljudge", "node_modules", "__pycache__"}


def load_skills(config: Config) -> tuple[Skill, ...]:
    """The suite's skills, each knowing what of the suite must stay out of a staged copy."""
    withheld = tuple(path for path in (config.scenarios, config.baselines, config.out) if path)
    return tuple(replace(skill, project=config.root, withheld=withheld) for skill in find_skills(config.skills))


def find_skills(folder: Path | None) -> tuple[Skill, ...]:
    """The skills in or below a folder, which may be one skill's own. To stage them, use `load_skills`."""
    if folder is None:
        return ()
    if folder.name.lower() in ("skill.md", MANIFEST) and folder.is_file():
        folder = folder.parent
    if not folder.is_dir():
        raise InputError("no such folder. --skills names a folder of skills, or one skill's folder", folder)
    return tuple(_read_skill(file) for file in _skill_files(folder.absolute(), set(), _MAX_NESTING))


def _skill_files(folder: Path, seen: set[Path], depth: int) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        log.warning("%s", InputError(f"cannot be searched for skills: {error.strerror}", folder))
        return
    if file := next((child for child in children if child.name.lower() == "skill.md"), None):
        yield file
        return
    if is_bundle(folder, [child.name for child in children]):
        yield folder / MANIFEST
        return
    # A link comes after real folders, so that a skill reached both ways keeps its own place.
    for child in sorted(children, key=os.path.islink) if depth else ():
        is_results = child.name.endswith("-workspace") and any(child.glob("iteration-*"))  # holds old snapshots
        if child.name in _NOT_SEARCHED or is_results or not os.path.isdir(child):  # noqa: PTH112 (never raises)
            continue
        if not real.is_relative_to(child.resolve()):
            yield from _skill_files(child, seen, depth - 1)


def bundle_skill(bundle: Bundle) -> Skill:
    assert bundle.folder
    return Skill(bundle.name, bundle.description.strip(), bundle.folder, file_name=MANIFEST, bundle=bundle)


def _read_skill(file: Path) -> Skill:
    if file.name == MANIFEST:
        return bundle_skill(read_bundle(file.parent))
    try:
        frontmatter = read_page(file).header.data
    except InputError as error:
        log.warning("%s", error)
        frontmatter = {}
    name, description = (frontmatter.get(key) for key in ("name", "description"))
    return Skill(
        name=(str(name).strip() if isinstance(name, str | int) else "") or file.parent.name,
        description=description.strip() if isinstance(description, str) else "",
        folder=file.parent,
        frontmatter=frontmatter,
        file_name=file.name,
    )
