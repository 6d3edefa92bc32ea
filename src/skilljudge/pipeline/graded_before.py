"""Whole results in the cache, so that grading a folder again need not parse a transcript that has not changed."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import TrialResult
from skilljudge.core.scenario import Scenario
from skilljudge.suites.project import Project


@dataclass(frozen=True)
class Heading:
    """What a transcript says that pairs it and names its agent."""

    query: str | None = None
    agent: str = ""

    @classmethod
    def of(cls, transcript: Transcript) -> "Heading":
        return cls(transcript.query, ":".join(filter(None, (transcript.agent, transcript.model))))


class GradedBefore:
    """Only what follows from the file, the suite and cached verdicts is kept. A miss costs time, and no request."""

    def __init__(self, project: Project, cache: Cache) -> None:
        self._project, self._cache = project, cache
        self._contexts: dict[str, str] = {}

    def heading(self, path: Path, content: str) -> Heading | None:
        kept = self._cache.get(_heading_key(path, content))
        return Heading(**kept) if kept else None

    def result(self, path: Path, scenario: Scenario, inputs: str) -> TrialResult | None:
        kept = self._cache.get(self._result_key(path, scenario, inputs))
        return TrialResult.model_validate_json(kept) if kept else None

    def keep(self, path: Path, transcript: Transcript, scenario: Scenario, trial: TrialResult) -> None:
        # A machine check also depends on what is installed, and a bundle on files of its own.
        looks_elsewhere = scenario.tools.bundles or any(check.tier == "machine" for check in trial.checks)
        if looks_elsewhere or trial.lacks_a_verdict or not transcript.stands_alone:
            return
        if trial.inputs_digest and trial.transcript_digest:
            free = trial.model_copy(update={"judge_usage": Usage()})
            self._cache.put(self._result_key(path, scenario, trial.inputs_digest), free.model_dump_json())
            self._cache.put(_heading_key(path, trial.transcript_digest), Heading.of(transcript))

    def _result_key(self, path: Path, scenario: Scenario, inputs: str) -> str:
        """`inputs` covers the transcript, arm, agent, scenario and judges. The rest of what counts is added here."""
        if scenario.id not in self._contexts:
            project = self._project
            names = [skill.names for skill in project.skills_of(scenario)]
            checks = repr(project.checklist(scenario).checks)
            self._contexts[scenario.id] = digest(names, project.skill_names, checks, repr(project.config.prices))
        return digest("trial", _our_code(), ascii(path), self._contexts[scenario.id], inputs)


def _heading_key(path: Path, content: str) -> str:
    return digest("heading", _our_code(), ascii(path), content)


@cache
def _our_code() -> str:
    """Changes with any upgrade, which may read or grade the same file better."""
    stats = (file.stat() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
    return digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])
