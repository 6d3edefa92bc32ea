"""Writes a command's results as they arrive, and knows what an earlier try of it has done already."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import RunInfo, ScenarioInfo, TrialResult
from skilljudge.core.results.run_folder import INFO_NAME, RESULTS_NAME, RunFolder, new_run_path, remember_out

_UNFINISHED = "the command did not finish"


class Recorder:
    def __init__(self, config: Config, command: str, retry_errors: bool, **info: Any) -> None:
        path = config.out or new_run_path(config, command)
        _require_free(path, config)
        earlier = RunFolder.open(path) if (path / INFO_NAME).exists() else None
        path.mkdir(parents=True, exist_ok=True)
        self._lock = _lock((path / ".lock").open("w"))
        self._earlier = {trial.key: trial for trial in earlier.records()} if earlier else {}
        self._scenarios = {scenario.id: scenario for scenario in earlier.info.scenarios} if earlier else {}
        self._config, self._retry_errors = config, retry_errors
        self._progress: Any = None
        self.trials: list[TrialResult] = []
        started = earlier.info.started if earlier else datetime.now(UTC)
        fields = {"command": command, "started": started, "incomplete": _UNFINISHED, **info}
        self.folder = RunFolder(path, RunInfo.model_validate(fields))

    def start(self, scenarios: Iterable[ScenarioInfo], trials: int) -> None:
        self._scenarios |= {scenario.id: scenario for scenario in scenarios}
        self._save_info(_UNFINISHED)
        if self._config.out:
            remember_out(self._config, self.folder.path)
        self._progress = tqdm(
            total=trials, unit="trial", leave=False, file=sys.stderr, disable=None, dynamic_ncols=True
        )

    def expect_more(self, trials: int) -> None:
        self._progress.total += trials

    def done_before(self, key: str, inputs_digest: str) -> TrialResult | None:
        """The trial's earlier result in this folder, if it still holds and need not be tried again."""
        trial = self._earlier.get(key)
        if trial and trial.inputs_digest == inputs_digest and not (self._retry_errors and trial.lacks_a_verdict):
            return trial
        return None

    def add(self, trial: TrialResult) -> TrialResult:
        earlier = self._earlier.pop(trial.key, None)
        if earlier and earlier.transcript_digest == trial.transcript_digest:
            trial = trial.with_decisions_of(earlier)
        if earlier != trial:
            self.folder.append(trial)
        self.trials.append(trial)
        self._progress.update()
        return trial

    def finish(self, incomplete: str | None) -> None:
        """Say whether the run is whole. Scenarios that were only candidates for pairing are dropped."""
        if incomplete is None and self.folder.info.command == "grade":
            graded = {trial.scenario for trial in (*self.trials, *self._earlier.values())}
            self._scenarios = {id: scenario for id, scenario in self._scenarios.items() if id in graded}
        self._save_info(incomplete)

    def close(self) -> None:
        if self._progress is not None:
            self._progress.close()
        self._lock.close()

    def _save_info(self, incomplete: str | None) -> None:
        changes = {"scenarios": tuple(self._scenarios.values()), "incomplete": incomplete}
        self.folder = RunFolder.create(self.folder.path, self.folder.info.model_copy(update=changes))


def _require_free(path: Path, config: Config) -> None:
    if path.exists() and not path.is_dir():
        raise InputError("--out must name a folder", path)
    if path in (config.scenarios, config.skills, config.baselines):
        raise InputError("--out names a folder of the suite. Give the run a folder of its own.", path)
    if (path / RESULTS_NAME).exists() and not (path / INFO_NAME).exists():
        raise InputError(f"this is no run folder, and has a {RESULTS_NAME} of its own. Choose another --out.", path)


def _lock(file: IO[str]) -> IO[str]:
    """Hold the run folder until the file is closed or the process ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError("another command is writing to this run folder. Wait, or choose another --out.") from None
        except OSError:
            pass  # a file system without locks
    return file
