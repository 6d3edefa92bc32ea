"""Prompts for which a skill perhaps should have loaded. They are guesses, from the words that the two share."""

from collections.abc import Iterable
from dataclasses import dataclass

from skilljudge.authoring.usage.session import Log, Prompt, Session
from skilljudge.core.skills.model import Skill
from skilljudge.routing.lexical import MIN_SCORE, route_lexically
from skilljudge.routing.model import Choice, Request, candidate_of

# Most prompts in a log are for no skill, so this asks for more than routing a suite's queries does.
_MIN_SCORE = 2 * MIN_SCORE
_KEPT = 20  # for each skill
_ROUTED_AT_ONCE = 2000


@dataclass(frozen=True)
class Miss:
    skill: str
    log: Log
    prompt: Prompt
    score: float
    loaded_later: bool  # the session did come to need the skill

    @property
    def rank(self) -> tuple[bool, float, str, str, int]:
        return not self.loaded_later, -self.score, str(self.log.path), self.log.session or "", self.prompt.turn


class MissFinder:
    """Takes sessions one by one, and keeps each skill's likeliest misses."""

    def __init__(self, skills: Iterable[Skill]) -> None:
        chosen = [skill for skill in skills if not skill.frontmatter.get("disable-model-invocation")]
        self._names = {skill.name: skill.names for skill in chosen}
        self._pool = tuple(map(candidate_of, chosen))
        self._waiting: list[tuple[Log, Session, Prompt]] = []
        self._kept: dict[str, list[Miss]] = {}

    def add(self, log: Log, session: Session) -> None:
        if self._pool and session.shows_every_load:
            asked = (prompt for prompt in session.prompts if not prompt.text.startswith("/"))
            self._waiting += [(log, session, prompt) for prompt in asked]
        if len(self._waiting) >= _ROUTED_AT_ONCE:
            self._route()

    def finish(self) -> list[Miss]:
        """The likeliest first."""
        self._route()
        return sorted((miss for misses in self._kept.values() for miss in misses), key=lambda miss: miss.rank)

    def _route(self) -> None:
        requests = [Request(prompt.text, self._pool) for _, _, prompt in self._waiting]
        for (log, session, prompt), answer in zip(self._waiting, route_lexically(requests, _MIN_SCORE), strict=True):
            if not isinstance(answer, Choice) or not answer.selected:
                continue
            (skill,) = answer.selected
            names = self._names[skill]
            was_offered = session.offered is None or not session.offered.isdisjoint(names)
            if was_offered and prompt.loaded.isdisjoint(names):
                loaded_later = any(session.skills[name].loads for name in names if name in session.skills)
                self._keep(Miss(skill, log, prompt, answer.scores[skill], loaded_later))
        self._waiting = []

    def _keep(self, miss: Miss) -> None:
        """A prompt that was given many times is listed once."""
        distinct: dict[str, Miss] = {}
        for known in sorted([*self._kept.get(miss.skill, ()), miss], key=lambda known: known.rank):
            distinct.setdefault(known.prompt.text, known)
        self._kept[miss.skill] = list(distinct.values())[:_KEPT]
