"""From a project's folders to its scenarios: which files may hold some, and which dialect reads each."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import DATA_SUFFIXES, data_suffix
from skilljudge.core.files.paths import absolute
from skilljudge.core.files.text import decode
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import EVAL_FILE, EVAL_FOLDERS, Skill, plugins_of
from skilljudge.suites.evals import csv_cases, evals_json, native, plugin_eval, promptfoo, trigger_set, waza
from skilljudge.suites.evals.draft import DuplicateId
from skilljudge.suites.governed import keys as governed
from skilljudge.suites.source import Source
from skilljudge.suites.task import dialect as task_folder

log = logging.getLogger(__name__)

_FIXTURE_FOLDER = re.compile(
    r"(test[_-]?)?(files|fixtures?)|test[_-]?data|inputs|outputs|results|transcripts|baselines?"
)
_TELLING_WORDS = re.compile(r"expected[_ -]?(behaviou?r|output|skill)|should[_ -]?trigger|skill_name|\bskills\b", re.I)
_HEAD_BYTES = 64 * 1024

_NOT_SEARCHED = re.compile(r"\..*|node_modules|__pycache__|__MACOSX|iteration-\d+|with(out)?_skill|tasks-extra")
_CASES_IN_ANOTHER_FORM = re.compile(r".*(eval|trigger|scenario|case|prompt|test).*\.(md|txt|toml|xlsx?|ods|xml)", re.I)
_NOT_READ = re.compile(r"[.~].*|(eval_metadata|grading|benchmark|timing|feedback|package(-lock)?|.*\.schema)\.json")


class Dialect(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> list[Scenario]: ...


# The first in a table that recognises a file or folder reads it.
FILE_DIALECTS: tuple[Dialect, ...] = (promptfoo, waza, csv_cases, governed, trigger_set, native, evals_json)
FOLDER_DIALECTS: tuple[Dialect, ...] = (task_folder, plugin_eval)


@dataclass(frozen=True)
class Suite:
    """The scenarios that could be read, and why the others could not."""

    scenarios: tuple[Scenario, ...] = ()
    problems: tuple[InputError, ...] = ()
    unread: Mapping[str, InputError] = field(default_factory=dict)  # the problems, by their file's id
    passed_over: tuple[Path, ...] = ()  # files that are neither scenarios nor, by all signs, fixtures


def load_scenarios(config: Config, skills: Sequence[Skill]) -> Suite:
    """Every scenario of the project. A bad file is a problem, and the rest are read."""
    return read_sources(find_sources(config, skills))


def read_scenario_file(path: Path, config: Config, skills: Sequence[Skill] = ()) -> list[Scenario]:
    """The scenarios of one file or case folder. What they ask for and cannot have is named in a warning."""
    scenarios = _read(Source(absolute(path), config, skills, named=True))
    warn_of_unsupported(scenarios)
    return scenarios


def read_sources(sources: Iterable[Source]) -> Suite:
    results = [(source, _attempt(source)) for source in sources]
    read = [scenario for _, result in results if isinstance(result, list) for scenario in result]
    fixtures = {
        fixture.source
        for scenario in read
        for fixture in scenario.environment.files
        if fixture.source and scenario.source and not scenario.source.is_relative_to(fixture.source)
    }
    parts = {part for source, _ in results for part in source.parts}
    scenarios: dict[str, Scenario] = {}
    problems: list[tuple[str, InputError]] = []
    passed_over = []
    for source, result in results:
        if source.path in parts or (fixtures and not fixtures.isdisjoint((source.path, *source.path.parents))):
            continue
        if isinstance(result, InputError):
            problems.append((source.id, result))
        elif taken := next((scenarios[one.id.casefold()] for one in result if one.id.casefold() in scenarios), None):
            cause = f'duplicate id "{taken.id}", which {display_path(taken.source or Path())} has too. Rename one'
            problems.append((source.id, DuplicateId(cause, source.path)))
        elif result:
            scenarios |= {scenario.id.casefold(): scenario for scenario in result}
        elif not _lies_among_fixtures(source):
            passed_over.append(source.path)
    return Suite(tuple(scenarios.values()), tuple(error for _, error in problems), dict(problems), tuple(passed_over))


def warn_of_unsupported(scenarios: Iterable[Scenario]) -> None:
    """One warning for each reason in each file."""
    for scenario in scenarios:
        for unsupported in scenario.unsupported:
            log.warning("%s", InputError(unsupported.notice, scenario.source))


def _attempt(source: Source) -> list[Scenario] | InputError:
    was_found = not source.named and source.path.is_file()
    if was_found and data_suffix(source.path) not in DATA_SUFFIXES:
        return []
    doubtful = was_found and _may_be_a_fixture(source)
    try:
        if doubtful and not _TELLING_WORDS.search(_head(source.path)):
            return []
        return _read(source)
    except InputError as error:
        return error


def _read(source: Source) -> list[Scenario]:
    try:
        if source.named and (folder := _case_folder_of(source)):
            source = folder
        if source.path.is_dir():
            next(source.path.iterdir(), None)
            dialects = FOLDER_DIALECTS
        elif source.path.is_file() and data_suffix(source.path) in (".md", ".txt", ".toml"):
            raise InputError(f"not an eval file. Those end in {', '.join(DATA_SUFFIXES)}", source.path)
        elif source.document.data is None:
            raise InputError("the file is empty", source.path)
        else:
            dialects = FILE_DIALECTS
        if dialect := next((dialect for dialect in dialects if dialect.recognises(source)), None):
            return [governed.with_bundles(scenario, source) for scenario in dialect.read(source)]
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", source.path) from None
    if source.named:
        raise InputError('holds no scenarios. A scenario has a "query" or a "prompt"', source.path)
    return []


def _case_folder_of(source: Source) -> Source | None:
    """A file of a case folder stands for the folder."""
    if source.path.stem not in ("prompt", "case", "task", "instruction") or not source.path.is_file():
        return None
    folder = Source(source.folder, source.config, source.skills, named=True)
    return folder if any(dialect.recognises(folder) for dialect in FOLDER_DIALECTS) else None


def _may_be_a_fixture(source: Source) -> bool:
    """Rows of data, and all that lies among fixtures, are read only if they use the words of an eval file."""
    holds_rows = data_suffix(source.path) in (".csv", ".tsv", ".jsonl", ".ndjson")
    says_so = re.search("eval|trigger|scenario|case|prompt", source.path.name, re.I) or source.path.suffix == ".gz"
    return _lies_among_fixtures(source) or (holds_rows and not says_so)


def _lies_among_fixtures(source: Source) -> bool:
    return any(_FIXTURE_FOLDER.fullmatch(part) for part in source.id.split("/")[:-1])


def _head(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(_HEAD_BYTES))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


def find_sources(config: Config, skills: Sequence[Skill]) -> list[Source]:
    """What lies in the scenario folder, and then in the skills' and their plugins' own `evals/` folders."""
    if config.scenarios and not config.scenarios.exists():
        raise InputError("no such file or folder. --scenarios names the scenario folder, or one file", config.scenarios)
    if config.scenarios and not config.scenarios.is_dir():
        return [Source(config.scenarios, config, skills, named=True)]
    places = [config.scenarios] if config.scenarios else []
    for skill in skills if _takes_skills_evals(config, skills) else ():
        places += [skill.folder / name for name in (*EVAL_FOLDERS, "tests/eval.yaml")]
        places += sorted(path for path in skill.folder.iterdir() if EVAL_FILE.fullmatch(path.name))
    if not config.scenarios:
        places.append(config.root / "evals")
    places += _plugins_evals(config, skills)
    seen: set[Path] = set()
    return [source for place in places if place.exists() for source in sources_below(place, config, skills, seen)]


def sources_below(path: Path, config: Config, skills: Sequence[Skill], seen: set[Path]) -> Iterator[Source]:
    """The data files and case folders at or below a path. `seen` keeps a folder from being searched twice."""
    source = Source(path, config, skills)
    if not path.is_dir():
        may_hold_cases = data_suffix(path) in DATA_SUFFIXES or _CASES_IN_ANOTHER_FORM.fullmatch(path.name)
        if may_hold_cases and not _NOT_READ.fullmatch(path.name):
            yield source
        return
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if any(dialect.recognises(source) for dialect in FOLDER_DIALECTS):
        yield source
        return
    try:
        children = sorted(path.iterdir(), key=_natural)
    except OSError:
        yield source  # reading it says why
        return
    for child in children:
        leads_up = child.is_symlink() and child.is_dir() and path.resolve().is_relative_to(child.resolve())
        if not (leads_up or _NOT_SEARCHED.fullmatch(child.name) or child in (config.baselines, config.out)):
            yield from sources_below(child, config, skills, seen)


def _plugins_evals(config: Config, skills: Sequence[Skill]) -> list[Path]:
    """They stand beside a scenario folder as the skills' do. The project's own `evals/` gives way to one."""
    places = [plugin.evals for plugin in plugins_of(skills) if plugin.evals != config.root / "evals"]
    is_chosen_among_them = config.scenarios and any(map(config.scenarios.is_relative_to, places))
    return places if _takes_skills_evals(config, skills) and not is_chosen_among_them else []


def _takes_skills_evals(config: Config, skills: Sequence[Skill]) -> bool:
    """Not where the scenario folder was chosen among a skill's evals, or belongs to another project than the skills."""
    if config.scenarios is None or config.skills is None:
        return True
    if any(config.scenarios.is_relative_to(skill.folder) for skill in skills if skill.folder != config.root):
        return False
    skills_are_the_projects = config.skills.parent in (config.root, config.root / "evals")
    return config.scenarios.is_relative_to(config.root) or not skills_are_the_projects


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path.name)]
