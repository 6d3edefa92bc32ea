"""The scenario and the arm of each trial in Harbor's job folders."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.facts import Facts
from skilljudge.core.metadata import Arm
from skilljudge.core.scenario import Scenario
from skilljudge.suites.task.model import Task
from skilljudge.suites.task.spec import TaskSpec, task_of
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.harbor import TrialSetup, read_setup
from skilljudge.transcripts.read import is_harbor_trial

log = logging.getLogger(__name__)

_NAMED: dict[Arm, re.Pattern[str]] = {
    "baseline": re.compile(r"(?<![a-z])((no|without|wo)[-_ ]?skills?|baselines?)(?![a-z])", re.IGNORECASE),
    "skilled": re.compile(r"(?<![a-z])(with[-_ ]?skills?|skilled)(?![a-z])", re.IGNORECASE),
}


class Jobs:
    """A trial goes with the suite's task of its name. Where there is none, what the job says of the task is enough."""

    def __init__(self, files: Sequence[Path], suite: Sequence[Scenario]) -> None:
        self._setups = {file: read_setup(file) for file in files if is_harbor_trial(file)}
        tasks = [scenario for scenario in suite if task_of(scenario)]
        known = {_last(scenario.id): scenario for scenario in tasks} | {scenario.id: scenario for scenario in tasks}
        by_task: dict[str, list[Path]] = {}
        for file, setup in self._setups.items():
            by_task.setdefault(setup.task, []).append(file)
        found = {
            name: known.get(name) or known.get(_last(name)) or self._described(name, its)
            for name, its in by_task.items()
        }
        self.scenarios = {file: found[setup.task] for file, setup in self._setups.items()}

    def arms(self) -> dict[Path, Arm]:
        """By the skills that Harbor put in, else by a name, else by whether any trial of the job loaded a skill."""
        told = {file: _told(file, setup) for file, setup in self._setups.items()}
        jobs = {file.parent.parent for file in told}
        if len(jobs) > 1 and "skilled" not in told.values():
            untold = [file for file, arm in told.items() if arm is None]
            loading = {file.parent.parent for file in untold if (facts := _facts(file)) and facts.loaded_names}
            told |= {file: "skilled" for file in untold if file.parent.parent in loading}
        if len(jobs) > 1 and not any(told.values()):
            log.warning('No job shows that it had skills, so all count as skilled. Name one folder "without-skills".')
        rest: Arm = "baseline" if "skilled" in told.values() else "skilled"
        return {file: arm or rest for file, arm in told.items()}

    def _described(self, name: str, files: Sequence[Path]) -> Scenario:
        queries = (facts.transcript.query for file in files if (facts := _facts(file)))
        skills = dict.fromkeys(skill for file in files for skill in self._setups[file].skills)
        task = Task(id=name, folder=Path(name))
        return Scenario(
            id=name, query=next(filter(None, queries), ""), skills=tuple(skills), environment=TaskSpec(task=task)
        )


def _told(file: Path, setup: TrialSetup) -> Arm | None:
    if setup.given_skills:
        return "skilled"
    names = (file.parent.parent.name, *setup.places)
    return next((arm for name in names for arm, pattern in _NAMED.items() if pattern.search(name)), None)


def _last(name: str) -> str:
    return name.rpartition("/")[2]


def _facts(file: Path) -> Facts | None:
    with suppress(InputError):  # grading reads it again, and reports this
        return read_facts(file)
    return None
