"""Which scenario and arm a transcript belongs to."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from skilljudge.core.metadata import Arm, Metadata
from skilljudge.core.scenario import Scenario

_BASELINE_FOLDERS = frozenset({"baseline", "baselines", "without_skill"})
_ARM_FOLDERS = _BASELINE_FOLDERS | {"skilled", "with_skill"}


def _squeezed(text: str) -> str:
    return " ".join(text.split())


class Pairing:
    def __init__(
        self, scenarios: Sequence[Scenario], forced: Scenario | None, of_jobs: Mapping[Path, Scenario]
    ) -> None:
        self._forced, self._of_jobs = forced, of_jobs
        self._by_id = {scenario.id: scenario for scenario in scenarios}
        self._by_query: dict[str, list[Scenario]] = defaultdict(list)
        for scenario in scenarios:
            self._by_query[_squeezed(scenario.query)].append(scenario)

    def scenario_of(self, path: Path, metadata: Metadata | None, query: str | None) -> Scenario | None:
        """By `--scenario`, else the metadata, else the path, else a query that only one scenario has."""
        if settled := self._forced or self._of_jobs.get(path):
            return settled
        named = [metadata.scenario] if metadata and metadata.scenario else []
        if found := next((id for id in (*named, *_ids_in(path)) if id in self._by_id), None):
            return self._by_id[found]
        same_query = self._by_query.get(_squeezed(query), []) if query else []
        return same_query[0] if len(same_query) == 1 else None


def _ids_in(path: Path) -> Iterator[str]:
    """Every id that the path could spell, the longest first, and of those the nearest to the file."""
    names = [path.name.rsplit(".", count)[0] for count in range(1, path.name.count(".") + 1)] or [path.name]
    folders = path.parent.parts
    spans = {
        (start - end, len(parts) - end, "/".join(parts[start:end]))
        for kept in {folders, tuple(folder for folder in folders if folder not in _ARM_FOLDERS)}
        for parts in [(*kept, name) for name in names]
        for end in range(1, len(parts) + 1)
        for start in range(end)
    }
    return (id for *_, id in sorted(spans))


def arm_of(path: Path, metadata: Metadata | None, scenario: Scenario | None) -> Arm:
    """By the metadata, else a folder's name. One that holds the scenario too, or is in its id, says nothing."""
    if metadata and metadata.arm:
        return metadata.arm
    shared = Path(os.path.commonpath([path.parent, (scenario and scenario.source) or Path.cwd()]))
    folders = list(path.parent.relative_to(shared).parts)
    for part in scenario.id.split("/")[:-1] if scenario else ():
        if part in folders:
            folders.remove(part)
    return "baseline" if _BASELINE_FOLDERS.intersection(folders) else "skilled"
