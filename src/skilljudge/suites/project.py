"""The user's skills and scenarios, read once for a command."""

from collections.abc import Sequence
from functools import cached_property

from skilljudge.core.config import Config
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.read import load_skills
from skilljudge.suites.checklist import Checklist, build_checklist
from skilljudge.suites.read import Suite, load_scenarios
from skilljudge.suites.select import select


class Project:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.skills = load_skills(config)
        self._checklists: dict[str, Checklist] = {}

    @cached_property
    def suite(self) -> Suite:
        return load_scenarios(self.config, self.skills)

    @cached_property
    def skill_names(self) -> tuple[str, ...]:
        """The suite's skills: those in the skills folder or, without one, those that scenarios name."""
        names = [name for skill in self.skills for name in skill.names]
        if not names:
            names = [name for scenario in self.suite.scenarios for name in scenario.skills]
        return tuple(sorted(set(names)))

    def select(self, patterns: Sequence[str] = ()) -> list[Scenario]:
        """The scenarios meant by ids, globs and paths; with none, all of them."""
        return select(self.suite, patterns, self.config, self.skills)

    def skills_of(self, scenario: Scenario) -> tuple[Skill, ...]:
        """What its skilled arm gets: a task's own skills, or else the suite's."""
        return scenario.environment.skills or self.skills

    def checklist(self, scenario: Scenario) -> Checklist:
        if scenario.id not in self._checklists:
            self._checklists[scenario.id] = build_checklist(
                scenario, self.config, self.skills_of(scenario), self.skill_names
            )
        return self._checklists[scenario.id]
