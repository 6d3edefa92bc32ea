"""Descriptions that an agent could not tell apart, and a catalog that takes too much of its context."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, hypot

import numpy as np

from skilljudge.core.config import Config
from skilljudge.core.skills.model import Skill
from skilljudge.lint.findings import Finding
from skilljudge.routing.model import candidate_of
from skilljudge.routing.words import UNSPACED, terms, without_exclusions

_COLLISION = 0.6  # the cosine of two descriptions' words
_CHARACTERS_A_TOKEN = 4


def check_descriptions(skills: Sequence[Skill], config: Config) -> list[Finding]:
    """Warnings about the skills' descriptions, taken together."""
    return [*_collisions(skills), *_over_budget(skills, config)]


def _shown_to_agent(skill: Skill) -> str:
    candidate = candidate_of(skill)
    return f"{candidate.description}\n\n{candidate.when_to_use}".strip()


def _collisions(skills: Sequence[Skill]) -> Iterator[Finding]:
    """One finding for a skill, against its nearest earlier one, so that N copies make N - 1 and not N²."""
    words = [terms(without_exclusions(_shown_to_agent(skill))) for skill in skills]
    lengths = np.array([hypot(*found.values()) or 1 for found in words])
    holders: dict[str, list[int]] = defaultdict(list)
    for place, (skill, found) in enumerate(zip(skills, words, strict=True)):
        overlap = np.zeros(len(skills))
        for term, weight in found.items():
            overlap[holders[term]] += weight**2
            holders[term].append(place)
        likeness = overlap / (lengths * lengths[place])
        nearest = int(likeness.argmax())
        if likeness[nearest] >= _COLLISION:
            message = (
                f'the descriptions of "{skill.name}" and "{skills[nearest].name}" are {likeness[nearest]:.0%} alike '
                "in their words, so an agent may load the wrong one. Say in each when to use it and not the other."
            )
            yield Finding("warning", "description-collision", message, skill.file, other=skills[nearest].folder)


def _over_budget(skills: Sequence[Skill], config: Config) -> Iterator[Finding]:
    sizes = sorted(((_tokens(f"- {s.name}: {_shown_to_agent(s)}\n"), s.name) for s in skills), reverse=True)
    total, budget = sum(size for size, _ in sizes), config.routing.catalog_tokens
    if total > budget:
        longest = ", ".join(f"{name} ({size:,})" for size, name in sizes[:3])
        message = (
            f"the skills' names and descriptions take about {total:,} tokens of every request, over the budget of "
            f"{budget:,}. Longest: {longest}. Shorten them, or raise catalog_tokens under [routing]."
        )
        yield Finding("warning", "catalog-over-budget", message, config.skills)


def _tokens(text: str) -> int:
    unspaced = len(UNSPACED.findall(text))
    return unspaced + ceil((len(text) - unspaced) / _CHARACTERS_A_TOKEN)
