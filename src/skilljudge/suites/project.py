"""The user's skills and scenarios, read once for a command."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.scenario import Scenario, Selection
from skilljudge.core.skills.read import load_skills
from skilljudge.suites.changed import touched_since
from skilljudge.suites.checklist import with_checks
from skilljudge.suites.governed.offer import why_not_offered
from skilljudge.suites.read import Suite, load_scenarios
from skilljudge.suites.select import problems_among, select


class Project:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.skills = load_skills(config)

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

    def with_checks(self, scenario: Scenario) -> Scenario:
        return with_checks(scenario, self.config, scenario.environment.skills or self.skills, self.skill_names)

    def selection(self, scenarios: Iterable[Scenario]) -> Selection:
        """These scenarios, as the runner takes them."""
        return Selection(self.config, tuple(map(self.with_checks, scenarios)), self.skills, self.skill_names)


def select_to_launch(config: Config, patterns: Sequence[str] = (), changed: str | None = None) -> Selection:
    """The scenarios that the patterns mean; with `changed`, only those touched since that git ref."""
    project = Project(config.model_copy(update={"batch": False}))
    scenarios = project.select(patterns)
    unreadable = problems_among(project.suite, patterns)
    if not scenarios:
        raise unreadable[0]
    if changed is not None:
        scenarios = touched_since(changed, config.root, project.skills, scenarios)
        if not scenarios:
            raise InputError(f"nothing to do: no scenario is touched by the changes since {changed}")
    obstacles = {one.id: obstacle for one in scenarios if (obstacle := why_not_offered(one, project.skills))}
    return replace(project.selection(scenarios), unreadable=tuple(unreadable), obstacles=obstacles)
