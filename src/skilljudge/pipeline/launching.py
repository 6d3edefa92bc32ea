"""One trial from start to result, buying nothing that the run folder or a recorded baseline already holds."""

import asyncio
import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.base import Trial
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Metadata, metadata_path, read_metadata, write_metadata
from skilljudge.core.results.cache import digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import TrialResult
from skilljudge.core.results.run_folder import content_digest
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import skills_version
from skilljudge.core.trial import Arm
from skilljudge.pipeline.baseline_store import record_folder
from skilljudge.pipeline.bench import Bench
from skilljudge.pipeline.budget import Budget
from skilljudge.pipeline.executor import Job, Performed
from skilljudge.pipeline.grading import Slot
from skilljudge.pipeline.identity import folder_name, launch_inputs
from skilljudge.pipeline.plan import Series

log = logging.getLogger(__name__)


@dataclass
class _Seat:
    """One of the `jobs` places for a running agent. It is given up when grading starts, so the two overlap."""

    seats: asyncio.Semaphore
    held: bool = False

    async def take(self) -> None:
        await self.seats.acquire()
        self.held = True

    def leave(self) -> None:
        if self.held:
            self.held = False
            self.seats.release()


class Launcher:
    def __init__(self, bench: Bench, retry_errors: bool) -> None:
        self._bench, self._config, self._retry_errors = bench, bench.project.config, retry_errors
        self.jobs = self._config.jobs or bench.executor.capacity
        self._seats = asyncio.Semaphore(self.jobs)
        self._budget = Budget(self._config.max_cost)
        self._skills_versions: dict[tuple[Path, ...], str] = {}
        self._stopped_agents: set[str] = set()

    async def trial(self, series: Series, number: int) -> TrialResult | None:
        """The trial's result, recorded; or None if the run stopped before its turn."""
        grading, recorder = self._bench.grading, self._bench.recorder
        key = f"{series.scenario.id}/{folder_name(str(series.agent))}/{series.arm}-{number}.jsonl"
        path = recorder.folder.path / "transcripts" / key
        slot = Slot(key, series.scenario, series.arm, str(series.agent), number, path)
        skills = self._bench.project.skills_of(series.scenario)
        version = self._skills_version(skills) if series.arm == "skilled" else None
        launch_digest = digest(launch_inputs(self._config, series.scenario, series.agent), series.arm, version)
        inputs = digest(launch_digest, grading.criteria_digest(series.scenario))
        if earlier := recorder.done_before(key, inputs):
            return recorder.add(earlier)

        result = await self._from_saved(series, slot, path, launch_digest)
        if result is None:
            from skilljudge.agents.table import find_agent

            guided = series.arm == "skilled"
            arm = Arm(series.arm, skills if guided else (), guided=guided)
            trial = Trial(series.scenario, find_agent(series.agent, self._config), arm, number, skills)
            job = Job(trial, launch_digest, grading.slow_checks(series.scenario, series.arm, slot.agent))
            result = await self._launch_and_grade(job, slot, path)
        if result is None:
            return None
        holds = _launched_as(path) == launch_digest and not grading.judge_failure
        stamps = {"transcript_digest": content_digest(path), "inputs_digest": inputs if holds else None}
        return recorder.add(result.model_copy(update=stamps))

    def _skills_version(self, skills: tuple[Skill, ...]) -> str:
        if (folders := tuple(skill.folder for skill in skills)) not in self._skills_versions:
            self._skills_versions[folders] = skills_version(skills)
        return self._skills_versions[folders]

    async def _from_saved(self, series: Series, slot: Slot, path: Path, launch_digest: str) -> TrialResult | None:
        grading, record = self._bench.grading, series.recorded
        if record and (saved := next((trial for trial in record.trials if trial.trial == slot.number), None)):
            source = record_folder(self._config, record.scenario, record.agent) / path.name
            if content_digest(source) != content_digest(path):
                self._set_aside(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                for file in filter(Path.is_file, (source, metadata_path(source))):
                    shutil.copyfile(file, path.with_name(file.name))
            if record.criteria_digest != grading.criteria_digest(series.scenario) or saved.status == "error":
                saved = await grading.grade(slot)
            return saved.model_copy(update={"key": slot.key, "transcript": str(path), "reused": True})
        if _launched_as(path) != launch_digest:
            return None
        result = await grading.grade(slot)
        return None if self._retry_errors and not result.sound else result

    async def _launch_and_grade(self, job: Job, slot: Slot, path: Path) -> TrialResult | None:
        seat, result = _Seat(self._seats), None
        await seat.take()
        try:
            if self._halted(slot.agent) or not await self._budget.reserve():
                self._bench.stops += [self._budget.refusal] if self._budget.refusal else []
                return None
            try:
                if not self._halted(slot.agent):
                    performed = await self._launch(job, slot, path, seat)
                    seat.leave()
                    if performed.bad_setup:
                        raise InputError(performed.bad_setup, job.trial.scenario.source)
                    if performed.fatal and not path.exists():
                        result = self._bench.grading.unmeasured(slot, Outcome.broke("agent", performed.fatal))
                    else:
                        result = await self._bench.grading.grade(slot, known=performed.outcomes)
            except InputError as error:
                result = self._bench.grading.unmeasured(slot, Outcome.broke("input", str(error)))
            finally:
                self._budget.settle(result)
        finally:
            seat.leave()
        return result

    async def _launch(self, job: Job, slot: Slot, path: Path, seat: _Seat) -> Performed:
        """A rate-limited trial waits in its seat, so fewer agents run until the limit lifts."""
        for retries, wait in enumerate((*self._config.rate_limit_waits, None)):
            self._set_aside(path)
            try:
                performed = await self._bench.executor.perform(job, path, seat.leave)
                if retries and (metadata := read_metadata(path)):
                    write_metadata(path, metadata.model_copy(update={"retries": retries}))
                if not performed.rate_limited or wait is None or self._halted(slot.agent):
                    break
                log.info("%s is rate-limited. Waiting %g s before trying again.", slot.agent, wait)
                await asyncio.sleep(wait)
            except asyncio.CancelledError:
                if path.exists():
                    cut_short = Outcome.broke("agent", "the command was stopped before this trial was graded")
                    self._bench.recorder.add(self._bench.grading.unmeasured(slot, cut_short, "interrupted"))
                raise
        if reason := performed.fatal or (f"{slot.agent} is still rate-limited" if performed.rate_limited else None):
            self._stopped_agents.add(slot.agent)
            self._bench.stops.append(reason)
        return performed

    def _halted(self, agent: str) -> bool:
        return agent in self._stopped_agents or self._bench.grading.judge_failure is not None

    def _set_aside(self, path: Path) -> None:
        """Keep a transcript that is about to be replaced: it was paid for."""
        if not path.exists():
            metadata_path(path).unlink(missing_ok=True)
            return
        run = self._bench.recorder.folder.path
        folder = run / ".replaced" / path.relative_to(run / "transcripts").parent
        folder.mkdir(parents=True, exist_ok=True)
        kept = folder / f"{path.stem}-{len(list(folder.glob(f'{path.stem}-*.jsonl'))) + 1}.jsonl"
        if metadata_path(path).exists():
            metadata_path(path).replace(metadata_path(kept))
        path.replace(kept)


def _launched_as(path: Path) -> str | None:
    metadata: Metadata | None = None
    with suppress(InputError):
        metadata = read_metadata(path) if path.is_file() else None
    return metadata.launch_digest if metadata else None
