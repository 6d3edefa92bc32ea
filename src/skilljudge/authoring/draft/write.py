"""Asking for the scenarios that a skill lacks, and writing them beside those that it has."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from skilljudge.authoring.draft.reply import COMPILERS, TAG, Draft, DraftReply, Reviewer
from skilljudge.authoring.draft.session import request_in
from skilljudge.authoring.init import existing_scenarios, scenario_folder
from skilljudge.authoring.target import nearest
from skilljudge.authoring.writer import open_writer, render
from skilljudge.checks.rules.check import rule_check
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.core.facts import same_skill
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill, load_skills, staged_files
from skilljudge.lint.citations import Citation, Pages, cites_of
from skilljudge.lint.scenarios import is_stub
from skilljudge.suites.evals.draft import slug
from skilljudge.suites.read import read_sources
from skilljudge.suites.source import SET_ASIDE, Source

log = logging.getLogger(__name__)

_MOST_RULES = 25
_MOST_SCENARIOS = 6
_CONTROLS = 3
_MOST_NEIGHBOURS = 20
_MOST_FILE_NAMES = 100
_REPLY_TOKENS = 16_000
_USUAL_CONTEXT_TOKENS = 128_000  # a skill gets as many characters: about a third of the context
_NAME_LENGTH = 40


@dataclass(frozen=True)
class Drafted:
    """What `draft` wrote."""

    files: dict[Path, Draft] = field(default_factory=dict)
    covered: Sequence[Citation] = ()
    uncovered: Sequence[Citation] = ()
    left_out: Sequence[str] = ()  # why parts of the model's reply were not used
    usage: Usage = field(default_factory=Usage)

    @property
    def rules(self) -> int:
        """How many the model found in the skill."""
        tested = {citation for draft in self.files.values() for citation in draft.citations}
        return len({*tested, *self.covered, *self.uncovered})


class Drafting:
    """One skill's part of the suite."""

    def __init__(self, config: Config, skill: Skill) -> None:
        self.config, self.skill = config, skill
        self._skills = load_skills(config)
        suite = existing_scenarios(config, self._skills)
        if suite.problems:  # it may hold the very scenarios that would be drafted again
            raise suite.problems[0]
        self._scenarios = suite.scenarios
        self.top = scenario_folder(config, suite.scenarios)
        if self.top.is_file():
            raise InputError("is a file. `draft` needs a folder to write scenarios in", self.top)
        self.folder = self.top / skill.folder.name

    @cached_property
    def _known(self) -> list[Scenario]:
        """With those set aside, whose rules the agent follows anyway."""
        sources = (Source(path, self.config, self._skills) for path in sorted((self.folder / SET_ASIDE).glob("*.yaml")))
        return [*self._scenarios, *read_sources(sources).scenarios]

    def drafted_earlier(self) -> list[Scenario]:
        return [one for one in self._scenarios if TAG in one.tags and one.source and one.source.parent == self.folder]

    async def from_session(self, path: Path, turn: int | None, asks_model: bool) -> Drafted:
        """One scenario of a user's request. With no model, it checks only that the skill loads."""
        query = request_in(path, turn, self.skill, self.config)
        if same := next((scenario for scenario in self._known if scenario.query == query), None):
            raise InputError(f"{same.id} has this request already", same.source)
        if asks_model:
            return await self.ask(query)
        log.info("Nothing was sent, so it checks only that the skill loads. With --judge, a model writes its checks.")
        return Drafted(self.write([Draft("from a session", {"skills": [self.skill.name], "query": query})]))

    async def ask(self, query: str | None = None) -> Drafted:
        """Has the model write scenarios, or with `query` the checks for that one."""
        pages = self._pages()
        own = [] if query else [one for one in self._known if self._is_about_skill(one)]
        checks = {f"C{number}": text for number, text in enumerate(_check_texts(own), 1)}
        cited = [citation for one in own for cites in cites_of(one) if (citation := pages.cited_by(cites))]
        wants_controls = not query and not any(map(self._is_own_control, self._known))
        others = [other for other in self._skills if other.folder != self.skill.folder]
        if len(others) > _MOST_NEIGHBOURS:
            (others,) = nearest([self.skill.description], others, _MOST_NEIGHBOURS)
        names = (file.relative_to(self.skill.folder).as_posix() for file in staged_files(self.skill))
        prompt = render(
            "draft.md",
            skill=self.skill,
            pages=pages.texts,
            other_files=[name for name in names if name not in pages.texts][:_MOST_FILE_NAMES],
            neighbours=others,
            existing=checks,
            query=query,
            most_rules=_MOST_RULES,
            most_scenarios=_MOST_SCENARIOS,
            languages=list(COMPILERS),
            controls=_CONTROLS if wants_controls else 0,
        )
        queries = {scenario.query for scenario in self._known}
        reviewer = Reviewer(self.config, self.skill, pages, checks, cited, queries, wants_controls, query)
        async with open_writer(self.config, "`draft`") as writer:
            log.info("Asking %s for scenarios of %s.", writer.name, self.skill.name)
            drafts, faults = await writer.ask(prompt, DraftReply, reviewer.review, _REPLY_TOKENS)
        return Drafted(self.write(drafts.drafts), drafts.covered, drafts.uncovered, faults, writer.usage)

    def write(self, drafts: Sequence[Draft]) -> dict[Path, Draft]:
        """All of them or none, numbered on from the files that are there."""
        files: dict[Path, Draft] = {}
        try:
            for number, draft in enumerate(drafts, self._last_number() + 1):
                name = slug(draft.name)[:_NAME_LENGTH].strip("-") or "scenario"
                path = self.folder / f"{number:02}-{name}.yaml"
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    files[path] = draft
                    file.write(draft.as_yaml())
        except BaseException:
            for path in files:
                path.unlink()
            raise
        return files

    def _last_number(self) -> int:
        paths = [*self.folder.glob("*"), *(self.folder / SET_ASIDE).glob("*")]
        return max((int(found[0]) for path in paths if (found := re.match(r"[0-9]+", path.name))), default=0)

    def _is_about_skill(self, scenario: Scenario) -> bool:
        is_named = any(same_skill(name, own) for name in scenario.skills for own in self.skill.names)
        return is_named and not is_stub(scenario)

    def _is_own_control(self, scenario: Scenario) -> bool:
        if not scenario.negative or not scenario.source:
            return False
        is_beside = any(scenario.source.is_relative_to(folder) for folder in (self.folder, self.skill.folder))
        return is_beside or len(self._skills) == 1 or not set(scenario.must_not_load).isdisjoint(self.skill.names)

    def _pages(self) -> Pages:
        """As many as there is room for, those that `SKILL.md` names first."""
        (main, page), *companions = Pages.of(self.skill).texts.items()
        limit = self.config.judging.context_tokens or _USUAL_CONTEXT_TOKENS
        if len(page) > limit:
            cause = f"has {len(page):,} characters, over the limit of {limit:,}. Raise context_tokens under [judging]"
            raise InputError(cause, self.skill.file)
        shown, left_out = {main: page}, []
        room = limit - len(page)
        for name, text in sorted(companions, key=lambda companion: Path(companion[0]).name not in page):
            if len(text) > room:
                left_out.append(name)
            else:
                shown[name] = text
                room -= len(text)
        if left_out:
            log.warning("The model has no room for these pages, so their rules are not listed: %s", ", ".join(left_out))
        return Pages(shown)


def _check_texts(scenarios: Sequence[Scenario]) -> Iterator[str]:
    for scenario in scenarios:
        yield from (assertion.text for assertion in scenario.expected_behavior)
        yield from (rule_check(rule, number, scenario).text for number, rule in enumerate(scenario.rules, 1))
