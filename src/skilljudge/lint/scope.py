"""The part of a suite that `check` was asked about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.paths import real
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.lint.findings import Finding
from skilljudge.suites.project import Project, changed_files, touched_since


@dataclass(frozen=True)
class Scope:
    """`others` are the files and folders whose findings were not asked for."""

    skills: Sequence[Skill]
    scenarios: Sequence[Scenario]
    others: frozenset[Path] = frozenset()

    @cached_property
    def _own(self) -> frozenset[Path]:
        return _places(self.skills, self.scenarios)

    def holds(self, finding: Finding) -> bool:
        """The nearest skill or scenario decides. What is found of the suite as a whole is in every scope."""
        if finding.path is None or finding.other in self._own:
            return True
        places = (finding.path, *finding.path.parents)
        nearest = next((place for place in places if place in self._own or place in self.others), None)
        return nearest is None or nearest in self._own


def scope_of(project: Project, names: Sequence[str], changed: str | None) -> Scope:
    """The skills with these names or folders, and their scenarios; with `changed`, those touched since that ref."""
    skills, scenarios = list(project.skills), list(project.suite.scenarios)
    if names:
        skills = list({skill.folder: skill for name in names for skill in _named(name, skills)}.values())
        scenarios = [one for one in scenarios if any(_is_about(one, skill) for skill in skills)]
    if changed is not None:
        touched = {place for file in changed_files(changed, project.config.root) for place in file.parents}
        skills = [skill for skill in skills if real(skill.folder) in touched]
        scenarios = touched_since(changed, project.config.root, project.skills, scenarios)
    others = _places(project.skills, project.suite.scenarios) - _places(skills, scenarios)
    return Scope(skills, scenarios, others)


def _named(name: str, skills: Sequence[Skill]) -> list[Skill]:
    found = [skill for skill in skills if name in skill.names]
    found = found or [skill for skill in skills if real(skill.file).is_relative_to(real(Path(name)))]
    if not found:
        raise InputError(f'unknown skill "{name}". {suggest(name, (skill.name for skill in skills))}')
    return found


def _is_about(scenario: Scenario, skill: Skill) -> bool:
    if scenario.source and scenario.source.is_relative_to(skill.folder):
        return True
    return any(name.rpartition(":")[2] in skill.names for name in (*scenario.skills, *scenario.must_not_load))


def _places(skills: Iterable[Skill], scenarios: Iterable[Scenario]) -> frozenset[Path]:
    return frozenset([*(skill.folder for skill in skills), *(one.source for one in scenarios if one.source)])
