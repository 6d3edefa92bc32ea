"""The user's skills and scenarios, read once for a command, and which of the scenarios the user means."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.files.data import DATA_SUFFIXES
from skilljudge.core.files.paths import absolute
from skilljudge.core.results.cache import Cache, open_cache
from skilljudge.core.scenario import Scenario, Selection
from skilljudge.core.skills.model import Skill, load_skills, plugin_files, plugins_of, staged_files
from skilljudge.core.skills.plugin import Plugin
from skilljudge.judge.reading import ShownReading, shown_readings
from skilljudge.suites.checklist import with_checks
from skilljudge.suites.governed.offer import why_not_offered
from skilljudge.suites.read import (
    Suite,
    load_scenarios,
    read_scenario_file,
    read_sources,
    sources_below,
    warn_of_unsupported,
)
from skilljudge.suites.repository import Repositories, describe
from skilljudge.suites.task.spec import task_of
from skilljudge.suites.versions import Git


def select(suite: Suite, patterns: Sequence[str], config: Config, skills: Sequence[Skill]) -> list[Scenario]:
    """The scenarios that ids, globs of ids and paths name, each once. No patterns means all of them.

    What the chosen ones ask for and cannot have is named in a warning.
    """
    if not (patterns or suite.scenarios or suite.problems):
        raise _no_scenarios(config, suite)
    chosen = {} if patterns else {scenario.id: scenario for scenario in suite.scenarios}
    for pattern in patterns:
        for scenario in _matches(suite, pattern, config, skills):
            if (other := chosen.setdefault(scenario.id, scenario)).source != scenario.source:
                cause = f'duplicate id "{scenario.id}", which {display_path(other.source or Path())} has too'
                raise InputError(f"{cause}. Name a folder above both with --scenarios", scenario.source)
    warn_of_unsupported(chosen.values())
    return list(chosen.values())


def problems_among(suite: Suite, patterns: Sequence[str]) -> list[InputError]:
    """The unreadable files that the patterns would have selected, which must not drop out of a run unseen."""

    def is_meant(problem: InputError, pattern: str) -> bool:
        ids = (file_id for file_id, other in suite.unread.items() if other.path == problem.path)
        is_below = problem.path and Path(problem.path).is_relative_to(absolute(Path(pattern)))
        return bool(is_below) or any(_covers(_as_id(pattern), _composed(file_id)) for file_id in ids)

    return [problem for problem in suite.problems if not patterns or any(is_meant(problem, one) for one in patterns)]


def _matches(suite: Suite, pattern: str, config: Config, skills: Sequence[Skill]) -> list[Scenario]:
    wanted = _as_id(pattern)
    stem, suffix = os.path.splitext(wanted)  # noqa: PTH122 (an id is no path)
    if found := [one for one in suite.scenarios if _composed(one.id) == wanted] or _by_id(suite, wanted):
        return found
    if pattern and os.path.exists(pattern):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return _by_path(suite, absolute(Path(pattern)), config, skills)
    if suffix in DATA_SUFFIXES and (found := _by_id(suite, stem)):
        return found
    for file_id, problem in suite.unread.items():
        if _covers(wanted, file_id) or wanted.startswith(file_id + "/") or stem == file_id:
            raise problem
    if not suite.scenarios:
        raise InputError("no such file", pattern) if suffix in DATA_SUFFIXES else _no_scenarios(config, suite)
    ids = [scenario.id for scenario in suite.scenarios]
    holding = [one for one in ids if wanted and wanted in one]
    hint = f'Did you mean "{holding[0]}"?' if len(holding) == 1 else suggest(wanted, holding or ids)
    raise InputError(f'no scenario matches "{pattern}". {hint}')


def _by_id(suite: Suite, wanted: str) -> list[Scenario]:
    return [scenario for scenario in suite.scenarios if _covers(wanted, _composed(scenario.id))]


def _covers(wanted: str, scenario_id: str) -> bool:
    """An id also stands for everything below it, as a folder's or a file's does."""
    literal = f"{scenario_id}/".startswith(f"{wanted}/")
    return literal or fnmatchcase(scenario_id, wanted) or fnmatchcase(scenario_id, f"{wanted}/*")


def _by_path(suite: Suite, path: Path, config: Config, skills: Sequence[Skill]) -> list[Scenario]:
    real = path.resolve()
    if found := [one for one in suite.scenarios if one.source and one.source.resolve().is_relative_to(real)]:
        return found
    if not path.is_dir():
        return read_scenario_file(path, config, skills)
    in_suite = config.scenarios and path.is_relative_to(config.scenarios)
    other = read_sources(
        sources_below(path, config if in_suite else config.model_copy(update={"scenarios": path}), skills, set())
    )
    if other.problems:
        raise other.problems[0]
    if not other.scenarios:
        names = {name for skill in skills if skill.folder.resolve() == real for name in skill.names}
        if ids := [one.id for one in suite.scenarios if names.intersection(one.skills)]:
            raise InputError(f"is a skill, and holds no scenarios. These load it: {', '.join(ids[:_MOST_NAMED])}", path)
        raise InputError("holds no scenarios", path)
    return list(other.scenarios)


def _as_id(pattern: str) -> str:
    return _composed(pattern).replace("\\", "/").rstrip("/")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS spells file names in another form than a keyboard does


def passed_over_note(files: Sequence[Path]) -> str:
    names = ", ".join(map(display_path, files[:_MOST_NAMED]))
    more = f" and {len(files) - _MOST_NAMED} more" if files[_MOST_NAMED:] else ""
    return f"Passed over, for no scenario was found there: {names}{more}"


def _no_scenarios(config: Config, suite: Suite) -> InputError:
    way_out = "Name their folder with --scenarios, or start a suite with `skilljudge init`"
    if suite.passed_over:
        way_out += f". {passed_over_note(suite.passed_over)}"
    if config.scenarios:
        return InputError(f"holds no scenarios. {way_out}", config.scenarios)
    if above := _suite_above(config.root):
        way_out = f"{way_out}.\nThere is a scenario folder further up. To use it: cd {above}"
    return InputError(f"no scenarios in scenarios/, evals/ or a skill's evals/. {way_out}")


def _suite_above(here: Path) -> str | None:
    """The way up to the nearest folder of this git repository that has a scenario folder."""
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    for folder in here.parents:
        if folder.is_relative_to(top) and any((folder / name).is_dir() for name in ("scenarios", "evals")):
            return os.path.relpath(folder)
    return None


def list_document(
    scenarios: Iterable[Scenario], readings: Mapping[str, Sequence[ShownReading]], passed_over: Iterable[Path] = ()
) -> dict[str, Any]:
    listed = [_listed(one) | {"readings": list(map(asdict, readings[one.id]))} for one in scenarios]
    return {"scenarios": listed, "passed_over": list(map(display_path, passed_over))}


def _listed(scenario: Scenario) -> dict[str, Any]:
    return {
        "id": scenario.id,
        "query": scenario.query,
        "skills": list(scenario.skills),
        "negative": scenario.negative,
        "expected_behavior": [assertion.text for assertion in scenario.expected_behavior],
        "machine_checkable": list(scenario.machine_checkable),
        "checks": [rule.model_dump(mode="json", by_alias=True, exclude_defaults=True) for rule in scenario.rules],
        "unsupported": [{"text": item.text, "reason": item.reason} for item in scenario.unsupported],
        "notes": list(scenario.notes),
        "repository": describe(repository) if (repository := scenario.environment.repository) else None,
        "files": [fixture.target for fixture in scenario.environment.files],
        "follow_ups": list(scenario.user.follow_ups),
        "user": scenario.user.as_written(),
        "task": task_of(scenario) is not None,
        "tools": [bundle.name for bundle in scenario.tools.bundles],
        "mcp_servers": [server.name for server in scenario.tools.servers],
        "expect": scenario.tools.as_written().get("expect"),
        "tags": list(scenario.tags),
        "source": display_path(scenario.source) if scenario.source else None,
    }


_MOST_NAMED = 20


class Project:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.skills = load_skills(config)

    @cached_property
    def suite(self) -> Suite:
        return load_scenarios(self.config, self.skills)

    @cached_property
    def skill_names(self) -> tuple[str, ...]:
        """The suite's skills: those in the skills folder or, without one, those that scenarios name."""
        names = [name for skill in self.skills for name in skill.names]
        if not names:
            names = [name for scenario in self.suite.scenarios for name in scenario.skills]
        return tuple(sorted(set(names)))

    def select(self, patterns: Sequence[str] = ()) -> list[Scenario]:
        """The scenarios meant by ids, globs and paths; with none, all of them."""
        return select(self.suite, patterns, self.config, self.skills)

    def with_checks(self, scenario: Scenario) -> Scenario:
        return with_checks(scenario, self.config, scenario.environment.skills or self.skills, self.skill_names)

    def readings(self, scenarios: Iterable[Scenario]) -> dict[str, list[ShownReading]]:
        """How each scenario's assertions are read, by its id. No model is asked, but what one has said is used."""
        is_in_use = (self.config.root / STATE_FOLDER).is_dir()
        with closing(open_cache(self.config) if is_in_use else Cache(None)) as cache:
            judged = (self.with_checks(one) if one.expected_behavior else one for one in scenarios)
            return {one.id: shown_readings(one, cache) for one in judged}

    def selection(self, scenarios: Iterable[Scenario]) -> Selection:
        """These scenarios, as the runner takes them."""
        return Selection(self.config, tuple(map(self.with_checks, scenarios)), self.skills, self.skill_names)

    def repositories(self, chosen: Sequence[Scenario] = ()) -> Repositories:
        """`chosen` may hold scenarios from outside the suite, which are kept out of a workspace too."""
        return Repositories(self.config, self.skills, [*self.suite.scenarios, *chosen])

    def to_launch(self, scenarios: Iterable[Scenario], repositories: Repositories) -> Selection:
        """With their repositories fetched, and with what stands in the way of each."""
        prepared, obstacles = [], {}
        for scenario in scenarios:
            if obstacle := why_not_offered(scenario, self.skills):
                obstacles[scenario.id] = obstacle
            try:
                prepared.append(repositories.prepare(scenario))
            except InputError as error:
                prepared.append(scenario)
                obstacles[scenario.id] = error
        return replace(self.selection(prepared), obstacles=obstacles)


def select_to_launch(config: Config, patterns: Sequence[str] = (), changed: str | None = None) -> Selection:
    """The scenarios that the patterns mean; with `changed`, only those touched since that git ref."""
    project = Project(config.model_copy(update={"batch": False}))
    scenarios = project.select(patterns)
    unreadable = problems_among(project.suite, patterns)
    if not scenarios:
        raise unreadable[0]
    if changed is not None:
        scenarios = touched_since(changed, config.root, project.skills, scenarios)
        if not scenarios:
            raise InputError(f"nothing to do: no scenario is touched by the changes since {changed}")
    return replace(project.to_launch(scenarios, project.repositories(scenarios)), unreadable=tuple(unreadable))


def touched_since(ref: str, root: Path, skills: Sequence[Skill], scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Those whose own files changed, or a skill that they name. Any changed skill may fire on a negative control.

    The rest of a plugin touches them all, as a hook runs whichever skill is loaded.
    """
    changed = changed_files(ref, root)
    if any(_is_part_changed(plugin, skills, changed) for plugin in plugins_of(skills)):
        return list(scenarios)

    def touches(path: Path | None) -> bool:
        return path is not None and any(file.is_relative_to(path.resolve()) for file in changed)

    deleted = [file for file in changed if not file.exists()]
    names = {
        name
        for skill in skills
        if changed.intersection((skill.folder / file).resolve() for file in staged_files(skill))
        or any(file.is_relative_to(skill.folder.resolve()) for file in deleted)
        for name in skill.names
    }
    names |= {file.parent.name for file in deleted if file.name == "SKILL.md"}
    return [
        scenario
        for scenario in scenarios
        if names.intersection(scenario.skills)
        or (names and scenario.negative)
        or touches(scenario.source)
        or any(touches(fixture.source) for fixture in scenario.environment.files)
        or any(touches(file) for server in scenario.tools.servers for file in server.files())
    ]


def _is_part_changed(plugin: Plugin, skills: Sequence[Skill], changed: set[Path]) -> bool:
    """A file that is gone counts unless it was a skill's or a scenario."""
    if changed.intersection(file.resolve() for file in plugin_files(plugin, skills).values()):
        return True
    others = {place.resolve() for place in (plugin.evals, *plugin.withheld, *(skill.folder for skill in skills))}
    gone = (file for file in changed if file.is_relative_to(plugin.folder.resolve()) and not file.exists())
    return any(others.isdisjoint(file.parents) for file in gone)


def changed_files(ref: str, folder: Path) -> set[Path]:
    """Since this branch left `ref`, with uncommitted and untracked files."""
    git = Git(folder, "--changed")
    base = git.run("merge-base", git.commit(ref), "HEAD", cause=git.unknown(ref)).strip()
    names = git.run("diff", "--name-only", "--no-renames", "-z", base)
    names += git.run("ls-files", "--others", "--exclude-standard", "-z")
    return {(git.folder / name).resolve() for name in names.split("\0") if name}
