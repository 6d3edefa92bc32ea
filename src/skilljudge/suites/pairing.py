"""Which scenario and arm a transcript belongs to."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.metadata import Metadata
from skilljudge.core.results.records import BASELINE, SKILLED
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.entry import is_typo
from skilljudge.suites.project import Project, problems_among
from skilljudge.suites.read import warn_of_unsupported
from skilljudge.suites.task.jobs import Jobs
from skilljudge.suites.workspace import for_outputs, scenarios_of_runs
from skilljudge.transcripts.read import find_transcripts
from skilljudge.transcripts.workspace import arm_named, is_outputs, place_of

log = logging.getLogger(__name__)


def _squeezed(text: str) -> str:
    return " ".join(text.split())


class Pairing:
    """The transcripts below some paths, and what each is a trial of. `scenario` and `arm` hold for them all."""

    def __init__(
        self, config: Config, paths: Sequence[Path], scenario: str | None = None, arm: str | None = None
    ) -> None:
        arm = _arm_given(arm) if arm is not None else None
        self.paths: Sequence[Path] = [Path(os.path.normpath(path.absolute())) for path in paths]
        files, self.passed_over = find_transcripts(self.paths)
        self.files: Sequence[Path] = files
        self.forced = scenario is not None
        project = Project(config)
        jobs = Jobs(files, () if scenario else project.suite.scenarios)
        runs = {} if scenario else scenarios_of_runs(files, project)
        candidates = _candidates(project, [*jobs.scenarios.values(), *runs.values()], scenario)
        self.selection = project.selection(map(for_outputs, candidates) if any(map(is_outputs, files)) else candidates)
        self._ids_of_runs = {file: one.id for file, one in runs.items()}
        self._by_id = {one.id: one for one in self.selection.scenarios}
        self._deepest = max((id.count("/") + 1 for id in self._by_id), default=0)
        self._by_query: dict[str, list[Scenario]] = defaultdict(list)
        for one in self.selection.scenarios:
            self._by_query[_squeezed(one.query)].append(one)
        self._scenarios = {
            file: self._by_id.get(one.id) or project.with_checks(one) for file, one in jobs.scenarios.items()
        }
        if scenario and len(self._by_id) == 1:
            self._scenarios = dict.fromkeys(files, self.selection.scenarios[0])
        self._arms: Mapping[Path, str] = dict.fromkeys(files, arm) if arm else jobs.arms()

    def pair(self, path: Path, metadata: Metadata | None, query: str | None) -> tuple[Scenario | None, str]:
        scenario = self._scenarios.get(path) or self._scenario_of(path, metadata, query)
        if scenario:
            warn_of_unsupported([scenario])
        return scenario, self._arms.get(path) or _arm_of(path, metadata, scenario)

    def _scenario_of(self, path: Path, metadata: Metadata | None, query: str | None) -> Scenario | None:
        """By the metadata, else the path, else a query that only one scenario has, else its place in a workspace."""
        named = [metadata.scenario] if metadata and metadata.scenario else []
        if found := next((id for id in (*named, *_ids_in(path, self._deepest)) if id in self._by_id), None):
            return self._by_id[found]
        same_query = self._by_query.get(_squeezed(query), []) if query else []
        return same_query[0] if len(same_query) == 1 else self._by_id.get(self._ids_of_runs.get(path, ""))


def _candidates(project: Project, brought: Sequence[Scenario], wanted: str | None) -> list[Scenario]:
    if wanted:
        scenarios = project.select([wanted])
    else:
        known = {one.id: one for one in (*project.suite.scenarios, *brought)}
        scenarios = list(known.values()) or project.select()
    problems = problems_among(project.suite, [wanted] if wanted else [])
    if not scenarios:
        raise problems[0]
    for problem in problems:
        log.warning("%s", problem)
    return scenarios


def _ids_in(path: Path, most_parts: int) -> Iterator[str]:
    """The ids that the path could spell, the longest first, and of those the nearest to the file."""
    names = [path.name.rsplit(".", count)[0] for count in range(1, path.name.count(".") + 1)] or [path.name]
    folders = path.parent.parts
    spans = {
        (start - end, len(parts) - end, "/".join(parts[start:end]))
        for kept in {folders, tuple(folder for folder in folders if not arm_named(folder))}
        for parts in [(*kept, name) for name in names]
        for end in range(1, len(parts) + 1)
        for start in range(max(0, end - most_parts), end)
    }
    return (id for *_, id in sorted(spans))


def _arm_of(path: Path, metadata: Metadata | None, scenario: Scenario | None) -> str:
    """By the metadata, else a folder's name. One that holds the scenario too, or is in its id, says nothing."""
    if metadata and metadata.arm:
        return arm_named(metadata.arm.strip()) or metadata.arm
    if is_outputs(path) and (place := place_of(path.parent)):
        return place.arm
    if not any(map(arm_named, path.parent.parts)):
        return SKILLED
    shared = Path(os.path.commonpath([path.parent, (scenario and scenario.source) or Path.cwd()]))
    folders = list(path.parent.relative_to(shared).parts)
    for part in scenario.id.split("/")[:-1] if scenario else ():
        if part in folders:
            folders.remove(part)
    named = set(map(arm_named, folders))
    return next((arm for arm in (BASELINE, "previous") if arm in named), SKILLED)


def _arm_given(name: str) -> str:
    """Any name will do, but a misspelt baseline would be compared with nothing."""
    usual = (SKILLED, BASELINE, "previous")
    if not arm_named(name) and (not name.strip() or any(is_typo(name.lower(), arm) for arm in usual)):
        raise InputError(f'--arm: unknown arm "{name}". {suggest(name, usual)}')
    return arm_named(name) or name
