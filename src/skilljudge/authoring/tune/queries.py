"""A suite's scenarios as trigger trials of one skill: those it should load for, should stay out of, and others'."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from skilljudge.core.facts import same_skill
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.lint.scenarios import is_stub


@dataclass(frozen=True)
class Queries:
    own: list[Scenario]  # with the negative controls, each narrowed to this skill
    neighbours: list[Scenario]


def queries_of(skill: Skill, scenarios: Sequence[Scenario]) -> Queries:
    def is_ours(name: str) -> bool:
        return any(same_skill(name, own) for own in skill.names)

    queries = Queries([], [])
    seen = set()
    for scenario in scenarios:
        if scenario.environment.self_contained or scenario.environment.skills:
            continue
        bare = replace(scenario, expected_behavior=(), machine_checkable=(), rules=(), unsupported=())
        if scenario.negative:
            is_own = not scenario.must_not_load or any(map(is_ours, scenario.must_not_load))
            bare = replace(bare, must_not_load=skill.names)
        elif is_own := any(map(is_ours, scenario.skills)):
            bare = replace(bare, skills=(skill.name,))
        elif scenario.skills:
            queries.neighbours.append(bare)
        # A stub's query is the description itself, and a query that is there twice would be in both halves.
        if is_own and not is_stub(scenario) and scenario.query not in seen:
            seen.add(scenario.query)
            queries.own.append(bare)
    return queries


def written_query(skill: Skill, number: int, text: str, negative: bool) -> Scenario:
    """One that a model wrote. It has no source, since it is in no file."""
    id = f"written-for-{skill.staged_as}/{number:02}"
    if negative:
        return Scenario(id=id, query=text, negative=True, must_not_load=skill.names)
    return Scenario(id=id, query=text, skills=(skill.name,))
