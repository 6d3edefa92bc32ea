"""Queries that make a scenario measure nothing: they give their answer away, or speak of files that are not there."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from skilljudge.checks.skilled import is_skilled_only
from skilljudge.core.rules import TextRule
from skilljudge.core.scenario import Scenario
from skilljudge.judge.wording import question
from skilljudge.routing.words import terms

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
_NAMED_FILE = re.compile(
    r"\b(?:read|open|parse|review|audit|fix|debug|refactor|edit|summari[sz]e|analy[sz]e|convert|load|attached|have"
    r"|from)\b(?P<between>[^.\n]{0,40}?)[\s`'\"(](?P<path>[\w./-]{1,200}\."
    r"(?:csv|tsv|xlsx?|docx?|pptx?|pdf|png|jpe?g|txt|log|md|jsonl?|ya?ml|toml|xml|sql|py|tsx?|jsx?|rs|go|java|rb|csproj))\b",
    re.I,
)
_AS_OUTPUT = re.compile(r"\b(?:to|into|as|write|create|save|produce|generate|make|output|called|named)\b", re.I)
_LIBRARY = re.compile(r"[A-Z]\w*\.js|(?:node|next|vue|three|d3|express|react|nuxt|chart)\.js")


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
    if scenario.environment.setup or is_pasted:
        return None
    if (
        not scenario.environment.files
        and (pointed := _POINTED_AT.search(query))
        and ": " not in query[pointed.end() :][:20]
    ):
        return pointed[0]
    for found in _NAMED_FILE.finditer(query):
        path = found["path"]
        if not (_AS_OUTPUT.search(found["between"]) or _LIBRARY.fullmatch(path) or _is_brought(path, scenario)):
            return path
    return None


def _is_brought(path: str, scenario: Scenario) -> bool:
    name = PurePosixPath(path).name
    return any(
        PurePosixPath(fixture.target).name == name or (fixture.source and any(fixture.source.rglob(name)))
        for fixture in scenario.environment.files
    )
