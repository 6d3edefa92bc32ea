"""Compiling the code blocks in the skills themselves. Errors may be recorded as known, so that only new ones fail."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from skilljudge.checks.code.data import Json, Toml, Yaml
from skilljudge.checks.code.excerpts import is_module
from skilljudge.checks.code.javascript import JavaScript
from skilljudge.checks.code.python.toolchain import Python
from skilljudge.checks.code.report import Report, Unmeasured, cached_report, counted
from skilljudge.checks.code.shell import Shell
from skilljudge.checks.code.source import extension_for, file_language
from skilljudge.checks.code.toolchain import Parser
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import read_data
from skilljudge.core.results.cache import Cache
from skilljudge.core.skills.model import Skill
from skilljudge.lint.findings import Finding
from skilljudge.lint.snippets.compilers import Fault, Snippet, check_rust, check_typescript, snippets_of

_PARSERS = {parser.languages[0]: parser for parser in (JavaScript(), Python(), Shell(), Json(), Yaml(), Toml())}
# Elisions, placeholders and templates: signs that a block shows a shape, and is not meant to parse.
_SKETCH = re.compile(r"\.\.\.(?![\w\[({])|…|<[A-Za-z][\w .,:/|#@-]*>|\{\{|\{%|\[[A-Za-z][\w-]* [\w -]+\]")
_JSON_SKETCH = re.compile(r"(^|\s)(//|/\*|#)|^[}\]]\s*[{\[]|[}\]]\n[{\[]|\" ?\| ?\"|: *[A-Za-z$](?!rue|alse|ull)", re.M)

DEFAULT_NAME = "known-snippet-errors.json"
FORMAT_VERSION = 1

_FIELDS = ("file", "language", "code", "text")

Entry = tuple[str, ...]


@dataclass
class _Results:
    faults: list[Fault] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)  # languages


def check_snippets(skills: Sequence[Skill], config: Config, cache: Cache, record_known: bool = False) -> list[Finding]:
    """With `record_known`, the errors found are saved as known, and so are not reported."""
    results = _Results()
    for skill in skills:
        by_language: defaultdict[str, list[Snippet]] = defaultdict(list)
        try:
            for snippet in snippets_of(skill):
                by_language[snippet.language].append(snippet)
        except InputError as error:
            results.findings.append(Finding("warning", "snippets-unchecked", str(error), skill.folder))
        for language, snippets in by_language.items():
            _check(skill, language, snippets, config, cache, results)
    return list(dict.fromkeys([*_new_errors(results, config, record_known), *results.findings]))


def _check(
    skill: Skill, language: str, snippets: list[Snippet], config: Config, cache: Cache, results: _Results
) -> None:
    note = ""
    faults: list[Fault] = []
    try:
        if language == "typescript":
            faults, absent = check_typescript(skill, snippets, config, cache)
            note = f"the registry has no {', '.join(absent)}, so its use is unchecked" if absent else ""
        elif language == "rust":
            faults, left = check_rust(skill, snippets, config, cache)
            note = f"{counted(left, 'Rust block')} with crates not built: give the skill a .rs preamble" if left else ""
        elif language in _PARSERS:
            faults = [fault for snippet in snippets for fault in _parse(_PARSERS[language], snippet, config, cache)]
    except Unmeasured as stop:
        message = f"{language} snippets were not checked: {stop.outcome.reason}"
        results.findings.append(Finding("warning" if stop.outcome.fault else "note", "snippets-unchecked", message))
        results.unchecked.add(language)
    except InputError as error:
        results.findings.append(Finding("error", "snippet-preamble", error.cause, Path(error.path or ""), error.line))
        results.unchecked.add(language)
    results.faults += faults
    if note:
        results.findings.append(Finding("note", "snippets-unchecked", note, skill.folder))


def _parse(parser: Parser, snippet: Snippet, config: Config, cache: Cache) -> list[Fault]:
    path = f"block.{extension_for(snippet.language, snippet.code)}"
    if snippet.is_fragment or not parser.takes(path) or _is_sketch(snippet):
        return []
    key = ("snippet", parser.name, parser.probe(config), snippet.code)
    report = cached_report(
        cache, key, lambda: Report([path], list(filter(None, [parser.parse(path, snippet.code, config)])))
    )
    last = snippet.code.rstrip().count("\n") + 1
    return [
        Fault(snippet, min(problem.line or 1, last), problem.message)
        for problem in report.problems
        if not re.search(
            r"outside (async )?(function|loop)|not properly in loop|already been declared|Illegal return",
            problem.message,
        )
    ]


def _is_sketch(snippet: Snippet) -> bool:
    code = snippet.code
    match snippet.language:
        case "json" if _JSON_SKETCH.search(code):
            return True
        case "javascript" if not is_module(code):
            return True
        case "shell" if re.search(r"^\s*[$>] ", code, re.M):  # a session, with its output
            return True
        case "yaml" if len(re.findall(r"^---$", code, re.M)) > 1:  # front matter, with Markdown after it
            return True
    return bool(_SKETCH.search(code))


def check_preambles(skills: Sequence[Skill], config: Config) -> list[Finding]:
    names = {name for skill in skills for name in skill.names}
    findings = []
    for name, path in config.snippets.preambles.items():
        if name != "*" and name not in names:
            message = f'snippets.preambles names no skill "{name}". {suggest(name, names)}'
            findings.append(Finding("warning", "snippet-preamble", message, path))
        elif file_language(path.name) not in ("typescript", "rust"):
            findings.append(Finding("error", "snippet-preamble", "a preamble is a .ts or .rs file", path))
    return findings


def _new_errors(results: _Results, config: Config, record: bool) -> list[Finding]:
    path = known_file(config)
    known = read_known(path)
    if record:
        kept = Counter({entry: count for entry, count in known.items() if entry[1] in results.unchecked})
        write_known(path, known := kept + Counter(entry_of(fault, config) for fault in results.faults))
    findings, old = [], 0
    for fault in sorted(results.faults, key=lambda fault: (fault.snippet.path, fault.snippet.line + fault.line)):
        if known[entry := entry_of(fault, config)] > 0:
            known[entry] -= 1
            old += 1
        else:
            line = fault.snippet.line + fault.line - 1
            findings.append(Finding("error", "snippet-error", fault.message, fault.snippet.path, line))
    if old or record:
        message = f"{counted(old, 'error')} in snippets {'recorded as known' if record else 'known, and not reported'}"
        findings.append(Finding("note", "snippets-known", message, path))
    return findings


def known_file(config: Config) -> Path:
    return config.snippets.known or config.root / DEFAULT_NAME


def entry_of(fault: Fault, config: Config) -> Entry:
    """By the line's text and not its number, so that an edit elsewhere in the file changes nothing."""
    path = fault.snippet.path
    file = path.relative_to(config.root) if path.is_relative_to(config.root) else Path(*path.parts[-2:])
    return file.as_posix(), fault.snippet.language, fault.code, fault.text


def read_known(path: Path) -> Counter[Entry]:
    if not path.exists():
        return Counter()
    stored = read_data(path)
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"has format version {stored['format_version']}; upgrade skilljudge to read it", path)
        return Counter(tuple(str(error[name]) for name in _FIELDS) for error in stored["errors"])
    except (KeyError, TypeError):
        raise InputError("is no record of known errors. Remove it, and record them again.", path) from None


def write_known(path: Path, entries: Counter[Entry]) -> None:
    errors = [dict(zip(_FIELDS, entry, strict=True)) for entry in sorted(entries.elements())]
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps({"format_version": FORMAT_VERSION, "errors": errors}, option=options))
