"""The skill that a command is to work on, and those that compete with it."""

from collections.abc import Sequence
from pathlib import Path

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.skills.model import Skill, find_skills, load_skills
from skilljudge.routing.lexical import route_lexically
from skilljudge.routing.model import Choice, Request, candidate_of


def find_skill(config: Config, named: str) -> tuple[Config, Skill]:
    """By its name or its path. One that lies outside the skills folder is the only skill of the config returned."""
    skills = load_skills(config)
    found = [skill for skill in skills if named in skill.names]
    if not found and named and Path(named).exists():
        there = find_skills(absolute(Path(named)))
        if len(there) != 1:
            raise InputError(f"holds {len(there) or 'no'} skills. Name one skill, or its folder", named)
        found = [skill for skill in skills if real(skill.folder) == real(there[0].folder)]
        if not found:
            config = config.model_copy(update={"skills": there[0].folder})
            found = list(load_skills(config))
    if not found:
        names = [skill.name for skill in skills]
        way_out = suggest(named, names) if names else "Give the path of its folder, or name the skills with --skills."
        raise InputError(f'unknown skill "{named}". {way_out}')
    if len(found) > 1:
        raise InputError(f'{len(found)} skills are named "{named}". Give the path of one')
    if found[0].bundle:
        raise InputError("is a manifest bundle, and this command works on a SKILL.md", found[0].folder)
    return config, found[0]


def nearest(texts: Sequence[str], skills: Sequence[Skill], most: int) -> list[list[Skill]]:
    """For each text, the skills whose names and descriptions share most words with it, the nearest first."""
    if not skills:
        return [[] for _ in texts]
    by_name = {skill.name: skill for skill in skills}
    pool = tuple(map(candidate_of, by_name.values()))
    answers = route_lexically([Request(text, pool, limit=most) for text in texts], threshold=0)
    return [[by_name[name] for name in answer.selected] if isinstance(answer, Choice) else [] for answer in answers]


def closeness(texts: Sequence[str], skill: Skill) -> list[float]:
    """How many words each text shares with the skill's name and description, in the lexical router's points."""
    pool = (candidate_of(skill),)
    answers = route_lexically([Request(text, pool) for text in texts])
    return [answer.scores.get(skill.name, 0) if isinstance(answer, Choice) else 0 for answer in answers]
