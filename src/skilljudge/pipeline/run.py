"""A run under way: its folder, which takes each result as it arrives, and the judges, store and executor."""

import errno
import os
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from skilljudge.core.concurrency import for_each, until_signalled
from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError, InputError, display_path
from skilljudge.core.results.cache import Cache, open_cache
from skilljudge.core.results.decisions import Decisions
from skilljudge.core.results.records import RunInfo, ScenarioInfo, TrialResult
from skilljudge.core.results.run_folder import INFO_NAME, RESULTS_NAME, RunFolder, new_run_path, remember_out
from skilljudge.core.scenario import Scenario, Selection
from skilljudge.judge.panel import Panel, open_panel
from skilljudge.judge.reading import doubtful
from skilljudge.pipeline.executor import Executor, LocalExecutor
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grading import Grading
from skilljudge.pipeline.store import Store

_UNFINISHED = "the command did not finish"
_DEFAULT_REQUESTS = 8


class Run:
    """It carries on from whatever an earlier command left in the same folder."""

    def __init__(
        self,
        selection: Selection,
        path: Path,
        info: dict[str, Any],
        cache: Cache,
        panel: Panel,
        executor: Executor,
        retry_errors: bool,
        decisions: Decisions,
    ) -> None:
        self._decisions = decisions
        self._selection, self.config, self.executor = selection, selection.config, executor
        self._earlier: dict[str, TrialResult] = {}
        self._scenarios: dict[str, ScenarioInfo] = {}
        started = datetime.now(UTC)
        if (path / INFO_NAME).exists():
            earlier = RunFolder.open(path)
            earlier.drop_cut_line()
            self._earlier = {trial.key: trial for trial in earlier.records()}
            self._scenarios = {scenario.id: scenario for scenario in earlier.info.scenarios}
            started = earlier.info.started
        self.folder = RunFolder(path, RunInfo.model_validate({**info, "started": started}))
        self.store = Store(selection, path, self._earlier, cache, panel, retry_errors)
        self.grading = Grading(selection, panel, executor, cache)
        self.panel = panel
        self.trials: list[TrialResult] = []
        self.stops: list[str] = []  # why planned trials were not done

    async def carry_out(self, work: Coroutine[Any, Any, None], trials: int) -> Finished:
        """Do the work, and close the run with whatever it got to."""
        for scenario in self._selection.scenarios:
            self._scenarios[scenario.id] = _described(
                self.grading.as_read(scenario), self.store.criteria_digest(scenario)
            )
        self._save_info(_UNFINISHED)
        if self.config.out:
            remember_out(self.config, self.folder.path)
        self._progress: Any = tqdm(
            total=trials, unit="trial", leave=False, file=sys.stderr, disable=None, dynamic_ncols=True
        )
        with self._progress:
            interrupted = await until_signalled(self._with_one_reading(work))
        reasons = ["interrupted" if interrupted else None, self.grading.judge_failure, *self.stops]
        incomplete = "; ".join(dict.fromkeys(filter(None, reasons))) or None
        if incomplete is None and self.folder.info.command == "grade":  # the others were only candidates for pairing
            graded = {trial.scenario for trial in (*self.trials, *self._earlier.values())}
            self._scenarios = {id: scenario for id, scenario in self._scenarios.items() if id in graded}
        self._save_info(incomplete)
        return Finished(self.folder, self.trials, self.config, interrupted)

    async def _with_one_reading(self, work: Coroutine[Any, Any, None]) -> None:
        """A judge may dispute an assertion's kind midway. All trials end up graded by the reading that came of it."""
        await work
        scenarios = {one.id: one for one in self._selection.scenarios if one.questions}

        async def reread(place: int) -> None:
            trial = self.trials[place]
            if trial.scenario in scenarios and not self.grading.judge_failure:
                again = await self.grading.reread(trial, scenarios[trial.scenario])
                if again is not trial:
                    self.trials[place] = self._with_decisions(again, scenarios[trial.scenario].query)
                    self.folder.append(self.trials[place])

        await for_each(range(len(self.trials)), reread, judge_requests(self.config))

    def describe(self, **info: Any) -> None:
        """Add to what the run's record says."""
        self.folder = RunFolder.create(self.folder.path, self.folder.info.model_copy(update=info))

    def expect_more(self, trials: int) -> None:
        self._progress.total += trials

    def add(self, trial: TrialResult) -> TrialResult:
        if scenario := self._scenarios.get(trial.scenario or ""):
            trial = trial.model_copy(update={"criteria_digest": scenario.criteria_digest})
        earlier = self._earlier.pop(trial.key, None)
        if earlier and earlier.transcript_digest == trial.transcript_digest:
            trial = trial.with_decisions_of(earlier)
        if scenario:
            trial = self._with_decisions(trial, scenario.query)
        if earlier != trial:
            self.folder.append(trial)
        self.trials.append(trial)
        self._progress.update()
        return trial

    def _with_decisions(self, trial: TrialResult, query: str) -> TrialResult:
        if not self._decisions:
            return trial
        return self._decisions.applied_to(trial, query, self.folder.transcript_of(trial))

    def _save_info(self, incomplete: str | None) -> None:
        self.describe(scenarios=tuple(self._scenarios.values()), incomplete=incomplete)


def judge_requests(config: Config) -> int:
    """How many may be in flight."""
    return config.judging.requests or config.jobs or _DEFAULT_REQUESTS


@asynccontextmanager
async def open_run(selection: Selection, retry_errors: bool, **info: Any) -> AsyncIterator[Run]:
    """`info` holds the command, and what else the `RunInfo` is to say."""
    config = selection.config
    decisions = Decisions(config)  # first, so that a damaged file is refused before anything is spent
    async with AsyncExitStack() as stack:
        cache = stack.enter_context(closing(open_cache(config)))
        panel = open_panel(config, cache, judge_requests(config), retry_errors)
        stack.push_async_callback(panel.close)
        path = config.out or new_run_path(config, info["command"])
        stack.enter_context(_explaining_a_full_disk(path))
        stack.callback(_claim(path, config).release)
        executor = _open_executor(config.model_copy(update={"out": path}), selection, cache)
        stack.callback(executor.close)
        if "behavior" in config.tiers:
            with suppress(FatalError):  # the first trial meets it too, and stops the run with a record of why
                await panel.read(text for scenario in selection.scenarios for text in doubtful(scenario))
        info |= {"judges": panel.names if "behavior" in config.tiers else (), "suite_skills": selection.skill_names}
        yield Run(selection, path, info, cache, panel, executor, retry_errors, decisions)


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise FatalError(
            f"{display_path(Path(error.filename or folder))}: {os.strerror(error.errno)}. "
            f"The results so far are saved. Make room, and give the same command with --out {display_path(folder)}"
        ) from None


def _claim(path: Path, config: Config) -> FileLock:
    """Hold the folder for this command, unless it is something else's."""
    if path.exists() and not path.is_dir():
        raise InputError("--out must name a folder", path)
    if path in (config.scenarios, config.skills, config.baselines):
        raise InputError("--out names a folder of the suite. Give the run a folder of its own.", path)
    if (path / RESULTS_NAME).exists() and not (path / INFO_NAME).exists():
        raise InputError(f"this is no run folder, and has a {RESULTS_NAME} of its own. Choose another --out.", path)
    path.mkdir(parents=True, exist_ok=True)
    return lock_folder(path)


def lock_folder(path: Path) -> FileLock:
    """The run folder's lock, held. Only one command at a time may write its results."""
    lock = FileLock(path / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("another command is writing to this run folder. Wait, or choose another --out.") from None
    return lock


def _open_executor(config: Config, selection: Selection, cache: Cache) -> Executor:
    if config.executor == "local":
        return LocalExecutor(config, cache)
    from skilljudge.pipeline.cluster import RayExecutor

    return RayExecutor(config, selection.skills)


def _described(scenario: Scenario, criteria_digest: str) -> ScenarioInfo:
    fields = ("id", "query", "skills", "negative", "category", "tags", "exempt")
    return ScenarioInfo(**{name: getattr(scenario, name) for name in fields}, criteria_digest=criteria_digest)
