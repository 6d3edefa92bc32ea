"""The flow of `tune`: find what is missed, have a model propose descriptions, and let the search decide."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from skilljudge.analysis.rates import FEWEST_SCENARIOS
from skilljudge.authoring.draft.reply import names_skill
from skilljudge.authoring.init import existing_scenarios
from skilljudge.authoring.target import nearest
from skilljudge.authoring.tune.description import SkillFile
from skilljudge.authoring.tune.queries import queries_of, written_query
from skilljudge.authoring.tune.search import Rates, Search
from skilljudge.authoring.tune.trials import TriggerTrials
from skilljudge.authoring.writer import Form, Reviewed, Writer, open_writer, render
from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.facts import same_skill
from skilljudge.core.files.data import read_page
from skilljudge.core.scenario import AgentSpec, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.lint.skill_spec import LONGEST, TAG_IN_DESCRIPTION
from skilljudge.suites.project import Project

log = logging.getLogger(__name__)

_CANDIDATES = 3
_ENOUGH_QUERIES = 20  # of a kind: where half of them are missed, enough of those are held out to show a gain
_COMPETITORS = 2  # shown for a query, beside those that loaded
_MOST_NEIGHBOURS = 12
_TEXT_SHOWN = 12_000
_REPLY_TOKENS = 4096
_SHORTEST_COPY = 30  # a shorter query may be just the words for the subject


class _Queries(Form):
    should_load: list[str]
    should_not_load: list[str]


class _Descriptions(Form):
    descriptions: list[str]


@dataclass(frozen=True)
class Miss:
    """A query for which the skill did not always do as it should."""

    query: Scenario
    rate: float
    loaded: list[str]  # in the trials that went wrong
    competitors: list[Skill]  # the other skills that loaded, and those nearest in their words


class Tuning:
    def __init__(self, config: Config, skill: Skill) -> None:
        _require_tunable(config, skill)
        self.config, self.skill, self.file = config, skill, SkillFile(skill)
        project = Project(config)
        suite = existing_scenarios(config, project.skills)
        if suite.problems:  # it may hold a query that a candidate would lose
            raise suite.problems[0]
        found = queries_of(skill, suite.scenarios)
        self.queries, self.neighbours = found.own, found.neighbours
        self._others = [other for other in project.skills if other.folder != skill.folder]
        self.trials = TriggerTrials(project, skill, self.file, self.neighbours)
        self.misses: list[Miss] = []
        self.search = Search()
        self.stopped: str | None = None  # why there is no answer

    @property
    def unguarded(self) -> list[str]:
        """The other skills that have no query, so that what they would lose cannot be seen."""
        named = {name.rpartition(":")[2] for query in self.neighbours for name in query.skills}
        return [other.name for other in self._others if named.isdisjoint(other.names)]

    async def carry_out(self) -> None:
        async with open_writer(self.config, "`tune`", self.trials.charge) as writer:
            if all(query.negative for query in self.queries):
                name = self.skill.name
                raise InputError(f"no scenario has a query for {name}. `skilljudge draft {name}` writes some")
            self.trials.check(self.queries)
            try:
                await self._tune(writer)
            except FatalError as error:
                self.stopped = str(error)

    async def _tune(self, writer: Writer) -> None:
        current = await self._measure()
        if not self.misses:
            return
        if more := await self._more_queries(writer):
            self.queries += more
            current = await self._measure()
        await self.search.carry_out(self.queries, current, partial(self._propose, writer, current), self.trials)

    async def _measure(self) -> Rates:
        log.info("Trying today's description on %d queries.", len(self.queries))
        rates = await self.trials.current(self.queries)
        missed = [query for query in self.queries if rates[query.id] < 1]
        near = nearest([query.query for query in missed], self._others, _COMPETITORS)
        self.misses = []
        for query, by_words in zip(missed, near, strict=True):
            loaded = self.trials.loaded_instead(query)
            taken = [one for one in self._others if any(same_skill(seen, own) for seen in loaded for own in one.names)]
            competitors = taken + [one for one in by_words if one not in taken]
            self.misses.append(Miss(query, rates[query.id], loaded, competitors))
        return rates

    def _lacking(self, negative: bool) -> int:
        """How many more queries of this kind it takes to show a gain on them."""
        missed = sum(miss.query.negative == negative for miss in self.misses)
        if not 0 < missed < 2 * FEWEST_SCENARIOS:
            return 0
        return max(0, _ENOUGH_QUERIES - sum(query.negative == negative for query in self.queries))

    async def _more_queries(self, writer: Writer) -> list[Scenario]:
        wanted = {"should_load": self._lacking(False), "should_not_load": self._lacking(True)}
        if not any(wanted.values()):
            return []

        def review(reply: _Queries) -> Reviewed[list[Scenario]]:
            known = {"", *(query.query for query in (*self.queries, *self.neighbours))}
            written: list[Scenario] = []
            faults = []
            for key, number in wanted.items():
                texts = dict.fromkeys(text.strip() for text in getattr(reply, key))
                usable = [text for text in texts if text not in known and not names_skill(text, self.skill)][:number]
                known.update(usable)
                for text in usable:
                    written.append(written_query(self.skill, len(written) + 1, text, key == "should_not_load"))
                if len(usable) < number:
                    faults.append(f'"{key}" needs {number} new requests without the name, and has {len(usable)}')
            return Reviewed(written or None, faults)

        self.trials.require_money()
        log.info("That is too few to show a gain, so %s writes %d more.", writer.name, sum(wanted.values()))
        prompt = self._prompt("queries.md", [], queries=self.queries, **wanted)
        written, _ = await writer.ask(prompt, _Queries, review, _REPLY_TOKENS)
        return written

    async def _propose(self, writer: Writer, current: Rates, choosing: Sequence[Scenario]) -> Sequence[str]:
        """The model is told nothing of the queries that are held out."""
        misses = {miss.query.id: miss for miss in self.misses if miss.query in choosing}
        results = [(one, current[one.id], misses[one.id].loaded if one.id in misses else []) for one in choosing]
        competitors = [other for miss in misses.values() for other in miss.competitors]
        values = {"results": results, "number": _CANDIDATES, "longest": LONGEST["description"]}
        self.trials.require_money()
        log.info("Asking %s for descriptions, to try on %d of the queries.", writer.name, len(choosing))
        prompt = self._prompt("descriptions.md", competitors, **values)
        descriptions, _ = await writer.ask(prompt, _Descriptions, partial(self._review, choosing), _REPLY_TOKENS)
        return descriptions

    def _review(self, choosing: Sequence[Scenario], reply: _Descriptions) -> Reviewed[list[str]]:
        usable, faults = [], []
        for number, text in enumerate((" ".join(text.split()) for text in reply.descriptions[:_CANDIDATES]), 1):
            if fault := self._fault_of(text, choosing):
                faults.append(f"description {number} {fault}")
            elif text not in usable:
                usable.append(text)
        return Reviewed(usable or None, faults if reply.descriptions else ["it has no description"])

    def _fault_of(self, text: str, choosing: Sequence[Scenario]) -> str | None:
        if not text or text == " ".join(self.skill.description.split()):
            return "is empty, or is today's"
        if len(text) > LONGEST["description"]:
            return f"has {len(text)} characters, over the limit of {LONGEST['description']}"
        if TAG_IN_DESCRIPTION.search(text) or not text.isprintable():
            return "holds a tag or a control character"
        if any(len(one.query) >= _SHORTEST_COPY and one.query.casefold() in text.casefold() for one in choosing):
            return "copies a request"
        return None

    def _prompt(self, template: str, competitors: Sequence[Skill], **values: object) -> str:
        body = read_page(self.skill.file).body[:_TEXT_SHOWN]
        (near,) = nearest([f"{self.skill.description}\n{body}"], self._others, _MOST_NEIGHBOURS)
        neighbours = {other.name: other for other in (*competitors, *near, *self._others)}
        shown = list(neighbours.values())[:_MOST_NEIGHBOURS]
        return render(template, skill=self.skill, text=body, neighbours=shown, **values)


def _require_tunable(config: Config, skill: Skill) -> None:
    if skill.frontmatter.get("disable-model-invocation") is True:
        raise InputError("has disable-model-invocation, so no description makes an agent load it", skill.file)
    if len(set(config.agent)) > 1:
        raise InputError("`tune` takes one agent. Name it with --agent.")
    agent = AgentSpec.parse(config.agent[0]).name
    if agent == "codex" and not (agent in config.agents and config.agents[agent].skill_descriptions):
        raise InputError("Codex shows its model no descriptions. Set skill_descriptions = true under [agents.codex].")
