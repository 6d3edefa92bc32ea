"""Every session's use of skills, added up."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from skilljudge.authoring.usage.misses import Miss, MissFinder
from skilljudge.authoring.usage.session import Session, SkillInSession
from skilljudge.authoring.usage.sources import find_logs, usual_places
from skilljudge.authoring.usage.workers import read_sessions
from skilljudge.core.errors import InputError
from skilljudge.core.skills.model import Skill

log = logging.getLogger(__name__)


@dataclass
class SkillUsage:
    name: str
    loads: int = 0
    sessions: int = 0  # in which it loaded
    failed_loads: int = 0
    last_used: float | None = None
    companion_files: Counter[str] = field(default_factory=Counter)
    characters: int = 0
    session_tokens: int | None = None  # all that those sessions spent, where their logs say

    def add(self, use: SkillInSession) -> None:
        self.loads += use.loads
        self.failed_loads += use.failed
        self.last_used = max(filter(None, (self.last_used, use.last_used)), default=None)
        self.companion_files += use.companion_files
        self.characters += use.characters


class Survey:
    """`skills` are those on disk, which have a row even if no log names them."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        self.sessions = 0
        self.partial_sessions = 0  # whose logs could hide a load
        self.unreadable = 0
        self.misses: list[Miss] = []
        self.on_disk = {skill.name for skill in skills}
        self._rows = {name: SkillUsage(name) for name in self.on_disk}
        self._offered: set[str] = set()
        # Some CLIs go by a skill's folder, and others by the name that it declares.
        self._declared = {skill.staged_as: skill.name for skill in skills if skill.staged_as not in self.on_disk}

    @property
    def skills(self) -> list[SkillUsage]:
        return sorted(self._rows.values(), key=lambda row: (-row.loads, -row.failed_loads, row.name))

    @property
    def never_loaded(self) -> list[str]:
        """Of the skills on disk, and those that a log lists as on offer."""
        loaded = {row.name for row in self._rows.values() if row.loads}
        return sorted((self.on_disk | self._offered) - loaded)

    def add(self, session: Session) -> None:
        self.sessions += 1
        self.partial_sessions += not session.shows_every_load
        self._offered.update(self._declared.get(name, name) for name in session.offered or ())
        loaded = set()
        for seen_as, use in session.skills.items():
            name = self._declared.get(seen_as, seen_as)
            self._rows.setdefault(name, SkillUsage(name)).add(use)
            if use.loads:
                loaded.add(name)
        for name in loaded:
            row = self._rows[name]
            row.sessions += 1
            if session.tokens is not None:
                row.session_tokens = (row.session_tokens or 0) + session.tokens


def survey_logs(paths: Sequence[Path], skills: Iterable[Skill]) -> Survey:
    """Read the logs in `paths`, or else those of the installed CLIs. Of two skills with one name, the first counts."""
    by_name: dict[str, Skill] = {}
    for skill in skills:
        if not skill.bundle:  # it is called as a tool, and never loads
            by_name.setdefault(skill.name, skill)
    survey = Survey(list(by_name.values()))
    finder = MissFinder(by_name.values())
    logs, survey.unreadable = find_logs(paths)
    problems = set()
    size = sum(each.size for each in logs)
    with tqdm(desc="Logs", total=size, unit="B", unit_scale=True, leave=False, file=sys.stderr, disable=None) as bar:
        for source, found in read_sessions(logs):
            bar.update(source.size)
            if isinstance(found, InputError) and source.path not in problems:
                log.warning("%s", found)
                problems.add(source.path)
            elif isinstance(found, Session):
                survey.add(found)
                finder.add(source, found)
    survey.unreadable += len(problems)
    if not survey.sessions:
        places = ", ".join(map(str, paths or usual_places()))
        raise InputError(f"found no session log that can be read in {places}. Name a log, or a folder of them.")
    survey.misses = finder.finish()
    return survey
