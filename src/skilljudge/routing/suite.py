"""A suite as routing cases: its skills are the candidates, and each scenario says which should be chosen."""

from collections.abc import Sequence

from skilljudge.core.errors import suggest
from skilljudge.core.facts import same_skill
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.routing.model import Candidate, Case, Request


def candidate_of(skill: Skill) -> Candidate:
    """What an agent knows of a skill before it loads it."""
    when_to_use = skill.frontmatter.get("when_to_use")
    return Candidate(skill.name, skill.name, skill.description, when_to_use if isinstance(when_to_use, str) else "")


def scenario_cases(scenarios: Sequence[Scenario], skills: Sequence[Skill]) -> list[Case]:
    """A case for each scenario that names skills or is negative. The others say nothing about routing."""
    pool = tuple(map(candidate_of, skills))
    return [_case(scenario, skills, pool) for scenario in scenarios if scenario.skills or scenario.negative]


def _case(scenario: Scenario, skills: Sequence[Skill], pool: tuple[Candidate, ...]) -> Case:
    keys = {name: _key_of(name, skills) for name in (() if scenario.negative else scenario.skills)}
    problem = None
    if unknown := [name for name, key in keys.items() if key is None]:
        problem = f'input: there is no skill "{unknown[0]}". {suggest(unknown[0], (skill.name for skill in skills))}'
    expected = tuple(dict.fromkeys(key or name for name, key in keys.items()))
    request = Request(scenario.query, pool, limit=len(expected) or 1)
    category = scenario.category if "/" in scenario.id else "other"
    return Case(scenario.id, category, request, expected, ordered=False, problem=problem)


def _key_of(name: str, skills: Sequence[Skill]) -> str | None:
    exact = (skill.name for skill in skills if skill.name == name)
    alike = (skill.name for skill in skills if any(same_skill(name, known) for known in skill.names))
    return next(exact, None) or next(alike, None)
