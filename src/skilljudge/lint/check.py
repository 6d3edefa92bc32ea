"""Everything that can be found wrong with a suite without asking a model."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.results.cache import Cache, open_cache
from skilljudge.core.skills.model import Skill
from skilljudge.judge.reading import ShownReading
from skilljudge.lint.descriptions import check_descriptions
from skilljudge.lint.findings import Finding, Level
from skilljudge.lint.scenarios import check_coverage, check_scenarios
from skilljudge.lint.scope import scope_of
from skilljudge.lint.skill_spec import check_links, check_skills
from skilljudge.lint.snippets.check import check_preambles, check_snippets
from skilljudge.pipeline.baselines import baseline_state
from skilljudge.suites.project import Project
from skilljudge.suites.repository import NotFetched, Repositories

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

Linter = Callable[[Project], Iterable[Finding]]


@dataclass(frozen=True)
class Checked:
    """What was looked at, and what was found."""

    skills: int
    scenarios: int
    findings: tuple[Finding, ...]
    strict: bool
    readings: Mapping[str, Sequence[ShownReading]]  # by scenario
    ignored: int = 0

    def count(self, level: Level) -> int:
        return sum(finding.level == level for finding in self.findings)

    @property
    def exit_code(self) -> int:
        return 1 if self.count("error") or (self.strict and self.count("warning")) else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "skills": self.skills,
            "scenarios": self.scenarios,
            "findings": [finding.as_json() for finding in self.findings],
            "ignored": self.ignored,
            "readings": [{"scenario": id, **vars(each)} for id, own in self.readings.items() for each in own],
        }


def check(
    config: Config,
    names: Sequence[str] = (),
    changed: str | None = None,
    *,
    snippets: bool = True,
    record_known: bool = False,
) -> Checked:
    """`record_known` accepts the errors that the skills' snippets have today, so that only new ones fail."""
    if record_known and not snippets:
        raise InputError("--record-known compiles the snippets, so it cannot go with --no-snippets")
    if record_known and (names or changed is not None):
        raise InputError("--record-known records the errors of all skills, so it cannot go with a name or --changed")
    project = Project(config)
    if not (project.skills or project.suite.scenarios or project.suite.problems):
        raise InputError("nothing to check. Name the skills with --skills, or the scenarios with --scenarios")
    scope = scope_of(project, names, changed)
    linters = list(_LINTERS)
    if snippets:
        linters.append(partial(_snippets, skills=scope.skills, record_known=record_known))
    findings = dict.fromkeys(finding for linter in linters for finding in linter(project))
    in_order = sorted(filter(scope.holds, findings), key=lambda finding: (str(finding.path or ""), finding.line or 0))
    _warn_of_mistyped(config.ignore, {finding.code for finding in findings})
    kept = tuple(finding for finding in in_order if finding.code not in config.ignore)
    readings = project.readings(scope.scenarios)
    return Checked(len(scope.skills), len(scope.scenarios), kept, config.strict, readings, len(in_order) - len(kept))


def _warn_of_mistyped(ignored: Sequence[str], found: set[str]) -> None:
    """A code that nothing has today may still be a real one."""
    for code in ignored:
        if code not in found and (meant := get_close_matches(code, found - set(ignored), n=1, cutoff=0.85)):
            log.warning('no finding has the code "%s". %s', code, suggest(code, meant))


def _snippets(project: Project, skills: Sequence[Skill], record_known: bool) -> list[Finding]:
    config = project.config
    with closing(open_cache(config) if skills else Cache(None)) as cache:
        return [*check_preambles(project.skills, config), *check_snippets(skills, config, cache, record_known)]


def _baselines(project: Project) -> Iterator[Finding]:
    """A suite that has recorded no baseline yet gets one note, and not a warning for each scenario."""
    config = project.config
    repositories = Repositories(config, project.skills, project.suite.scenarios, offline=True)
    scenarios = []
    for scenario in project.suite.scenarios:
        try:
            scenarios.append(repositories.prepare(scenario))
        except NotFetched as error:
            yield Finding("note", "repository-not-fetched", error.cause, scenario.source)
        except InputError as error:
            yield Finding.of(error, "unusable-repository")
    for agent in config.agent:
        states = []
        for scenario in scenarios:
            try:
                states.append((scenario, *baseline_state(config, project.with_checks(scenario), agent)))
            except InputError as error:
                if error.path is None:
                    raise
                yield Finding.of(error, "unreadable-baseline")
        if {state for _, state, _ in states} - {"exempt"} == {"missing"}:
            message = f"no baseline is recorded for {agent} yet. `skilljudge baseline` records them"
            yield Finding("note", "missing-baseline", message, config.baselines)
            continue
        for scenario, state, reason in states:
            if state in ("missing", "stale"):
                what = f"the baseline for {agent} is stale: {reason}" if state == "stale" else reason
                yield Finding("warning", f"{state}-baseline", f"{scenario.id}: {what}", scenario.source)


_LINTERS: tuple[Linter, ...] = (
    lambda project: check_skills(project.skills),
    lambda project: check_links(project.skills),
    lambda project: check_descriptions(project.skills, project.config),
    lambda project: check_scenarios(project.suite, project.skills, project.config),
    lambda project: check_coverage(project.suite, project.skills, project.config),
    _baselines,
)
