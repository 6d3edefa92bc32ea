"""Scenarios that cannot run as they are, or would measure less than they seem to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skilljudge.checks.machine import bind
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.facts import same_skill
from skilljudge.core.files.text import read_text
from skilljudge.core.rules import SkillRule
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.lint.findings import Finding, Level
from skilljudge.lint.queries import giveaways, presumed
from skilljudge.suites.evals.draft import DuplicateId
from skilljudge.suites.read import Suite

Fault = tuple[Level, str, str, str]  # a finding's level, code and message, and text that stands on its line


def check_scenarios(suite: Suite, skills: Sequence[Skill], config: Config) -> list[Finding]:
    findings = [
        Finding.of(problem, "duplicate-id" if isinstance(problem, DuplicateId) else "unreadable-scenario")
        for problem in suite.problems
    ]
    findings += [
        Finding("note", "not-a-scenario", 'passed over: it has no "query" or "prompt" with checks', path)
        for path in suite.passed_over
    ]
    for scenario in (one for one in suite.scenarios if not one.environment.self_contained):
        faults = (*_skills(scenario, skills), *_files(scenario), *_checks(scenario, config), *_query(scenario))
        faults += tuple(scenario.tools.faults(skills))
        findings += [
            Finding(level, code, message, scenario.source, _line(scenario, needle))
            for level, code, message, needle in faults
        ]
    return list(dict.fromkeys(findings))


def check_coverage(suite: Suite, skills: Sequence[Skill], config: Config) -> list[Finding]:
    """Skills that no scenario is about, and a suite that never asks whether a skill stays out."""
    if suite.problems:
        return []  # the file that could not be read may be the one
    rules = [rule for scenario in suite.scenarios for rule in scenario.rules if isinstance(rule, SkillRule)]
    wanted = {name for scenario in suite.scenarios for name in scenario.skills}
    wanted |= {name for rule in rules if rule.type == "skill_loaded" for name in rule.skills}
    findings = [
        Finding("warning", "untested-skill", f'no scenario has "{skill.name}" among its skills', skill.file)
        for skill in skills
        if not any(_is(skill, name) for name in wanted)
    ]
    is_controlled = any(one.negative for one in suite.scenarios) or any(r.type == "skill_not_loaded" for r in rules)
    if any(not one.environment.self_contained for one in suite.scenarios) and not is_controlled:
        message = 'no scenario has "negative": true, so a skill that loads for every query would pass'
        findings.append(Finding("warning", "no-negative-control", message, config.scenarios))
    return findings


def _is(skill: Skill, name: str) -> bool:
    return any(same_skill(name, own) for own in skill.names)


def _skills(scenario: Scenario, skills: Sequence[Skill]) -> Iterator[Fault]:
    for name in (*scenario.skills, *scenario.must_not_load) if skills else ():
        if scenario.tools.named(name):
            continue
        skill = next((skill for skill in skills if _is(skill, name)), None)
        is_forced = re.search(rf"(?:^/|\$){re.escape(name)}\b", scenario.query, re.MULTILINE)
        if skill is None:
            yield "error", "unknown-skill", f'unknown skill "{name}". {suggest(name, (s.name for s in skills))}', name
        elif skill.frontmatter.get("disable-model-invocation") is True and name in scenario.skills and not is_forced:
            message = f'"{name}" has disable-model-invocation, so it loads only if the query starts with /{name}'
            yield "warning", "skill-never-loads", message, name


def _files(scenario: Scenario) -> Iterator[Fault]:
    for fixture in scenario.environment.files:
        if fixture.source and not fixture.source.exists():
            yield "error", "missing-file", f'the file "{fixture.target}" does not exist', fixture.source.name
        elif fixture.source and scenario.source and scenario.source.is_relative_to(fixture.source):
            message = f'"{fixture.target}" holds this scenario, so the agent could read what is expected'
            yield "warning", "answer-in-files", message, "files"


def _checks(scenario: Scenario, config: Config) -> Iterator[Fault]:
    for item in scenario.unsupported:
        yield "warning", "unsupported", f"skipped, because {item.reason}", ""
    for text in scenario.machine_checkable:
        if not bind(text, config):
            message = f'"{text}" names no toolchain, so it is skipped. Declare one under [toolchains.NAME]'
            yield "warning", "unbound-check", message, text
    if not (_grades_the_work(scenario) or scenario.skills or scenario.negative or scenario.unsupported):
        yield "warning", "no-checks", f"{scenario.id} checks nothing, so each trial would be an error", scenario.query


def _query(scenario: Scenario) -> Iterator[Fault]:
    if scenario.negative or not _grades_the_work(scenario):
        return  # whether a skill loads does not depend on what the agent then finds
    for giveaway in giveaways(scenario):
        yield "warning", "answer-in-query", f"{giveaway}. An agent may pass that with no skill", scenario.query
    if words := presumed(scenario):
        message = f'the query says "{words}", but the scenario brings no such file. Add it under "files"'
        yield "warning", "presumed-file", message, scenario.query


def _grades_the_work(scenario: Scenario) -> bool:
    return bool(scenario.expected_behavior or scenario.machine_checkable or scenario.rules or scenario.tools.is_graded)


def _line(scenario: Scenario, needle: str) -> int | None:
    """The first line that holds the text, as far as quoting leaves it alone."""
    needle = max(re.split(r"""["'\\\n]""", needle), key=len)
    with suppress(InputError):
        if needle and scenario.source and (at := (text := read_text(scenario.source)).find(needle)) >= 0:
            return text.count("\n", 0, at) + 1
    return None
