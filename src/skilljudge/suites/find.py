"""Which files and folders of a project may hold scenarios."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import DATA_SUFFIXES, data_suffix
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import EVAL_FILE, EVAL_FOLDERS
from skilljudge.suites.evals.dialects import FOLDER_DIALECTS
from skilljudge.suites.source import Source

_NOT_SEARCHED = re.compile(r"\..*|node_modules|__pycache__|__MACOSX|iteration-\d+|with(out)?_skill|tasks-extra")
_NOT_READ = re.compile(r"[.~].*|(eval_metadata|grading|benchmark|timing|feedback|package(-lock)?|.*\.schema)\.json")


def find_sources(config: Config, skills: Sequence[Skill]) -> list[Source]:
    """What lies in the scenario folder, and then in the skills' own `evals/` folders."""
    if config.scenarios and not config.scenarios.exists():
        raise InputError("no such file or folder. --scenarios names the scenario folder, or one file", config.scenarios)
    if config.scenarios and not config.scenarios.is_dir():
        return [Source(config.scenarios, config, skills, named=True)]
    places = [config.scenarios] if config.scenarios else []
    for skill in skills if _takes_skills_evals(config, skills) else ():
        places += [skill.folder / name for name in (*EVAL_FOLDERS, "tests/eval.yaml")]
        places += sorted(path for path in skill.folder.iterdir() if EVAL_FILE.fullmatch(path.name))
    if not config.scenarios:
        places.append(config.root / "evals")
    seen: set[Path] = set()
    return [source for place in places if place.exists() for source in sources_below(place, config, skills, seen)]


def sources_below(path: Path, config: Config, skills: Sequence[Skill], seen: set[Path]) -> Iterator[Source]:
    """The data files and case folders at or below a path. `seen` keeps a folder from being searched twice."""
    source = Source(path, config, skills)
    if not path.is_dir():
        if data_suffix(path) in DATA_SUFFIXES and not _NOT_READ.fullmatch(path.name):
            yield source
        return
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if any(dialect.recognises(source) for dialect in FOLDER_DIALECTS):
        yield source
        return
    try:
        children = sorted(path.iterdir(), key=_natural)
    except OSError:
        yield source  # reading it says why
        return
    for child in children:
        leads_up = child.is_symlink() and child.is_dir() and path.resolve().is_relative_to(child.resolve())
        if not (leads_up or _NOT_SEARCHED.fullmatch(child.name) or child in (config.baselines, config.out)):
            yield from sources_below(child, config, skills, seen)


def _takes_skills_evals(config: Config, skills: Sequence[Skill]) -> bool:
    """Not where the scenario folder was chosen among a skill's evals, or belongs to another project than the skills."""
    if config.scenarios is None or config.skills is None:
        return True
    if any(config.scenarios.is_relative_to(skill.folder) for skill in skills if skill.folder != config.root):
        return False
    return config.scenarios.is_relative_to(config.root) or config.skills.parent not in (
        config.root,
        config.root / "evals",
    )


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path.name)]
