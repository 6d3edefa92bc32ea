"""The flow of `grade`: transcripts that exist, paired with their scenarios."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast, get_args

from skilljudge.core.concurrency import for_each
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES
from skilljudge.core.metadata import Arm, Metadata, read_metadata
from skilljudge.core.results.cache import digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import TrialResult
from skilljudge.core.results.run_folder import content_digest
from skilljudge.pipeline.bench import Bench, open_bench
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.graded_before import GradedBefore, Heading
from skilljudge.pipeline.grading import Slot
from skilljudge.pipeline.preflight import require_judges
from skilljudge.suites.pairing import Pairing, arm_of
from skilljudge.suites.project import Project
from skilljudge.suites.read import warn_of_unsupported
from skilljudge.suites.select import problems_among
from skilljudge.suites.task.jobs import Jobs
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import NotATranscript, find_transcripts

log = logging.getLogger(__name__)

_READ_AHEAD = 4  # transcripts held ready, so that a request goes out the moment that another ends


async def grade_transcripts(
    config: Config,
    paths: Sequence[Path],
    scenario: str | None = None,
    arm: str | None = None,
    agent: str | None = None,
    retry_errors: bool = False,
) -> Finished:
    if arm is not None and arm not in get_args(Arm):
        raise InputError(f'--arm: unknown arm "{arm}". {suggest(arm, get_args(Arm))}')
    given = [Path(os.path.normpath(path.absolute())) for path in paths]
    files, passed_over = find_transcripts(given)
    project = Project(config)
    jobs = Jobs(files, () if scenario else project.suite.scenarios)
    scenarios = project.select([scenario]) if scenario else list(project.suite.scenarios)
    if not scenario:
        scenarios = list({one.id: one for one in (*scenarios, *jobs.scenarios.values())}.values()) or project.select()
    problems = problems_among(project.suite, [scenario] if scenario else [])
    if not scenarios:
        raise problems[0]
    for problem in problems:
        log.warning("%s", problem)
    if not files:
        raise _nothing_found(given, passed_over)
    require_judges(project, scenarios)
    pairing = Pairing(scenarios, scenarios[0] if scenario and len(scenarios) == 1 else None, jobs.scenarios)
    async with open_bench(project, "grade", retry_errors) as bench:
        batch = _Batch(bench, pairing, dict.fromkeys(files, cast(Arm, arm)) if arm else jobs.arms(), agent, set(given))
        # A provider's batch is filled by whoever waits for a verdict, so then every transcript must be waiting.
        at_once = (
            len(files) if config.batch else min(len(files), bench.requests + bench.executor.capacity + _READ_AHEAD)
        )
        run = await bench.carry_out(for_each(files, batch.grade, at_once), scenarios, len(files))
    run.passed_over = passed_over + batch.passed_over
    if not run.trials and not run.info.incomplete:
        raise _nothing_found(given, run.passed_over)
    return run


def _nothing_found(paths: Sequence[Path], passed_over: int) -> InputError:
    others = f" ({passed_over} other file{'s' * (passed_over != 1)} passed over)" if passed_over else ""
    return InputError(f"no transcripts found in {', '.join(map(display_path, paths))}{others}")


class _Batch:
    def __init__(
        self, bench: Bench, pairing: Pairing, arms: Mapping[Path, Arm], agent: str | None, named: set[Path]
    ) -> None:
        self._bench, self._pairing, self._arms, self._agent, self._named = bench, pairing, arms, agent, named
        self._numbers: Counter[tuple[str | None, str, Arm]] = Counter()
        self._before = GradedBefore(bench.project, bench.cache)
        self.passed_over = 0

    async def grade(self, path: Path) -> None:
        if self._bench.grading.judge_failure:
            return
        if trial := await self._result(path):
            self._bench.recorder.add(trial)
        else:
            self.passed_over += 1
            self._bench.recorder.expect_more(-1)

    async def _result(self, path: Path) -> TrialResult | None:
        grading, facts = self._bench.grading, None
        try:
            content = _content_of(path)
            if heading := self._before.heading(path, content):
                metadata = read_metadata(path)
            else:
                facts = read_facts(path)
                heading, metadata = Heading.of(facts.transcript), facts.transcript.metadata
        except InputError as error:
            return self._unreadable(path, error)
        slot = self._slot(path, heading, metadata)
        if slot.scenario:
            warn_of_unsupported([slot.scenario])
            inputs = digest(content, slot.arm, slot.agent, grading.criteria_digest(slot.scenario))
            if earlier := self._bench.recorder.done_before(slot.key, inputs):
                return earlier
            if earlier := self._before.result(path, slot.scenario, inputs):
                return earlier.model_copy(update={"key": slot.key, "trial": slot.number})
        try:
            facts = facts or read_facts(path)
        except InputError as error:
            return grading.unmeasured(slot, Outcome.broke("input", str(error)))
        if slot.scenario is None:
            way_out = "Name the file after a scenario's id, put it in a folder of that name, or pass --scenario."
            reason = f"{display_path(path)}: pairs with no scenario. {way_out}"
            return grading.unmeasured(slot, Outcome.broke("input", reason), facts=facts)
        trial = await grading.grade(slot, facts)
        holds = None if grading.judge_failure or not content else inputs
        trial = trial.model_copy(update={"transcript_digest": content, "inputs_digest": holds})
        self._before.keep(path, facts.transcript, slot.scenario, trial)
        return trial

    def _unreadable(self, path: Path, error: InputError) -> TrialResult | None:
        if isinstance(error, NotATranscript) and path not in self._named:
            return None
        metadata = None
        with suppress(InputError):
            metadata = read_metadata(path)
        return self._bench.grading.unmeasured(self._slot(path, Heading(), metadata), Outcome.broke("input", str(error)))

    def _slot(self, path: Path, heading: Heading, metadata: Metadata | None) -> Slot:
        scenario = self._pairing.scenario_of(path, metadata, heading.query)
        arm = self._arms.get(path) or arm_of(path, metadata, scenario)
        agent = self._agent or (metadata.agent if metadata else None) or heading.agent or "unknown"
        self._numbers[series := (scenario.id if scenario else None, agent, arm)] += 1
        held = self._bench.recorder.folder.path / "transcripts"
        key = path.relative_to(held).as_posix() if path.is_relative_to(held) else str(path)
        return Slot(key, scenario, arm, agent, self._numbers[series], path)


def _content_of(path: Path) -> str:
    """Its digest. A pipe has none, and nor has a file that the reader is about to refuse."""
    try:
        return content_digest(path) if path.is_file() and path.stat().st_size <= MAX_TRANSCRIPT_BYTES else ""
    except OSError:
        return ""
