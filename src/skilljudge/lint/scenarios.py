"""Scenarios that cannot run as they are, or would measure less than they seem to."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from skilljudge.checks.machine import bind
from skilljudge.checks.rules.matching import path_matches
from skilljudge.checks.skilled import is_skilled_only
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.facts import same_skill
from skilljudge.core.files.text import read_text
from skilljudge.core.rules import FileRule, SkillRule, TextRule
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.judge.wording import question
from skilljudge.lint.citations import Pages, cites_of
from skilljudge.lint.findings import Finding, Level
from skilljudge.routing.words import terms
from skilljudge.suites.evals.draft import DuplicateId
from skilljudge.suites.read import Suite

Fault = tuple[Level, str, str, str]  # a finding's level, code and message, and text that stands on its line

# What `init` writes.
STUB_QUERY = "I need help with this: {}. Show me how, with a small example."
STUB_ASSERTION = "Gives a concrete example"

_FRAMING = terms("answer response output reply agent mentions states says recommends suggests explains includes uses")
_ADVICE = re.compile(
    r"(?:the \w+ )?(?:uses|recommends|suggests|mentions|names|states|identifies|chooses|calls)\b", re.I
)
_TERM_OF_ART = re.compile(r"`([^`]+)`|(\b[A-Za-z]\w*(?:[a-z][A-Z]|_|-[0-9])\w*|--\w[\w-]+)")
_ECHOED_WORDS = 6  # fewer are the task said again, as in "Finds the top three months"

_THING = (
    r"(?:file|document|pdf|csv|spreadsheet|image|screenshot|photo|dataset|log|script|module|function|class|component"
    r"|contract|code|codebase|repo|repository|project|app|diff|wireframe|workbook|notebook|deck|test)s?"
)
_WORK_ON = (
    r"(?:read|open|parse|review|audit|fix|debug|refactor|edit|update|summari[sz]e|analy[sz]e|convert|translate"
    r"|lint|clean up|(?:add|write) (?:\w+ ){1,3}(?:to|for))"
)
_POINTED_AT = re.compile(
    rf"\b(?:(?:the )?attached (?:\w+ )?{_THING}|{_WORK_ON} (?:this|these|my|our) (?:\w+ )?{_THING})\b", re.I
)
_FILE = re.compile(
    r"(?<=[\s`'\"(])[\w./-]{1,200}\."
    r"(?:csv|tsv|xlsx?|docx?|pptx?|pdf|png|jpe?g|txt|log|md|jsonl?|ya?ml|toml|xml|sql|py|tsx?|jsx?|rs|go|java|rb|csproj)\b",
    re.I,
)
# The words just before a file's name that make it an input. A preposition reaches only as far as its own phrase.
_AS_INPUT = re.compile(
    r"\b(?:read|open|parse|review|audit|fix|debug|refactor|edit|summari[sz]e|analy[sz]e|convert|load|attached|have)\b"
    r"(?P<between>[^.\n]{1,41})\Z|\bfrom\b(?P<phrase>[^.,;:\n]{1,41})\Z",
    re.I,
)
_AS_OUTPUT = re.compile(r"\b(?:to|into|as|write|create|save|produce|generate|make|output|called|named)\b", re.I)
_LIBRARY = re.compile(r"[A-Z]\w*\.js|(?:node|next|vue|three|d3|express|react|nuxt|chart)\.js")


def check_scenarios(suite: Suite, skills: Sequence[Skill], config: Config) -> list[Finding]:
    findings = [
        Finding.of(problem, "duplicate-id" if isinstance(problem, DuplicateId) else "unreadable-scenario")
        for problem in suite.problems
    ]
    findings += [
        Finding("note", "not-a-scenario", 'passed over: it has no "query" or "prompt" with checks', path)
        for path in suite.passed_over
    ]
    pages_of = cache(lambda place: Pages.of(skills[place]))
    for scenario in (one for one in suite.scenarios if not one.environment.self_contained):
        faults = (*_skills(scenario, skills), *_files(scenario), *_checks(scenario, config), *_query(scenario))
        faults += (*scenario.tools.faults(skills), *_citations(scenario, skills, pages_of))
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


def _citations(scenario: Scenario, skills: Sequence[Skill], pages_of: Callable[[int], Pages]) -> Iterator[Fault]:
    named = [place for place, skill in enumerate(skills) if any(_is(skill, name) for name in scenario.skills)]
    for cites in cites_of(scenario) if named else ():
        if not any(pages_of(place).cited_by(cites) for place in named):
            message = f'a check cites a line that the skill no longer has: "{" ".join(cites.split())}"'
            yield "warning", "stale-citation", message, cites


def _files(scenario: Scenario) -> Iterator[Fault]:
    for fixture in scenario.environment.files:
        if fixture.source and not fixture.source.exists():
            yield "error", "missing-file", f'the file "{fixture.target}" does not exist', fixture.source.name
        elif fixture.source and scenario.source and scenario.source.is_relative_to(fixture.source):
            message = f'"{fixture.target}" holds this scenario, so the agent could read what is expected'
            yield "warning", "answer-in-files", message, "files"


def _checks(scenario: Scenario, config: Config) -> Iterator[Fault]:
    for item in scenario.unsupported:
        yield "warning", "unsupported", item.notice, ""
    for text in scenario.machine_checkable:
        if not bind(text, config):
            message = f'"{text}" names no toolchain, so it is skipped. Declare one under [toolchains.NAME]'
            yield "warning", "unbound-check", message, text
    if not (_grades_the_work(scenario) or scenario.skills or scenario.negative or scenario.unsupported):
        yield "warning", "no-checks", f"{scenario.id} checks nothing, so each trial would be an error", scenario.query


def is_stub(scenario: Scenario) -> bool:
    """Whether its query and what it expects are still as `init` wrote them."""
    opening, _, ending = STUB_QUERY.partition("{}")
    has_query = scenario.query.startswith(opening) and scenario.query.endswith(ending)
    has_assertion = [assertion.text for assertion in scenario.expected_behavior] == [STUB_ASSERTION]
    return has_query and has_assertion and not (scenario.rules or scenario.machine_checkable)


def _query(scenario: Scenario) -> Iterator[Fault]:
    if is_stub(scenario):
        message = (
            f"{scenario.id} is still as `init` wrote it, and an agent passes it with no skill. "
            "Write a real one, or delete it and run `skilljudge draft SKILL`"
        )
        yield "warning", "untouched-stub", message, STUB_ASSERTION
        return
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


def giveaways(scenario: Scenario) -> Iterator[str]:
    """For each check that the query itself answers, a sentence that says so."""
    sentences = [terms(sentence) for sentence in re.split(r"(?<=[.!?])\s|\n", scenario.query)]
    for assertion in scenario.expected_behavior:
        wanted = [term for term in terms(assertion.text) if term not in _FRAMING]
        share = max(sum(term in said for term in wanted) for said in sentences) / max(len(wanted), 1)
        if _ADVICE.match(assertion.text):
            names = [quoted or bare for quoted, bare in _TERM_OF_ART.findall(assertion.text)]
            is_told = share >= (0.6 if names and all(name in scenario.query for name in names) else 1)
        else:
            is_told = share == 1 and len(wanted) >= _ECHOED_WORDS
        if is_told and not question(assertion).forbids and not is_skilled_only(assertion, scenario.skills):
            yield f'the query already says what {assertion.id} expects: "{assertion.text}"'
    for rule in scenario.rules:
        if isinstance(rule, TextRule) and (rule.type, rule.where, rule.file) == ("contains", "answer", None):
            whole_words = rf"(?<!\w){re.escape(rule.value or '')}(?!\w)"
            if rule.value and re.search(whole_words, scenario.query):
                yield f'the query holds "{rule.value}", which a check looks for in the answer'


def presumed(scenario: Scenario) -> str | None:
    """The words with which the query speaks of something that the workspace will not hold."""
    query = scenario.query
    is_pasted = "```" in query or re.search(r":\s*\n|\n\s*\n\s*\S.*\n", query) or "://" in query
    if scenario.environment.has_unlisted_files or is_pasted:
        return None
    if (
        not scenario.environment.files
        and (pointed := _POINTED_AT.search(query))
        and ": " not in query[pointed.end() :][:20]
    ):
        return pointed[0]
    expected = [rule.file for rule in scenario.rules if isinstance(rule, FileRule) and rule.type == "file_exists"]
    first_mentions = {found[0]: found.start() for found in reversed(list(_FILE.finditer(query)))}
    for path in sorted(first_mentions, key=first_mentions.__getitem__):
        is_output = any(path_matches(glob, path) for glob in expected)
        if is_output or _LIBRARY.fullmatch(path) or _is_brought(path, scenario):
            continue
        if _introduces_input(query[: first_mentions[path]]):
            return path
    return None


def _introduces_input(words: str) -> bool:
    """An aside in brackets is about what stands before it, and says nothing of the file that follows."""
    found = _AS_INPUT.search(re.sub(r"\([^()]*\)", "", words[-500:]))
    return found is not None and not _AS_OUTPUT.search(found["between"] or found["phrase"])


def _is_brought(path: str, scenario: Scenario) -> bool:
    name = PurePosixPath(path).name
    return any(
        PurePosixPath(fixture.target).name == name or (fixture.source and any(fixture.source.rglob(name)))
        for fixture in scenario.environment.files
    )
