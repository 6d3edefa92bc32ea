"""What a router is asked, what it answers, and what a case expects of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from skilljudge.core.skills.model import Skill

Origin = Literal["registry", "cache", "remote"]  # in the order in which they win a tie
Vector = tuple[float, ...]

MAX_BOOST = 20


@dataclass(frozen=True, eq=False)
class Candidate:
    """A skill on offer. Copies of one skill share its name and differ in their keys."""

    key: str
    name: str
    description: str
    when_to_use: str = ""
    origin: Origin = "registry"
    source: str = ""
    installs: int = 0
    vector: Vector | None = None


def candidate_of(skill: Skill) -> Candidate:
    """What an agent knows of a skill before it loads it."""
    when_to_use = skill.frontmatter.get("when_to_use")
    return Candidate(skill.name, skill.name, skill.description, when_to_use if isinstance(when_to_use, str) else "")


@dataclass(frozen=True)
class Route:
    """A rule that forces skills, by name, on a query that has all of one list of phrases and any of the other."""

    skills: tuple[str, ...]
    match_all: tuple[str, ...] = ()
    match_any: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """All that a router may see of a case."""

    query: str
    pool: tuple[Candidate, ...]
    limit: int = 1
    min_score: float | None = None
    min_similarity: float | None = None
    routes: tuple[Route, ...] = ()
    boosts: Mapping[str, float] = field(default_factory=dict)
    vector: Vector | None = None

    @property
    def has_vectors(self) -> bool:
        return self.vector is not None and all(candidate.vector for candidate in self.pool)


@dataclass(frozen=True)
class Choice:
    """A router's answer, as candidates' keys."""

    selected: tuple[str, ...]
    forced: tuple[str, ...] | None = None  # None: the router does not say
    scores: Mapping[str, float] = field(default_factory=dict)  # of the leading candidates, to explain a mismatch


@dataclass(frozen=True)
class Broken:
    """Why a case has no answer."""

    reason: str


Answer = Choice | Broken


@dataclass(frozen=True)
class Case:
    """A request and the keys that should come back. With none, it is a negative case."""

    id: str
    category: str
    request: Request
    expected: tuple[str, ...]
    expected_forced: tuple[str, ...] = ()
    ordered: bool = True  # a scenario lists its skills in no order
    problem: str | None = None  # why no router could be measured on it
