"""What may be reused: a run folder's results and transcripts, recorded baselines, and results in the cache."""

import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.core.files.paths import write_whole
from skilljudge.core.metadata import metadata_path, read_metadata
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import BASELINE, TrialResult
from skilljudge.core.results.run_folder import BaselineRecord, content_digest
from skilljudge.core.scenario import AgentSpec, Arm, Scenario, Selection
from skilljudge.core.skills.model import Skill, skills_version
from skilljudge.judge.panel import Panel
from skilljudge.pipeline.baselines import record_folder
from skilljudge.pipeline.dependencies import (
    criteria_digest,
    first_release_inputs,
    is_of_first_release,
    launch_inputs,
    suite_digest,
)
from skilljudge.sandbox.redact import redact

if TYPE_CHECKING:
    from skilljudge.agents.base import Trial


@dataclass(frozen=True)
class Heading:
    """What a transcript says that pairs it and names its agent."""

    query: str | None = None
    agent: str = ""

    @classmethod
    def of(cls, transcript: Transcript) -> "Heading":
        return cls(transcript.query, ":".join(filter(None, (transcript.agent, transcript.model))))


@dataclass(frozen=True)
class LaunchKey:
    """The digest of all that a launch depends on, and the one that the first release gave the same launch."""

    digest: str
    first_release: str


def launch_key(config: Config, scenario: Scenario, agent: AgentSpec, arm: Arm) -> LaunchKey:
    inputs = launch_inputs(config, scenario, agent)
    skills = arm.name, None if arm.name == BASELINE else arm.version
    return LaunchKey(digest(inputs, *skills), digest(first_release_inputs(inputs), *skills))


def is_of_launch(transcript: Path, earlier: TrialResult | None, launch: LaunchKey) -> bool:
    """Whether this transcript is of that launch, run to its end. `earlier` is its result, if it has one."""
    if earlier and earlier.launch_digest and earlier.transcript_digest == content_digest(transcript):
        return earlier.launch_digest == launch.digest
    with suppress(InputError):
        if transcript.is_file() and (metadata := read_metadata(transcript)):
            return metadata.launch_digest in (launch.digest, launch.first_release)
    return False


def _kept_folder(config: Config, scenario: Scenario, launch: LaunchKey) -> Path:
    return config.root / STATE_FOLDER / "arms" / digest(scenario.id, launch.digest)[:24]


def kept_trials(config: Config, scenario: Scenario, agent: AgentSpec, arm: Arm) -> int:
    """How many trials of this version of the skills earlier comparisons have bought."""
    folder = _kept_folder(config, scenario, launch_key(config, scenario, agent, arm))
    return len(list(folder.glob("*.result"))) if config.cache else 0


class Store:
    """A result holds while its transcript's source and its criteria do. A transcript holds while its launch does."""

    def __init__(
        self,
        selection: Selection,
        folder: Path,
        earlier: Mapping[str, TrialResult],
        cache: Cache,
        panel: Panel,
        retry_errors: bool,
    ) -> None:
        self._selection, self._config = selection, selection.config
        self._folder, self._earlier, self._cache, self._panel = folder, earlier, cache, panel
        self._retry_errors = retry_errors
        self._criteria: dict[tuple[str, bool], str] = {}
        self._contexts: dict[str, str] = {}
        self._versions: dict[tuple[Path, ...], str] = {}

    def launch_of(self, trial: "Trial") -> LaunchKey | None:
        """None for a launch that nothing can stand in for."""
        if not trial.agent.reusable:
            return None
        return launch_key(self._config, trial.scenario, trial.agent.spec, trial.arm)

    def criteria_digest(self, scenario: Scenario, first_release: bool = False) -> str:
        if (scenario.id, first_release) not in self._criteria:
            judges = self._panel.fingerprint() if scenario.questions else None
            readings = [self._panel.reading_of(question.text) for question in scenario.questions]
            if any(readings):
                judges = digest(judges, readings)
            self._criteria[scenario.id, first_release] = criteria_digest(self._config, scenario, judges, first_release)
        return self._criteria[scenario.id, first_release]

    def inputs_digest(self, scenario: Scenario, source: str) -> str:
        """Of all that a result depends on. Its source is a launch, or a transcript that was handed in."""
        if scenario.id not in self._contexts:
            self._contexts[scenario.id] = suite_digest(self._selection, scenario)
        return digest(source, self.criteria_digest(scenario), self._contexts[scenario.id])

    def transcript_source(self, scenario: Scenario, content: str, arm: str, agent: str) -> str:
        """The skills count, as it is by their text that a load is known."""
        return digest(content, arm, agent, self._skills_version(self._selection.skills_of(scenario)))

    def _skills_version(self, skills: tuple[Skill, ...]) -> str:
        folders = tuple(skill.folder for skill in skills)
        if folders not in self._versions:
            self._versions[folders] = skills_version(skills)
        return self._versions[folders]

    # The run folder

    def result_in_folder(self, key: str, inputs: str) -> TrialResult | None:
        """The trial's earlier result, if it still holds and need not be tried again."""
        result = self._earlier.get(key)
        if result is None or result.inputs_digest != inputs:
            return None
        return None if self._retry_errors and result.lacks_a_verdict else result

    def launched_result(self, key: str, scenario: Scenario, launch: LaunchKey) -> TrialResult | None:
        earlier = self._earlier.get(key)
        if earlier and earlier.launch_digest is None:
            criteria = self.criteria_digest(scenario, first_release=True)
            return self.result_in_folder(key, digest(launch.first_release, criteria))
        return self.result_in_folder(key, self.inputs_digest(scenario, launch.digest))

    def holds_launch(self, key: str, transcript: Path, launch: LaunchKey) -> bool:
        return is_of_launch(transcript, self._earlier.get(key), launch)

    def set_aside(self, transcript: Path) -> None:
        """Keep a transcript that is about to be replaced: it was paid for."""
        metadata = metadata_path(transcript)
        if not transcript.exists():
            metadata.unlink(missing_ok=True)
            return
        folder = self._folder / ".replaced" / transcript.relative_to(self._folder / "transcripts").parent
        folder.mkdir(parents=True, exist_ok=True)
        number = len(list(folder.glob(f"{transcript.stem}-*.jsonl"))) + 1
        kept = folder / f"{transcript.stem}-{number}.jsonl"
        if metadata.exists():
            metadata.replace(metadata_path(kept))
        transcript.replace(kept)

    def _bring_in(self, source: Path, transcript: Path) -> None:
        if content_digest(source) != content_digest(transcript):
            self.set_aside(transcript)
            transcript.parent.mkdir(parents=True, exist_ok=True)
            for file in filter(Path.is_file, (source, metadata_path(source))):
                shutil.copyfile(file, transcript.with_name(file.name))

    # Recorded baselines

    def restore(self, record: BaselineRecord, saved: TrialResult, scenario: Scenario, transcript: Path) -> bool:
        """Bring a recorded trial's transcript into the run folder, and say whether its result holds too."""
        source = record_folder(self._config, record.scenario, record.agent) / transcript.name
        self._bring_in(source, transcript)
        criteria = self.criteria_digest(scenario, is_of_first_release(record.launch_inputs))
        is_read_alike = [one.skilled_only for one in saved.checks] == [one.skilled_only for one in scenario.checks]
        return record.criteria_digest == criteria and is_read_alike and saved.status != "error"

    # Other versions of the skills, which are bought once for all the runs that compare with them

    def keep_trial(self, scenario: Scenario, launch: LaunchKey, transcript: Path, result: TrialResult) -> None:
        if self._config.cache:
            self._config.state_folder()
            kept = _kept_folder(self._config, scenario, launch) / transcript.name
            for source, target in ((transcript, kept), (metadata_path(transcript), metadata_path(kept))):
                write_whole(target, source.read_bytes())
            write_whole(kept.with_suffix(".result"), result.model_dump_json())  # last, as it says that all is there

    def restore_kept(
        self, scenario: Scenario, launch: LaunchKey, transcript: Path, models: Collection[str]
    ) -> TrialResult | None:
        """Bring a kept trial into the run folder, unless its model is not among those that the agent uses today."""
        kept = _kept_folder(self._config, scenario, launch) / transcript.name
        try:
            result = TrialResult.model_validate_json(kept.with_suffix(".result").read_bytes())
        except (OSError, ValidationError):
            return None
        is_other_model = bool(result.model and models and result.model not in models)
        if not self._config.cache or is_other_model or result.transcript_digest != content_digest(kept):
            return None
        self._bring_in(kept, transcript)
        return result.model_copy(update={"judge_usage": Usage()})

    # The cache, so that grading a folder again need not parse a transcript. A miss costs time, and no request.

    def cached_heading(self, transcript: Path, content: str) -> Heading | None:
        kept = self._cache.get(_heading_key(transcript, content))
        return Heading(**kept) if kept else None

    def cached_result(self, transcript: Path, inputs: str) -> TrialResult | None:
        kept = self._cache.get(_result_key(transcript, inputs))
        return TrialResult.model_validate_json(kept) if kept else None

    def keep(self, path: Path, heading: Heading, scenario: Scenario, result: TrialResult) -> None:
        """Only what follows from the file, the suite and cached verdicts is kept."""
        # A machine check also depends on what is installed, and a tool on files of its own.
        looks_elsewhere = scenario.tools or any(check.tier == "machine" for check in result.checks)
        if looks_elsewhere or result.lacks_a_verdict:
            return
        if heading.query and heading.query != scenario.query and redact(heading.query) != heading.query:
            return
        if result.inputs_digest and result.transcript_digest:
            free = result.model_copy(update={"judge_usage": Usage()})
            self._cache.put(_result_key(path, result.inputs_digest), free.model_dump_json())
            self._cache.put(_heading_key(path, result.transcript_digest), heading)


def _result_key(transcript: Path, inputs: str) -> str:
    return digest("trial", _our_code(), ascii(transcript), inputs)


def _heading_key(transcript: Path, content: str) -> str:
    return digest("heading", _our_code(), ascii(transcript), content)


@cache
def _our_code() -> str:
    """Changes with any upgrade, which may read or grade the same file better."""
    stats = (file.stat() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
    return digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])
